#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <hawser/buffer.hpp>

namespace hawser {

namespace core {
struct Anchor;
struct Handles;
}  // namespace core

/// What a peer may do to exposed memory. Join them with `|`.
enum class Access : std::uint8_t {
  read = 1,
  write = 2,
  /// `fetch_add` and `compare_swap`, done by a processor of the owner's host. They are atomic among all peers
  /// on all transports, and against the owner's own `std::atomic_ref<std::uint64_t>`.
  atomic = 4,
  /// The same, but done by the RDMA device where it can. That is faster, but atomic only among peers that
  /// all arrive through that one device, and not against any processor.
  device_atomic = 4 | 8,
};

constexpr Access operator|(Access left, Access right) noexcept {
  return static_cast<Access>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}
constexpr bool allows(Access granted, Access wanted) noexcept { return (granted | wanted) == granted; }

/// Names a range of the peer's memory, on one connection. Send its `bytes()` in a message or a header.
class RemoteHandle {
 public:
  /// No encoding is longer, though their lengths differ.
  static constexpr std::size_t max_size = 128;

  /// Names nothing.
  RemoteHandle() noexcept = default;
  static Result<RemoteHandle> parse(ConstBytes encoded);

  ConstBytes bytes() const noexcept { return {words_.data(), length_}; }
  /// Of the range.
  std::uint64_t size() const noexcept;
  Access access() const noexcept;

 private:
  friend struct core::Handles;
  std::array<std::uint64_t, max_size / 8> words_{};
  std::size_t length_ = 0;
};

/// Keeps a range open to the peer of one connection, and its Buffer busy. Any one thread may use it, also
/// after the connection is gone.
class Grant {
 public:
  Grant() noexcept = default;
  Grant(Grant&& other) noexcept = default;
  Grant& operator=(Grant&& other) noexcept;
  /// Revokes. If that takes longer than `linger`, it fails the connection.
  ~Grant();

  const RemoteHandle& handle() const noexcept { return handle_; }
  /// Once this succeeds no operation touches the range any more; one that it overtook may be partly applied.
  /// A peer that uses a revoked handle fails the connection. After `timed_out` or `would_block`, repeat it.
  Result<void> revoke(Deadline deadline = forever);

 private:
  friend struct core::Handles;
  RemoteHandle handle_;
  std::shared_ptr<core::Anchor> anchor_;
};

/// One part of a batch: `local.size()` bytes at `offset` in the handle's range.
struct Block {
  const RemoteHandle* handle = nullptr;  ///< Needed only during the call that starts the batch.
  std::uint64_t offset = 0;
  Buffer local;
};

/// The end of something that was started with a tag. Its buffers are free again, unless they say `busy()`.
struct Completion {
  std::uint64_t tag = 0;
  /// The bytes moved or, for an atomic operation, what the word held before.
  Result<std::uint64_t> result = 0;
};

}  // namespace hawser
