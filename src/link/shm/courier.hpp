#pragma once

#include <deque>
#include <unordered_set>

#include "link/shm/doorbell.hpp"
#include "memory/region.hpp"
#include "service/task.hpp"

namespace hawser::link::shm {

/// Sends the peer the file behind each region that it needs, once, and tells it when the region is gone.
class Courier final : public memory::Region::Follower, public std::enable_shared_from_this<Courier> {
 public:
  explicit Courier(std::shared_ptr<const os::Descriptor> socket) : socket_(std::move(socket)) {}

  /// Until the file arrives, the peer's operations on the region are emulated.
  void share(memory::Region& region);
  bool has_shared(const memory::Region& region);
  void forget(std::uint64_t region) override;

 private:
  struct Errand {
    std::uint64_t region;
    int file;  // Negative to say that the region is gone.
  };

  void run_errands();

  std::shared_ptr<const os::Descriptor> socket_;
  std::mutex mutex_;
  std::unordered_set<std::uint64_t> shared_;
  std::deque<Errand> errands_;
  service::Task retry_{[this] {
    const std::lock_guard lock(mutex_);
    run_errands();
  }};
};

}  // namespace hawser::link::shm
