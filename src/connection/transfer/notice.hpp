#pragma once

#include <cstdint>

#include "link/remote.hpp"

// The words of the control lane. docs/protocol.md says what each field means in each.

namespace hawser::core {

enum class Kind : std::uint64_t {
  ping = 1,
  pong = 2,
  goodbye = 3,
  // Remote memory, where the link does not do it.
  get = 4,
  put = 5,
  fetch_add = 6,
  compare_swap = 7,
  data = 8,
  answer = 9,
  // Remote memory on any link.
  settled = 10,
  permit = 11,
  unpermit = 12,
  unpermitted = 13,
  // Bulk messages.
  want = 14,
  pushed = 15,
  taken = 16,
  withdraw = 17,
  want_digest = 18,
  digest = 19,
};

/// Trailing zero words are not sent.
struct Notice {
  Kind kind{};
  std::uint64_t id = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  link::Key key;
};

/// A range at the peer, as the link and as the emulation know it.
struct Target {
  std::uint64_t grant = 0;
  link::Key key;
  bool needs_permit = false;  ///< The key may be used only while the owner's permit stands.
};

/// Begins an `opening` record. The message's header follows, and then all of its bytes or none.
struct Opening {
  std::uint64_t size = 0;
  std::uint64_t header_size = 0;
};

/// Begins an `offer` record. The message's header follows.
struct Offer {
  Opening opening;
  std::uint64_t id = 0;
  std::uint64_t grant = 0;  ///< With the key, lets a receiver in shared memory copy for itself.
  link::Key key;
};

/// Emulated operations that an end may have unanswered.
inline constexpr std::size_t max_requests = 256;

}  // namespace hawser::core
