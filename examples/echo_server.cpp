// Sends every message back to its sender, for any number of clients on one thread.
//
//   echo-server [[HOST:]PORT]

#include <array>
#include <iostream>
#include <map>
#include <optional>
#include <vector>

#include <hawser/hawser.hpp>

namespace {

using hawser::Direction;
using hawser::Errc;
using hawser::no_wait;

constexpr std::uint64_t listener_tag = 0;

struct Client {
  hawser::Connection connection;
  std::optional<std::vector<std::byte>>
      reply;  // Kept until it is sent, since a large one takes several calls.
  hawser::Progress progress;
  bool ended = false;
};

/// Does what can be done without waiting, and returns the direction to wait for, or nothing at the end.
std::optional<Direction> serve(Client& client) {
  if (!client.reply && !client.ended) {
    auto message = client.connection.receive_vector(no_wait);
    if (message.is(Errc::would_block)) return Direction::receive;
    client.ended = !message;
    if (message) client.reply = std::move(*message);
  }
  const hawser::ConstBytes reply = client.reply ? *client.reply : hawser::ConstBytes();
  const auto outcome = client.ended ? client.connection.close(no_wait)
                                    : client.connection.send_some({}, {&reply, 1}, client.progress, no_wait);
  if (outcome.is(Errc::would_block)) return Direction::send;
  client.reply.reset();
  if (outcome && !client.ended) return Direction::receive;
  return std::nullopt;
}

void run(const char* address) {
  auto listener = hawser::listen(address).value();
  std::cout << "listening on " << listener.local_address().to_string() << std::endl;
  auto poller = hawser::Poller::create().value();
  poller.add(listener, listener_tag).value();

  std::map<std::uint64_t, Client> clients;
  std::array<hawser::Event, 64> events;
  for (std::uint64_t last_tag = listener_tag;;) {
    for (const hawser::Event& event : poller.wait(events).value()) {
      if (event.tag == listener_tag) {
        Client& client = clients[++last_tag] = {listener.accept().value()};
        poller.add(client.connection, Direction::receive, last_tag).value();
        continue;
      }
      Client& client = clients.at(event.tag);
      const auto next = serve(client);
      if (!next) {
        clients.erase(event.tag);  // A connection leaves the Poller as it is destroyed.
      } else if (*next != event.direction) {
        poller.remove(client.connection, event.direction);
        poller.add(client.connection, *next, event.tag).value();
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  run(argc > 1 ? argv[1] : "localhost:7000");
} catch (const hawser::Exception& failure) {
  std::cerr << "echo-server: " << failure.what() << '\n';
  return 1;
}
