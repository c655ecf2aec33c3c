#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "link/record.hpp"
#include "os/counter.hpp"

// The layout of a lane's ring and the arithmetic of its credit. No memory is touched here.
//
// A record is a header and a payload, padded to 8 bytes. Positions count bytes. A record
// that begins before `capacity` runs on into an overhang, and the next begins where it would have had the
// first wrapped: so every record is contiguous and no room is lost to the wrap.

namespace hawser::link::ring {

struct Header {
  std::uint32_t size = 0;
  Mark mark = Mark::none;
};

constexpr std::size_t footprint(std::size_t payload) {
  return sizeof(Header) + ((payload + 7) & ~std::size_t{7});
}

/// Kept free for a withdrawal, the end record, and the empty header that follows the newest record.
inline constexpr std::size_t kept_free = 3 * sizeof(Header);

struct Geometry {
  explicit constexpr Geometry(std::size_t window_size)
      : window(window_size),
        max_record(std::min<std::size_t>(window / 4, 32 << 10) & ~std::size_t{7}),
        report_every(window / 8),
        capacity(footprint(window + report_every + framing()) + kept_free) {}

  /// The memory that the ring needs, overhang included.
  constexpr std::size_t bytes() const { return capacity + footprint(max_record); }

  std::size_t window;
  std::size_t max_record;
  std::size_t report_every;
  /// More than the window, so that a message of the window's size fits though the reader reports late.
  std::size_t capacity;

 private:
  constexpr std::size_t framing() const { return 2 * sizeof(Header) * (window / max_record) + 512; }
};

/// The control lane's window, given the data lane's.
constexpr std::size_t control_window(std::size_t data_window) {
  return std::clamp<std::size_t>(data_window / 4, 4 << 10, 64 << 10);
}

class Cursor {
 public:
  explicit Cursor(const Geometry& geometry) : capacity_(geometry.capacity) {}

  std::uint64_t position() const { return position_; }
  /// Where in the ring the record at `position` begins.
  std::size_t offset() const { return offset_; }
  /// The same for a thread that does not own the cursor. It may be stale.
  std::size_t offset_hint() const { return __atomic_load_n(&offset_, __ATOMIC_RELAXED); }
  std::size_t capacity() const { return capacity_; }

  /// Where the record of that size began which `advance` has just passed.
  std::size_t offset_of_last(std::size_t payload) const {
    return (offset_ < footprint(payload) ? offset_ + capacity_ : offset_) - footprint(payload);
  }

  [[gnu::always_inline]] void advance(std::size_t payload) {
    position_ += footprint(payload);
    const std::size_t next = offset_ + footprint(payload);
    __atomic_store_n(&offset_, next, __ATOMIC_RELAXED);
    if (next >= capacity_) [[unlikely]]
      __atomic_store_n(&offset_, next - capacity_, __ATOMIC_RELAXED);
  }

 private:
  std::uint64_t position_ = os::first_count;
  std::size_t offset_ = 0;
  std::size_t capacity_;
};

class Writer : public Cursor {
 public:
  explicit Writer(const Geometry& geometry) : Cursor(geometry), limit_(position() + capacity() - kept_free) {}

  bool fits(std::size_t payload) const { return position() + footprint(payload) <= limit_; }

  /// Takes the reader's position. False if no honest reader could be there.
  [[nodiscard]] bool credit(std::uint64_t released) {
    if (released > position()) return false;
    limit_ = std::max(limit_, released + capacity() - kept_free);
    return true;
  }

 private:
  std::uint64_t limit_;
};

class Reader : public Cursor {
 public:
  explicit Reader(const Geometry& geometry)
      : Cursor(geometry), report_every_(geometry.report_every), max_record_(geometry.max_record) {}

  /// Whether a header from the peer keeps its record inside the ring.
  bool plausible(Header header) const { return header.size <= max_record_; }

  bool report_due() const { return position() >= next_report_; }
  /// Whether one will be after a record of that size.
  bool report_due(std::size_t payload) const { return position() + footprint(payload) >= next_report_; }
  /// The position to tell the writer.
  std::uint64_t report() {
    next_report_ = position() + report_every_;
    return position();
  }

 private:
  std::size_t report_every_;
  std::uint64_t next_report_ = position() + report_every_;
  std::size_t max_record_;
};

}  // namespace hawser::link::ring
