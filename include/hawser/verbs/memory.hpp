#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <hawser/result.hpp>
#include <hawser/verbs/domain.hpp>
#include <hawser/verbs/handle.hpp>
#include <hawser/verbs/request.hpp>

namespace hawser::verbs {

/// What the device may do to memory, besides reading it for us. Rights to change it include `local_write`.
enum class Access : unsigned {
  local_read = 0,
  local_write = IBV_ACCESS_LOCAL_WRITE,
  remote_read = IBV_ACCESS_REMOTE_READ,
  remote_write = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE,
  remote_atomic = IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_LOCAL_WRITE,
  bind_windows = IBV_ACCESS_MW_BIND,
  /// Faster on some hosts; only a completion then shows that data has arrived.
  relaxed_ordering = IBV_ACCESS_RELAXED_ORDERING,
};

constexpr Access operator|(Access left, Access right) noexcept {
  return static_cast<Access>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

/// Pinned memory that a device can use. Each region counts against the limit on locked memory.
class MemoryRegion : public Handle<ibv_mr> {
 public:
  /// New zeroed pages, which the region owns.
  static Result<MemoryRegion> allocate(const ProtectionDomain& domain, std::size_t size, Access access);
  /// Memory of the caller's, which must outlive the region; the region keeps `owner` to that end.
  static Result<MemoryRegion> pin(const ProtectionDomain& domain, std::span<const std::byte> bytes,
                                  Access access, std::shared_ptr<const void> owner = {});

  std::span<std::byte> bytes() const noexcept {
    return {static_cast<std::byte*>(native()->addr), native()->length};
  }
  /// The device checks the range when a request uses it.
  Slice slice(std::size_t offset, std::size_t length) const noexcept {
    return {remote().address + offset, static_cast<std::uint32_t>(length), native()->lkey};
  }
  /// What a peer needs to reach the first byte.
  RemoteAddress remote() const noexcept {
    return {reinterpret_cast<std::uintptr_t>(native()->addr), native()->rkey};
  }
};

/// Opens a part of a region to the peer of one queue pair, and closes it again, without a system call.
/// This is a window of type 2; see `Device::has_windows`.
class MemoryWindow : public Handle<ibv_mw> {
 public:
  static Result<MemoryWindow> create(const ProtectionDomain& domain);

  /// The request that opens the window under a new key; `SendRequest::invalidate` closes it, and must have
  /// completed before the next `bind`. The region needs `Access::bind_windows`, and is kept until then.
  /// Destroy a bound window before its queue pair. On mlx5 a window covers at most 2 GiB.
  SendRequest bind(const MemoryRegion& region, std::size_t offset, std::size_t length,
                   Access access) noexcept;
  /// Lets go of the region, once the invalidation has completed.
  void release_region() noexcept;
  /// The start of the window, as of the latest `bind`.
  RemoteAddress remote() const noexcept;
};

}  // namespace hawser::verbs
