#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "link/link.hpp"
#include "link/ring/ring.hpp"

// What travels on the socket. docs/tcp.md describes it.

namespace hawser::link::tcp {

enum class Kind : std::uint8_t {
  record = 1,         ///< `value` bytes follow.
  credit = 2,         ///< The lane may send `value` more bytes.
  starved = 3,        ///< The lane has more to send and no credit for it.
  sync = 4,           ///< Asks for a receipt.
  receipt = 5,        ///< `value` records, modulo 2^32, have arrived in all.
  nothing = 6,        ///< Makes the peer's kernel answer.
  keepalive = 7,      ///< The sender's `keepalive` is now `value` milliseconds.
  keepalive_set = 8,  ///< The sender's kernel now sends its keepalives to suit that `value`.
  echo = 9,           ///< Asks for a frame now, and from now on whenever bytes of records have arrived.
};

struct Frame {
  std::uint32_t value = 0;
  Kind kind = Kind::nothing;
  Lane lane = Lane::data;
  std::uint16_t mark = 0;
};
static_assert(sizeof(Frame) == 8);

/// The kernel copies with `rep movsb`. AMD's processors take 28 times as long over that if the destination
/// lies 1 to 31 bytes further into its page than the source, as a header in front of aligned memory would
/// have it. So both sides of a copy are kept at the same place in a line of this size.
inline constexpr std::size_t line_size = 64;

/// Memory that begins on a line, and is committed only as it is used.
template <std::size_t size>
struct alignas(line_size) Lines : std::array<std::byte, size> {};

/// A lane's window, which may grow from the first size to the second.
struct WindowRange {
  std::size_t initial = 0;
  std::size_t largest = 0;

  WindowRange of(Lane lane) const {
    return lane == Lane::data ? *this : WindowRange{ring::control_window(initial), largest};
  }
  std::size_t max_record() const { return ring::Geometry(initial).max_record; }
};

/// The credit that a window of this size stands for.
constexpr std::size_t credit_for(std::size_t window) { return ring::Geometry(window).capacity; }

template <class T>
struct PerLane {
  T data;
  T control;

  bool operator==(const PerLane&) const = default;
  T& operator[](Lane lane) { return lane == Lane::data ? data : control; }
  const T& operator[](Lane lane) const { return lane == Lane::data ? data : control; }
};

inline constexpr std::array lanes{Lane::data, Lane::control};

}  // namespace hawser::link::tcp
