#pragma once

#include <cstdint>

// The words of a handshake. docs/protocol.md gives their order.

namespace hawser::handshake {

enum class Kind : std::uint8_t {
  hello = 1,    ///< From each end, the client first.
  attempt = 2,  ///< The client has begun to set up a transport.
  step = 3,     ///< From one setup to the other.
  ready = 4,    ///< The client's end works.
  done = 5,     ///< So does the server's, and the connection exists.
  give_up = 6,  ///< On one transport.
  refusal = 7,  ///< Of the whole connection.
};

enum class Tag : std::uint8_t {
  kind = 1,
  token = 2,
  max_message = 3,
  features = 4,
  offer = 5,  ///< Holds a transport, and its description or a reason.
  transport = 6,
  description = 7,
  reason = 8,
  milliseconds = 9,
  step = 10,
  tried = 11,  ///< In a give_up: 1 if the transport might have worked between these two ends.
  // The rest are a hello's `Route`.
  client_address = 12,
  server_address = 13,
  boot = 14,
  network = 15,
  tunnel = 16,
  allow_bypass = 17,
};

}  // namespace hawser::handshake
