#pragma once

#include <mutex>

#include "connection/transfer/exposure.hpp"

namespace hawser::core {

class Session;

/// How a `Grant` reaches its connection for as long as there is one.
struct Gate {
  std::mutex mutex;
  Session* session = nullptr;
};

struct Anchor {
  std::shared_ptr<Gate> gate;
  std::shared_ptr<Exposure> exposure;
  std::chrono::nanoseconds linger;
  os::Birth birth;
};

/// The library's view of `RemoteHandle` and `Grant`.
struct Handles {
  /// The words of a handle. The key is left out where there is none.
  enum Word : std::size_t { connection, grant, size, rights, key };
  static constexpr std::uint64_t needs_permit = 1 << 8;  // Beside the access. The top half is a checksum.

  static std::uint64_t word(const RemoteHandle& handle, Word which) { return handle.words_[which]; }
  static Access access(const RemoteHandle& handle) {
    return static_cast<Access>(handle.words_[rights] & 0xff);
  }
  static link::Key key_of(const RemoteHandle& handle) {
    return {{handle.words_[key], handle.words_[key + 1], handle.words_[key + 2], handle.words_[key + 3]}};
  }
  static Target target(const RemoteHandle& handle) {
    return {handle.words_[grant], key_of(handle), (handle.words_[rights] & needs_permit) != 0};
  }

  static Grant make_grant(std::uint64_t connection_mark, Anchor anchor);
};

}  // namespace hawser::core
