#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <hawser/bytes.hpp>

#include "link/record.hpp"
#include "link/tcp/frame.hpp"
#include "os/mapping.hpp"

namespace hawser::link::tcp {

/// Address space whose pages are committed one at a time.
Result<os::Mapping> reserve_pages(std::size_t size);

/// The records of one lane that have arrived and wait for their reader. They never move. Address space is
/// reserved for a whole window, so that a record never lacks a place, and is committed as it is used.
class RecordQueue {
 public:
  struct Entry {
    Record record;
    std::size_t credit = 0;  ///< What releasing it gives back to the sender.
  };

  explicit RecordQueue(WindowRange window);
  /// Makes room for whatever the credit of such a window can bring. Due before that credit is granted.
  Result<void> reserve(std::size_t window);

  /// Where the next bytes of the record being built go. That is all `size` of them unless the record is
  /// divisible, in which case the room may be shorter, but is not empty unless `size` is 0.
  Bytes room(std::size_t size, Mark mark);
  void fill(std::size_t count) { built_ += count; }
  /// Completes the record being built. It is worth `overhead` bytes of credit beyond its length.
  void seal(std::size_t overhead);

  /// The oldest record, if any. With no complete one, it is what has arrived of a divisible one.
  Entry front();
  void pop();
  bool empty() const { return sealed_ == 0; }

  /// Whether pages are committed that only an earlier backlog needed.
  bool has_surplus() const { return committed_ > std::max(used_, always_kept); }
  /// Gives back those that no backlog has needed since the last call.
  void trim();

 private:
  static constexpr std::size_t always_kept = 3;  // The chunks of a default window.

  struct Header {
    std::uint32_t size;
    std::uint16_t mark;
    std::uint16_t overhead;
  };
  struct Chunk {
    Chunk* next = nullptr;
    std::size_t begin = 0;
    std::size_t end = 0;
    Lines<(128 << 10) - line_size> bytes;
  };

  std::size_t space() const;
  void add_chunk();
  void* unused_chunk();
  Header oldest() const;

  Chunk* first_ = nullptr;
  Chunk* last_ = nullptr;
  Chunk* spare_ = nullptr;  // Emptied ones, the warmest first.
  std::size_t sealed_ = 0;
  std::size_t built_ = 0;
  Mark mark_ = Mark::none;

  std::size_t max_record_;
  std::vector<os::Mapping> mappings_;
  std::size_t reserved_ = 0;  // Chunks in all mappings together.
  std::size_t used_ = 0;      // The first so many of them, since the queue was last empty.
  std::size_t peak_ = 0;      // Of `used_`, since `trim`.
  std::size_t committed_ = 0;
};

}  // namespace hawser::link::tcp
