#include <fmt/format.h>

#include <numeric>

#include <hawser/buffer.hpp>

#include "memory/lease.hpp"
#include "os/condition.hpp"
#include "os/try.hpp"

namespace hawser {
namespace memory {

/// What the copies of a `BufferPool`, and the buffers that are out, share.
class Shelf : public std::enable_shared_from_this<Shelf> {
 public:
  Shelf(Buffer memory, std::size_t buffer_size, std::size_t stride, std::size_t count)
      : memory_(std::move(memory)), buffer_size_(buffer_size), stride_(stride), free_(count) {
    std::iota(free_.rbegin(), free_.rend(), 0);
  }

  Result<Buffer> take(Deadline deadline) {
    if (inherited())
      return Error(Errc::closed, "the pool was made before fork and belongs to the parent process");
    std::unique_lock lock(mutex_);
    if (free_.empty() && !deadline.waits()) return Error::would_block();
    HAWSER_TRY(returned_.wait(lock, deadline, [this] { return !free_.empty(); }));
    // The one that came back last is the likeliest to be in a cache.
    const std::size_t index = free_.back();
    free_.pop_back();
    lock.unlock();
    std::shared_ptr<void> keeper(nullptr,
                                 [shelf = shared_from_this(), index](void*) { shelf->put_back(index); });
    const auto& whole = Inside::lease(memory_);
    return Inside::make(memory_.bytes().after(index * stride_).first(buffer_size_),
                        std::make_shared<Lease>(whole->shared_region(), whole, std::move(keeper)));
  }

  std::size_t available() {
    if (inherited()) return 0;
    const std::lock_guard lock(mutex_);
    return free_.size();
  }
  std::size_t buffer_size() const { return buffer_size_; }
  const Buffer& memory() const { return memory_; }

 private:
  bool inherited() const { return birth_.inherited(); }

  void put_back(std::size_t index) {
    if (inherited()) return;
    const std::lock_guard lock(mutex_);
    free_.push_back(index);
    returned_.notify_one();
  }

  Buffer memory_;
  std::size_t buffer_size_;
  std::size_t stride_;
  os::Birth birth_;
  std::mutex mutex_;
  os::Condition returned_;
  std::vector<std::size_t> free_;
};

}  // namespace memory

Result<BufferPool> BufferPool::create(std::size_t buffer_size, std::size_t count, Pages pages) {
  if (buffer_size == 0 || count == 0) {
    return Error(Errc::invalid_argument, "a pool needs at least one buffer of at least one byte");
  }
  // Whole cache lines, so that threads with neighbouring buffers do not slow each other.
  const std::size_t stride = (buffer_size + 63) & ~std::size_t{63};
  if (stride == 0 || count > SIZE_MAX / stride) {
    return Error(Errc::out_of_memory,
                 fmt::format("cannot allocate {} buffers of {} bytes", count, buffer_size));
  }
  HAWSER_LET(all, memory::Inside::allocate_uninherited(stride * count, pages));
  return BufferPool(std::make_shared<memory::Shelf>(std::move(all), buffer_size, stride, count));
}

Result<BufferPool> BufferPool::over(const Buffer& memory, std::size_t buffer_size) {
  if (buffer_size == 0 || buffer_size > memory.size()) {
    return Error(Errc::invalid_argument,
                 fmt::format("cannot cut buffers of {} bytes from {}", buffer_size, memory.size()));
  }
  return BufferPool(
      std::make_shared<memory::Shelf>(memory, buffer_size, buffer_size, memory.size() / buffer_size));
}

Result<Buffer> BufferPool::take(Deadline deadline) const {
  if (!shelf_) return Error(Errc::closed, "the pool was moved from");
  return shelf_->take(deadline);
}

std::size_t BufferPool::buffer_size() const noexcept { return shelf_ ? shelf_->buffer_size() : 0; }

std::size_t BufferPool::available() const noexcept { return shelf_ ? shelf_->available() : 0; }

const Buffer& BufferPool::memory() const noexcept {
  static const Buffer none;
  return shelf_ ? shelf_->memory() : none;
}

}  // namespace hawser
