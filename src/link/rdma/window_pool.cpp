#include "link/rdma/window_pool.hpp"

#include <algorithm>
#include <cstring>

namespace hawser::link::rdma {
namespace {

// A bind changes only 8 bits of the key, so after this many a revoked key would work again.
constexpr unsigned most_binds = 255;
constexpr std::size_t most_idle = 64;

class WindowOpening final : public Opening {
 public:
  WindowOpening(std::shared_ptr<WindowPool> pool, const RangeKey& key) : pool_(std::move(pool)), key_(key) {}
  Key key() const override { return key_.encode(); }
  bool live() override { return pool_->is_bound(key_.serial); }
  bool close() override { return birth_.inherited() || pool_->close(key_.serial); }

 private:
  std::shared_ptr<WindowPool> pool_;
  RangeKey key_;
  os::Birth birth_;
};

}  // namespace

std::unique_ptr<Opening> WindowPool::open(const verbs::MemoryRegion& region, Bytes range,
                                          verbs::Access rights, bool atomics) {
  const std::size_t count = range.size() <= longest_window ? 1 : (range.size() - 1) / window_stride + 1;
  if (count > most_windows_of_a_range) return nullptr;
  const auto table = count == 1 ? verbs::MemoryRegion()
                                : verbs::MemoryRegion::allocate(domain_, count * sizeof(std::uint32_t),
                                                                verbs::Access::bind_windows);
  const std::lock_guard lock(mutex_);
  Range opened;
  if (traffic_ == nullptr || !table || !acquire(opened, *table ? count + 1 : 1)) return nullptr;

  RangeKey key{.start = {reinterpret_cast<std::uintptr_t>(range.data())},
               .atomics = atomics,
               .serial = ++last_serial_};
  for (std::size_t index = 0; index < count; ++index) {
    const Bytes rest = range.after(index * window_stride);
    key.start.key =
        bind(opened.windows[index], region, rest.first(std::min(rest.size(), longest_window)), rights).key;
    if (*table)
      std::memcpy(&table->bytes()[index * sizeof key.start.key], &key.start.key, sizeof key.start.key);
  }
  if (*table) {
    const verbs::RemoteAddress keys =
        bind(opened.windows.back(), *table, table->bytes(), verbs::Access::remote_read);
    key.start.key = keys.key;
    key.table = keys.address;
    key.windows = static_cast<std::uint16_t>(count);
  }
  ranges_.emplace(key.serial, std::move(opened));
  return std::make_unique<WindowOpening>(shared_from_this(), key);
}

bool WindowPool::acquire(Range& range, std::size_t count) {
  for (; range.windows.size() < count && !idle_.empty(); idle_.pop_front())
    range.windows.push_back(std::move(idle_.front()));
  while (range.windows.size() < count) {
    const auto created = verbs::MemoryWindow::create(domain_);
    if (!created) return false;
    range.windows.push_back({*created});
  }
  return true;
}

/// The bind leaves with the record that tells the peer of it, unless `is_bound` is asked first.
verbs::RemoteAddress WindowPool::bind(Window& window, const verbs::MemoryRegion& region, Bytes bytes,
                                      verbs::Access rights) {
  ++window.binds;
  const auto request =
      window.handle.bind(region, bytes.data() - region.bytes().data(), bytes.size(), rights).signalled();
  window.bind = traffic_->with_one_sided([&](OneSided& queue) { return queue.queue_chore(request); });
  return window.handle.remote();
}

bool WindowPool::is_bound(std::uint64_t serial) {
  const std::lock_guard lock(mutex_);
  const auto found = ranges_.find(serial);
  return found == ranges_.end() || hasten(found->second.windows.back().bind);
}

/// Posts what waits, and says whether the chore is done.
bool WindowPool::hasten(std::uint64_t ticket) {
  traffic_->push();
  traffic_->look();
  return traffic_->with_one_sided([&](OneSided& queue) { return queue.done(ticket); });
}

bool WindowPool::close(std::uint64_t serial) {
  const std::lock_guard lock(mutex_);
  const auto found = ranges_.find(serial);
  if (found == ranges_.end()) return true;
  Range& range = found->second;
  if (range.closing == 0) {
    for (const Window& window : range.windows) {
      const auto request = verbs::SendRequest::invalidate(window.handle.remote().key).signalled();
      range.closing = traffic_->with_one_sided([&](OneSided& queue) { return queue.queue_chore(request); });
    }
  }
  if (!hasten(range.closing)) return false;
  recycle(range);
  ranges_.erase(found);
  return true;
}

void WindowPool::recycle(Range& range) {
  for (Window& window : range.windows) {
    window.handle.release_region();
    if (window.binds < most_binds && idle_.size() < most_idle) idle_.push_back(std::move(window));
  }
}

void WindowPool::end() {
  const std::lock_guard lock(mutex_);
  traffic_ = nullptr;
  ranges_.clear();
  idle_.clear();
}

}  // namespace hawser::link::rdma
