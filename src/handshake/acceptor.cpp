#include "handshake/acceptor.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "handshake/sockets.hpp"
#include "os/log.hpp"

namespace hawser::handshake {
namespace {

using namespace std::chrono_literals;
using service::Clock;

constexpr std::size_t most_bytes_held = 16 << 20;
constexpr std::size_t seats = 128;
constexpr std::string_view too_slow = "too slow while others wait";

// Clients that say nothing must not use up the descriptors of the whole program.
std::size_t most_pending_clients() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / 4, 4, 4096);
}

}  // namespace

Acceptor::Acceptor(std::vector<os::Descriptor> sockets, link::Settings settings,
                   std::function<bool()> has_room, std::function<void(Established)> deliver)
    : settings_(std::move(settings)),
      has_room_(std::move(has_room)),
      deliver_(std::move(deliver)),
      most_clients_(most_pending_clients()) {
  for (os::Descriptor& socket : sockets) {
    Door& door = doors_.emplace_back(Door{std::move(socket)});
    door.watch = std::make_unique<service::Task>([this, &door] { admit(door); });
    door.watch->run_when_readable(door.socket.get());
  }
}

void Acceptor::resume() {
  for (const Client& client : clients_) {
    if (client.handshake->parked()) client.handshake->resume();
  }
}

void Acceptor::admit(Door& door) {
  for (int count = 0; count < 32; ++count) {
    // Only the first round knows that a client is waiting, which is worth evicting another for.
    if (clients_.size() >= most_clients_ && count > 0) break;
    if (clients_.size() >= most_clients_ && !evict_a_loiterer()) return door.watch->run_after(10ms);
    auto socket = accept_from(door.socket);
    if (socket.is(Errc::would_block)) break;
    if (socket) {
      greet(std::move(*socket));
    } else if (socket.error() != Errc::aborted && !evict_a_loiterer()) {
      os::log(socket.error().message());
      return door.watch->run_after(100ms);
    }
  }
  door.watch->run_when_readable(door.socket.get());
}

void Acceptor::greet(os::Descriptor socket) {
  const auto client = clients_.insert(clients_.end(), {Clock::now()});
  const auto concluded = [this, client](Result<Established> outcome) {
    if (!outcome) return turn_away(client, outcome.error().message());
    deliver_(std::move(*outcome));
    forget(client);
  };
  client->handshake = std::make_unique<Handshake>(
      std::move(socket), settings_,
      Handshake::Terms{.expiry = client->arrival + settings_.connect_timeout,
                       .done = concluded,
                       .has_room = has_room_,
                       .may_commit = [this, client] { return may_commit(*client); },
                       .may_hold = [this, client](std::size_t bytes) { return may_hold(client, bytes); }});
}

bool Acceptor::evict_a_loiterer() {
  const auto now = Clock::now();
  const auto loiterer = std::ranges::find_if(clients_, [&](const Client& client) {
    const Clock::duration grace = client.handshake->greeted() ? 2000ms : 100ms;
    return !client.handshake->parked() && now - client.arrival > grace;
  });
  if (loiterer == clients_.end()) return false;
  turn_away(loiterer, too_slow);
  return true;
}

// A real hello is short, so the longest goes first.
bool Acceptor::may_hold(Clients::iterator client, std::size_t bytes) {
  bytes_held_ += bytes - std::exchange(client->bytes_held, bytes);
  while (bytes_held_ > most_bytes_held) {
    const auto longest = std::ranges::max_element(clients_, {}, &Client::bytes_held);
    if (longest == client) return false;
    turn_away(longest, "its hello is too long while others wait");
  }
  return true;
}

bool Acceptor::may_commit(Client& client) {
  if (!client.seated && seats_taken_ < seats) {
    client.seated = Clock::now();
    ++seats_taken_;
  }
  client.wants_seat = !client.seated;
  if (client.wants_seat) usher_.run_soon();
  return client.seated.has_value();
}

// The newest first, or a real client would wait for every stalled one before it to have had its time.
void Acceptor::share_seats() {
  const Clock::duration patience = settings_.connect_timeout / 5;
  const auto overstays = [limit = Clock::now() - patience](const Client& client) {
    return client.seated && *client.seated < limit && !client.handshake->parked();
  };
  for (auto client = clients_.end(); client != clients_.begin();) {
    if (!(--client)->wants_seat) continue;
    if (seats_taken_ == seats) {
      const auto loiterer = std::ranges::find_if(clients_, overstays);
      if (loiterer == clients_.end()) return usher_.run_after(100ms);
      turn_away(loiterer, too_slow);
    }
    may_commit(*client);
    client->handshake->resume();
  }
}

void Acceptor::turn_away(Clients::iterator client, std::string_view reason) {
  os::log(fmt::format("turned {} away: {}", client->handshake->peer().to_string(), reason));
  forget(client);
}

void Acceptor::forget(Clients::iterator client) {
  bytes_held_ -= client->bytes_held;
  if (client->seated && seats_taken_-- == seats) usher_.run_soon();
  clients_.erase(client);
}

}  // namespace hawser::handshake
