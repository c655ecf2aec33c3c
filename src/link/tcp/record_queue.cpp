#include "link/tcp/record_queue.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <cstring>

#include "link/ring/ring.hpp"
#include "os/try.hpp"

namespace hawser::link::tcp {

Result<os::Mapping> reserve_pages(std::size_t size) {
  HAWSER_LET(mapping, os::Mapping::anonymous(size));
  // Or the first small record could commit 2 MiB.
  madvise(mapping.data(), size, MADV_NOHUGEPAGE);
  return std::move(mapping);
}

RecordQueue::RecordQueue(WindowRange window) : max_record_(window.max_record()) {
  // One for the first window, and one for each doubling.
  mappings_.reserve(1 + std::bit_width(window.largest / window.initial));
}

Result<void> RecordQueue::reserve(std::size_t window) {
  // A chunk is left when the next record does not fit, and the parts of a divided record have headers that
  // cost no credit. Only the first and the last chunk can stand for less credit than this.
  const std::size_t least_credit = sizeof(Chunk::bytes) - ring::footprint(max_record_) - 4 * sizeof(Header);
  const std::size_t needed = credit_for(window) / least_credit + 2;
  if (needed <= reserved_) return {};
  HAWSER_LET(mapping, reserve_pages((needed - reserved_) * sizeof(Chunk)));
  mappings_.push_back(std::move(mapping));
  reserved_ = needed;
  return {};
}

std::size_t RecordQueue::space() const { return last_->bytes.size() - last_->end - built_; }

Bytes RecordQueue::room(std::size_t size, Mark mark) {
  mark_ = mark;
  const std::size_t least = divisible(mark) ? std::min<std::size_t>(size, 1) : size;
  if (last_ == nullptr || space() < sizeof(Header) + least) [[unlikely]]
    add_chunk();
  return {last_->bytes.data() + last_->end + sizeof(Header) + built_,
          std::min(size, space() - sizeof(Header))};
}

[[gnu::noinline]] void RecordQueue::add_chunk() {
  if (built_ > 0) seal(0);
  void* place = spare_ != nullptr ? std::exchange(spare_, spare_->next) : unused_chunk();
  auto* chunk = new (place) Chunk;  // Without braces, which would zero, and so commit, the bytes.
  (last_ != nullptr ? last_->next : first_) = chunk;
  last_ = chunk;
}

void* RecordQueue::unused_chunk() {
  std::size_t offset = used_++ * sizeof(Chunk);
  peak_ = std::max(peak_, used_);
  committed_ = std::max(committed_, used_);
  for (const os::Mapping& mapping : mappings_) {
    if (offset < mapping.size()) return mapping.data() + offset;
    offset -= mapping.size();
  }
  std::abort();  // Credit admits no more than `reserve` has provided for.
}

void RecordQueue::trim() {
  const std::size_t kept = std::max(std::exchange(peak_, used_), always_kept);
  std::size_t offset = 0;
  for (const os::Mapping& mapping : mappings_) {
    const std::size_t from = std::max(offset, kept * sizeof(Chunk));
    const std::size_t to = std::min(offset + mapping.size(), committed_ * sizeof(Chunk));
    if (from < to) madvise(mapping.data() + (from - offset), to - from, MADV_DONTNEED);
    offset += mapping.size();
  }
  committed_ = std::min(committed_, kept);
}

void RecordQueue::seal(std::size_t overhead) {
  Chunk& last = *last_;
  const Header header{static_cast<std::uint32_t>(built_), static_cast<std::uint16_t>(mark_),
                      static_cast<std::uint16_t>(overhead)};
  std::memcpy(last.bytes.data() + last.end, &header, sizeof header);
  last.end += ring::footprint(built_);
  built_ = 0;
  ++sealed_;
}

RecordQueue::Header RecordQueue::oldest() const {
  Header header;
  std::memcpy(&header, first_->bytes.data() + first_->begin, sizeof header);
  return header;
}

RecordQueue::Entry RecordQueue::front() {
  if (sealed_ == 0) {
    if (built_ == 0 || !divisible(mark_)) return {};
    seal(0);
  }
  if (first_->begin == first_->end) {
    Chunk* emptied = std::exchange(first_, first_->next);
    emptied->next = std::exchange(spare_, emptied);
  }
  const Chunk& first = *first_;
  const Header header = oldest();
  return {{first.bytes.data() + first.begin + sizeof header, header.size, static_cast<Mark>(header.mark)},
          header.size + std::size_t{header.overhead}};
}

void RecordQueue::pop() {
  first_->begin += ring::footprint(oldest().size);
  if (--sealed_ > 0 || built_ > 0) return;
  // Starting over keeps a light flow within a few warm cache lines.
  first_->begin = first_->end = 0;
  if (used_ == 1) return;
  first_ = last_ = spare_ = nullptr;
  used_ = 0;
}

}  // namespace hawser::link::tcp
