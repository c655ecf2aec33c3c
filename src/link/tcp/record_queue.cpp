#include "link/tcp/record_queue.hpp"

#include <cstring>

#include "link/ring/ring.hpp"
#include "os/mapping.hpp"

namespace hawser::link::tcp {

std::size_t RecordQueue::space() const {
  const Chunk& last = chunks_.back();
  return last.bytes.size() - last.end - built_;
}

Bytes RecordQueue::room(std::size_t size, Mark mark) {
  mark_ = mark;
  const std::size_t least = divisible(mark) ? std::min<std::size_t>(size, 1) : size;
  if (chunks_.empty() || space() < sizeof(Header) + least) {
    if (built_ > 0) seal(0);
    if (spare_.empty()) add_spare();
    chunks_.splice(chunks_.end(), spare_);
  }
  Chunk& last = chunks_.back();
  return {last.bytes.data() + last.end + sizeof(Header) + built_, std::min(size, space() - sizeof(Header))};
}

// Beyond a default window, a queue must not take the address space that other connections count on.
void RecordQueue::add_spare() {
  constexpr std::size_t chunks_of_a_default_window = 4;
  if (chunks_.size() >= chunks_of_a_default_window && !os::check_address_space(sizeof(Chunk)))
    throw std::bad_alloc();
  spare_.emplace_back();
}

void RecordQueue::seal(std::size_t overhead) {
  Chunk& last = chunks_.back();
  const Header header{static_cast<std::uint32_t>(built_), static_cast<std::uint16_t>(mark_),
                      static_cast<std::uint16_t>(overhead)};
  std::memcpy(last.bytes.data() + last.end, &header, sizeof header);
  last.end += ring::footprint(built_);
  built_ = 0;
  ++sealed_;
}

RecordQueue::Header RecordQueue::oldest() const {
  Header header;
  std::memcpy(&header, chunks_.front().bytes.data() + chunks_.front().begin, sizeof header);
  return header;
}

RecordQueue::Entry RecordQueue::front() {
  if (sealed_ == 0) {
    if (built_ == 0 || !divisible(mark_)) return {};
    seal(0);
  }
  if (Chunk& first = chunks_.front(); first.begin == first.end) {
    first.begin = first.end = 0;
    spare_.clear();
    spare_.splice(spare_.end(), chunks_, chunks_.begin());
  }
  const Chunk& first = chunks_.front();
  const Header header = oldest();
  return {{first.bytes.data() + first.begin + sizeof header, header.size, static_cast<Mark>(header.mark)},
          header.size + std::size_t{header.overhead}};
}

void RecordQueue::pop() {
  Chunk& first = chunks_.front();
  first.begin += ring::footprint(oldest().size);
  // Starting over keeps a light flow within a few warm cache lines.
  if (--sealed_ == 0 && built_ == 0) first.begin = first.end = 0;
}

}  // namespace hawser::link::tcp
