#pragma once

#include <optional>
#include <string>

#include "link/setup.hpp"

namespace hawser::handshake {

/// One end's view of the TCP connection that carries the hello. Both ends compare the same two views, so
/// they agree on whether a proxy or a tunnel lies between them.
class Route {
 public:
  Route() = default;
  Route(const os::Descriptor& socket, const link::Meeting& meeting);
  explicit Route(const os::Fields& peer_hello);

  void add_to(os::Fields& hello) const;

  /// Whether the two sockets are the ends of one TCP connection.
  bool is_direct(const Route& peer) const;
  /// Why the data has to stay on that connection, if it has to.
  std::optional<std::string> reason_to_stay(const Route& peer) const;

 private:
  bool is_proxied(const Route& peer) const;

  std::string client_;
  std::string server_;
  // These two are known only on loopback.
  std::string boot_;
  std::uint64_t network_ = 0;
  std::string tunnel_;  // Words that follow "the hello", or empty.
  bool allows_bypass_ = false;
};

}  // namespace hawser::handshake
