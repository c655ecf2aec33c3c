#include "faults/echo_server.hpp"

namespace hawser::test {

EchoServer::EchoServer(const Options& options) : listener_(open_listener(options)) {
  must(poller_.add(listener_, 0));
  thread_ = std::thread([this] { run(); });
}

EchoServer::~EchoServer() {
  ending_ = true;
  poller_.wake();
  thread_.join();
  for (auto& [tag, client] : clients_) client.connection.abort();
}

void EchoServer::run() {
  std::array<Event, 64> events;
  for (std::uint64_t last_tag = 0; !ending_; count_ = clients_.size()) {
    for (const Event& event : must(poller_.wait(events))) {
      if (event.tag == 1) ++turns_of_first_;
      if (event.tag != 0) {
        if (!serve(clients_.at(event.tag), event.tag)) clients_.erase(event.tag);
      } else if (auto accepted = listener_.accept(no_wait); finished(accepted)) {
        Client& client = clients_[++last_tag] = {std::move(*accepted)};
        must(poller_.add(client.connection, Direction::receive, last_tag));
      }
    }
  }
}

bool EchoServer::serve(Client& client, std::uint64_t tag) {
  Connection& connection = client.connection;
  const bool was_blocked = client.reply.has_value();
  if (!was_blocked) {
    auto message = connection.receive_vector(no_wait);
    if (!message) return message.is(Errc::would_block);
    client.reply = std::move(*message);
  }
  const auto sent = connection.send(*client.reply, no_wait);
  const bool blocked = sent.is(Errc::would_block);
  if (!blocked) client.reply.reset();
  if (blocked != was_blocked) {
    poller_.remove(connection, blocked ? Direction::receive : Direction::send);
    must(poller_.add(connection, blocked ? Direction::send : Direction::receive, tag));
  }
  return sent || blocked;
}

}  // namespace hawser::test
