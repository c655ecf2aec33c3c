#pragma once

#include <optional>
#include <string>

#include "os/descriptor.hpp"
#include "os/fields.hpp"

namespace hawser::handshake {

/// Cannot begin an HTTP, TLS or Erlang handshake.
inline constexpr std::string_view magic = "\x89HAWSER\n";
inline constexpr std::uint16_t oldest_version = 2;
inline constexpr std::uint16_t newest_version = 2;

/// The messages of a handshake on a non-blocking socket. It never reads past the end of one, since a link
/// may take the socket over.
class Channel {
 public:
  explicit Channel(os::Descriptor socket) : socket_(std::move(socket)) {}

  void send(const os::Fields& message);
  /// Writes what the socket takes of what was sent.
  Result<void> flush();
  bool flushed() const { return outbound_.empty(); }
  /// The next message, or nothing while it is incomplete.
  Result<std::optional<os::Fields>> receive();

  std::size_t bytes_held() const { return inbound_.capacity() + outbound_.capacity(); }
  const os::Descriptor& socket() const { return socket_; }
  os::Descriptor take_socket() { return std::move(socket_); }

 private:
  Result<bool> fill(std::size_t size);

  os::Descriptor socket_;
  std::string outbound_;
  std::string inbound_;
};

}  // namespace hawser::handshake
