#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <hawser/bytes.hpp>
#include <hawser/deadline.hpp>
#include <hawser/result.hpp>

namespace hawser {

namespace memory {
class Lease;
class Shelf;
struct Inside;
}  // namespace memory

enum class Pages : std::uint8_t { ordinary, huge };

/// Memory that a peer or a device can reach without a copy in between. It registers itself with each device
/// where it is first used, for as long as it lives, and any number of connections and threads may use it.
/// Copies and slices share the memory, which lives until the last of them and of its transfers is gone.
class Buffer {
 public:
  /// Empty.
  Buffer() noexcept = default;

  /// Zeroed and page-aligned. Huge pages come from the system's reserve; where that is short, the buffer
  /// gets ordinary ones and `huge_pages()` says so. A forked child can read the memory, and sees the parent's
  /// later writes; it cannot write it.
  static Result<Buffer> allocate(std::size_t size, Pages pages = Pages::ordinary);
  /// Memory of your own: heap, or a mapping of tmpfs, hugetlbfs or a file. It must stay mapped while this
  /// buffer, or a copy or slice of it, exists or is busy; `owner` is kept for that long, and its
  /// destructor may run on any thread and must not call into Hawser. Wrap it anew after
  /// mapping something else at the same address.
  static Result<Buffer> wrap(Bytes memory, std::shared_ptr<const void> owner = {});
  /// The same for memory that must not be written.
  static Result<Buffer> wrap_read_only(ConstBytes memory, std::shared_ptr<const void> owner = {});

  Result<Buffer> slice(std::size_t offset, std::size_t size) const;

  /// Writing through these needs `writable()`.
  std::byte* data() const noexcept { return bytes_.data(); }
  Bytes bytes() const noexcept { return bytes_; }
  std::size_t size() const noexcept { return bytes_.size(); }
  bool empty() const noexcept { return bytes_.empty(); }
  bool writable() const noexcept;
  bool huge_pages() const noexcept;

  /// Whether a transfer or a grant may still touch this buffer, a slice of it, or one that it is a slice of.
  bool busy() const noexcept;

 private:
  friend struct memory::Inside;
  Bytes bytes_;
  std::shared_ptr<memory::Lease> lease_;
};

/// Buffers of one size, cut from one allocation, so that they are registered once. Any thread may take one.
/// It returns to the pool when its last copy or slice is gone and it is not busy. Copies share the pool.
/// The memory of `create` is absent in a forked child.
class BufferPool {
 public:
  static Result<BufferPool> create(std::size_t buffer_size, std::size_t count, Pages pages = Pages::ordinary);
  /// Cuts as many as fit from memory that you already have.
  static Result<BufferPool> over(const Buffer& memory, std::size_t buffer_size);

  /// A buffer holds whatever its last user left in it.
  Result<Buffer> take(Deadline deadline = forever) const;

  std::size_t buffer_size() const noexcept;
  std::size_t available() const noexcept;
  /// All of the pool's memory, for `Connection::pin`.
  const Buffer& memory() const noexcept;

 private:
  explicit BufferPool(std::shared_ptr<memory::Shelf> shelf) noexcept : shelf_(std::move(shelf)) {}
  std::shared_ptr<memory::Shelf> shelf_;
};

}  // namespace hawser
