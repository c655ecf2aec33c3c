#pragma once

#include <cstring>

#include "handshake/channel.hpp"
#include "support/socket.hpp"
#include "support/target.hpp"

// Handshake messages as bytes, for tests that play one end or stand between two.

namespace hawser::test {

// Where the fields of a handshake message's preamble begin, as docs/protocol.md gives them.
inline constexpr std::size_t versions_at = handshake::magic.size();
inline constexpr std::size_t length_at = versions_at + 4;
inline constexpr std::size_t fields_at = length_at + 4;

template <class Number>
std::string with(std::string message, std::size_t offset, Number number) {
  std::memcpy(&message[offset], &number, sizeof number);
  return message;
}

inline std::string read_message(const Socket& socket) {
  std::string message;
  for (std::uint32_t length = 0; message.size() < fields_at + length;) {
    const std::string part = socket.read(fields_at + length - message.size());
    require(!part.empty(), "a whole handshake message comes");
    message += part;
    if (message.size() == fields_at) std::memcpy(&length, &message[length_at], sizeof length);
  }
  return message;
}

/// A real client whose server is played by the test. It allows the bypass, as the test may be a proxy.
struct Caller {
  Socket listening = Socket::listening(any_port());
  Connecting connecting =
      must(start_connect(listening.address().to_string(), on_target({.allow_bypass = true})));
  Socket socket = listening.accept();
  std::string hello = read_message(socket);
};

}  // namespace hawser::test
