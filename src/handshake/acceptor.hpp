#pragma once

#include <list>

#include "handshake/handshake.hpp"

namespace hawser::handshake {

/// Accepts TCP clients and runs all of their handshakes at once. Lives on the service thread.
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
  };

  void admit(Door& door);
  void greet(os::Descriptor socket);
  bool evict_a_loiterer();

  link::Settings settings_;
  std::function<bool()> has_room_;
  std::function<void(Established)> deliver_;
  std::size_t most_clients_;
  std::list<Door> doors_;
  std::list<Client> clients_;  // Oldest first.
};

}  // namespace hawser::handshake
