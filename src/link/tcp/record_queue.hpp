#pragma once

#include <array>
#include <cstdint>
#include <list>

#include <hawser/bytes.hpp>

#include "link/record.hpp"

namespace hawser::link::tcp {

/// The records of one lane that have arrived and wait for their reader. They never move, and memory is held
/// only for as many as there are.
class RecordQueue {
 public:
  struct Entry {
    Record record;
    std::size_t credit = 0;  ///< What releasing it gives back to the sender.
  };

  /// Where the next bytes of the record being built go. That is all `size` of them unless the record is
  /// divisible, in which case the room may be shorter, but is not empty unless `size` is 0. Throws
  /// `std::bad_alloc`.
  Bytes room(std::size_t size, Mark mark);
  void fill(std::size_t count) { built_ += count; }
  /// Completes the record being built. It is worth `overhead` bytes of credit beyond its length.
  void seal(std::size_t overhead);

  /// The oldest record, if any. With no complete one, it is what has arrived of a divisible one.
  Entry front();
  void pop();
  bool empty() const { return sealed_ == 0; }

 private:
  struct Header {
    std::uint32_t size;
    std::uint16_t mark;
    std::uint16_t overhead;
  };
  struct Chunk {
    Chunk() {}  // NOLINT(modernize-use-equals-default): that would zero, and so commit, the bytes.
    std::size_t begin = 0;
    std::size_t end = 0;
    alignas(8) std::array<std::byte, 100 << 10> bytes;
  };

  std::size_t space() const;
  void add_spare();
  Header oldest() const;

  std::list<Chunk> chunks_;
  std::list<Chunk> spare_;  // At most one, so that a steady flow allocates nothing.
  std::size_t sealed_ = 0;
  std::size_t built_ = 0;
  Mark mark_ = Mark::none;
};

}  // namespace hawser::link::tcp
