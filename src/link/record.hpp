#pragma once

#include <cstddef>
#include <cstdint>

#include <hawser/bytes.hpp>

namespace hawser::link {

/// What a record means. Links carry marks without reading them, but for `none` and `divisible`.
enum class Mark : std::uint32_t {
  none = 0,     ///< Never sent: no record.
  whole = 1,    ///< A complete message.
  opening = 2,  ///< Announces a message whose bytes follow in pieces.
  piece = 3,
  stream = 4,      ///< Bytes of a write.
  end = 5,         ///< The last record of a direction.
  notice = 6,      ///< In the control lane: one request or answer.
  offer = 7,       ///< Announces a bulk message.
  fence = 8,       ///< What follows must wait for remote operations.
  withdrawal = 9,  ///< Takes back the message whose pieces came last.
};

/// Whether a link may hand the record over as several shorter ones, none of them empty.
constexpr bool divisible(Mark mark) { return mark == Mark::piece || mark == Mark::stream; }

struct Record {
  const std::byte* data = nullptr;
  std::uint32_t size = 0;
  Mark mark = Mark::none;

  explicit operator bool() const { return mark != Mark::none; }
  ConstBytes bytes() const { return {data, size}; }
};

}  // namespace hawser::link
