#include "handshake/acceptor.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "handshake/sockets.hpp"
#include "os/log.hpp"

namespace hawser::handshake {
namespace {

using namespace std::chrono_literals;
using service::Clock;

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
    if (outcome) {
      deliver_(std::move(*outcome));
    } else {
      os::log(fmt::format("turned {} away: {}", client->handshake->peer().to_string(),
                          outcome.error().message()));
    }
    clients_.erase(client);
  };
  client->handshake = std::make_unique<Handshake>(
      std::move(socket), settings_,
      Handshake::Terms{
          .expiry = client->arrival + settings_.connect_timeout, .done = concluded, .has_room = has_room_});
}

bool Acceptor::evict_a_loiterer() {
  const auto now = Clock::now();
  const auto loiterer = std::ranges::find_if(clients_, [&](const Client& client) {
    const Clock::duration grace = client.handshake->greeted() ? 2000ms : 100ms;
    return !client.handshake->parked() && now - client.arrival > grace;
  });
  if (loiterer == clients_.end()) return false;
  os::log(fmt::format("turned {} away: too slow while others wait", loiterer->handshake->peer().to_string()));
  clients_.erase(loiterer);
  return true;
}

}  // namespace hawser::handshake
