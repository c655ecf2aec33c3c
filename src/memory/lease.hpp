#pragma once

#include <atomic>

#include "memory/region.hpp"

namespace hawser::memory {

/// What the copies of one Buffer share: their region, and whether they are busy.
class Lease {
 public:
  /// `keeper` is released with the lease, as a pool's way to get its buffer back.
  Lease(std::shared_ptr<Region> region, std::shared_ptr<Lease> parent, std::shared_ptr<void> keeper = {})
      : region_(std::move(region)), parent_(std::move(parent)), keeper_(std::move(keeper)) {}

  Region& region() const { return *region_; }
  const std::shared_ptr<Region>& shared_region() const { return region_; }

  // The acquires pair with the release in `count`: whoever sees it free also sees the bytes that came.
  bool busy() const {
    if (holds_.load(std::memory_order_acquire) != 0) return true;
    for (const Lease* above = parent_.get(); above != nullptr; above = above->parent_.get()) {
      if (above->holds_.load(std::memory_order_acquire) % on_a_slice != 0) return true;
    }
    return false;
  }

 private:
  friend class Hold;
  friend struct Inside;
  static constexpr std::int64_t on_a_slice = std::int64_t{1} << 32;

  void count(std::int64_t change) {
    for (Lease* above = parent_.get(); above != nullptr; above = above->parent_.get()) {
      above->holds_.fetch_add(change * on_a_slice, std::memory_order_release);
    }
    holds_.fetch_add(change, std::memory_order_release);
  }

  std::shared_ptr<Region> region_;
  std::shared_ptr<Lease> parent_;
  std::shared_ptr<void> keeper_;
  unsigned depth_ = parent_ ? parent_->depth_ + 1 : 0;
  std::atomic<std::int64_t> holds_{0};
};

/// The library's view of a Buffer.
struct Inside {
  static Buffer make(Bytes bytes, std::shared_ptr<Lease> lease) {
    Buffer buffer;
    buffer.bytes_ = bytes;
    buffer.lease_ = std::move(lease);
    return buffer;
  }
  static const std::shared_ptr<Lease>& lease(const Buffer& buffer) { return buffer.lease_; }
  /// Null for an empty Buffer.
  static Region* region(const Buffer& buffer) { return buffer.lease_ ? &buffer.lease_->region() : nullptr; }
  /// For the library's own use and for pools, whose memory is reused and so would mislead a forked child.
  static Result<Buffer> allocate_uninherited(std::size_t size, Pages pages = Pages::ordinary);
  static Buffer slice(const Buffer& whole, Bytes part);
};

/// Keeps a Buffer alive and busy.
class Hold {
 public:
  Hold() = default;
  explicit Hold(const Buffer& buffer) : lease_(Inside::lease(buffer)) {
    if (lease_) lease_->count(1);
  }
  Hold(Hold&&) noexcept = default;
  Hold& operator=(Hold other) noexcept {
    lease_.swap(other.lease_);
    return *this;
  }
  ~Hold() {
    if (lease_) lease_->count(-1);
  }

 private:
  std::shared_ptr<Lease> lease_;
};

}  // namespace hawser::memory
