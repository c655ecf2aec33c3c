#pragma once

#include <unordered_map>

#include "memory/region.hpp"

namespace hawser::memory {

/// What one device or peer knows of each region, such as a registration. A record goes when its region or
/// the registry does, so nothing is ever found by address. Any thread may use it. `Record` must not own the
/// region.
template <class Record>
class Registry {
 public:
  /// The region's record; a new one is default-constructed, and guards its own contents.
  std::shared_ptr<Record> record_of(Region& region) {
    const std::lock_guard lock(records_->mutex);
    auto& record = records_->by_region[region.id()];
    if (!record) {
      record = std::make_shared<Record>();
      region.follow(records_);
    }
    return record;
  }

 private:
  struct Records final : Region::Follower {
    void forget(std::uint64_t region) override {
      std::unique_lock lock(mutex);
      const auto last = by_region.extract(region);
      lock.unlock();
    }

    std::mutex mutex;
    std::unordered_map<std::uint64_t, std::shared_ptr<Record>> by_region;
  };

  std::shared_ptr<Records> records_ = std::make_shared<Records>();
};

}  // namespace hawser::memory
