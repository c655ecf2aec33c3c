#include <fmt/format.h>

#include <hawser/buffer.hpp>

#include "memory/lease.hpp"
#include "os/try.hpp"

namespace hawser {
namespace {

using memory::Inside;
using memory::Lease;
using memory::Region;

Buffer all_of(std::shared_ptr<Region> region) {
  const Bytes bytes = region->bytes();
  return Inside::make(bytes, std::make_shared<Lease>(std::move(region), nullptr));
}

Result<Buffer> wrapped(Bytes memory, bool writable, std::shared_ptr<const void> owner) {
  if (memory.empty()) return Buffer();
  if (memory.data() == nullptr) return Error(Errc::invalid_argument, "cannot wrap a null pointer");
  return all_of(std::make_shared<Region>(memory, writable, std::move(owner)));
}

}  // namespace

// A program that keeps slicing off the front would otherwise build a chain as long as its loop. Deep slices
// share a lease, and so are busy together.
Buffer Inside::slice(const Buffer& whole, Bytes part) {
  constexpr unsigned deepest = 8;
  const auto& above = whole.lease_;
  if (!above || above->depth_ >= deepest) return make(part, above);
  return make(part, std::make_shared<Lease>(above->shared_region(), above));
}

Result<Buffer> Inside::allocate_uninherited(std::size_t size, Pages pages) {
  HAWSER_LET(region, Region::allocate(size, pages, os::InChild::absent));
  return all_of(std::move(region));
}

Result<Buffer> Buffer::allocate(std::size_t size, Pages pages) {
  if (size == 0) return Buffer();
  HAWSER_LET(region, Region::allocate(size, pages, os::InChild::readable));
  return all_of(std::move(region));
}

Result<Buffer> Buffer::wrap(Bytes memory, std::shared_ptr<const void> owner) {
  return wrapped(memory, true, std::move(owner));
}

Result<Buffer> Buffer::wrap_read_only(ConstBytes memory, std::shared_ptr<const void> owner) {
  return wrapped({const_cast<std::byte*>(memory.data()), memory.size()}, false, std::move(owner));
}

Result<Buffer> Buffer::slice(std::size_t offset, std::size_t size) const {
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    return Error(Errc::out_of_range, fmt::format("{} bytes at offset {} are not within a Buffer of {}", size,
                                                 offset, bytes_.size()));
  }
  return Inside::slice(*this, bytes_.after(offset).first(size));
}

bool Buffer::writable() const noexcept {
  return !lease_ || (lease_->region().writable() && !lease_->region().belongs_to_ancestor());
}

bool Buffer::huge_pages() const noexcept { return lease_ && lease_->region().huge_pages(); }

bool Buffer::busy() const noexcept { return lease_ && lease_->busy(); }

}  // namespace hawser
