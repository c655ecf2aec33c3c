#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "link/rdma/range_key.hpp"
#include "link/rdma/traffic.hpp"

namespace hawser::link::rdma {

/// The memory windows of one link. Openings share it, since they may outlive the link. Any thread may use it.
class WindowPool : public std::enable_shared_from_this<WindowPool> {
 public:
  WindowPool(verbs::ProtectionDomain domain, Traffic& traffic)
      : domain_(std::move(domain)), traffic_(&traffic) {}

  /// Null if the device has no more windows, or the link has ended. `range` lies within `region`.
  std::unique_ptr<Opening> open(const verbs::MemoryRegion& region, Bytes range, verbs::Access rights,
                                bool atomics);
  bool is_bound(std::uint64_t serial);
  bool close(std::uint64_t serial);
  /// Once the queue pair has stopped, and before it goes, which a bound window would prevent: closes all.
  void end();

 private:
  struct Window {
    verbs::MemoryWindow handle;
    unsigned binds = 0;
    std::uint64_t bind = 0;  // The ticket of the latest.
  };
  struct Range {
    std::vector<Window> windows;
    std::uint64_t closing = 0;  // The ticket of the last invalidation.
  };

  bool acquire(Range& range, std::size_t count);
  verbs::RemoteAddress bind(Window& window, const verbs::MemoryRegion& region, Bytes bytes,
                            verbs::Access rights);
  bool hasten(std::uint64_t ticket);
  void recycle(Range& range);

  const verbs::ProtectionDomain domain_;
  std::mutex mutex_;  // Taken before the locks of `traffic_`.
  Traffic* traffic_;  // Null once the link has ended.
  std::unordered_map<std::uint64_t, Range> ranges_;
  std::uint64_t last_serial_ = 0;
  std::deque<Window> idle_;
};

}  // namespace hawser::link::rdma
