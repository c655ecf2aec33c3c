#pragma once

#include <list>

#include "handshake/handshake.hpp"

namespace hawser::handshake {

/// Accepts TCP clients and runs all of their handshakes at once. Lives on the service thread.
///
/// Clients that stop half-way must cost little and keep nobody out. So there are limits on the number of
/// clients, on the bytes kept of their messages, and on the seats, one of which a client needs for its rings.
class Acceptor {
 public:
  Acceptor(std::vector<os::Descriptor> sockets, link::Settings settings, std::function<bool()> has_room,
           std::function<void(Established)> deliver);

  /// `has_room` may have turned true.
  void resume();

 private:
  struct Door {
    os::Descriptor socket;
    std::unique_ptr<service::Task> watch;
  };
  struct Client {
    service::Clock::time_point arrival;
    std::unique_ptr<Handshake> handshake;
    std::size_t bytes_held = 0;
    bool wants_seat = false;
    std::optional<service::Clock::time_point> seated;
  };
  using Clients = std::list<Client>;

  void admit(Door& door);
  void greet(os::Descriptor socket);
  bool evict_a_loiterer();
  bool may_hold(Clients::iterator client, std::size_t bytes);
  bool may_commit(Client& client);
  void share_seats();
  void turn_away(Clients::iterator client, std::string_view reason);
  void forget(Clients::iterator client);

  link::Settings settings_;
  std::function<bool()> has_room_;
  std::function<void(Established)> deliver_;
  std::size_t most_clients_;
  std::list<Door> doors_;
  Clients clients_;  // Oldest first.
  std::size_t bytes_held_ = 0;
  std::size_t seats_taken_ = 0;
  service::Task usher_{[this] { share_seats(); }};
};

}  // namespace hawser::handshake
