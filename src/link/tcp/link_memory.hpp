#pragma once

#include "link/settings.hpp"
#include "link/tcp/frame.hpp"
#include "link/tcp/record_queue.hpp"

namespace hawser::link::tcp {

/// All the large memory of a link. It is reserved while connecting can still fail, and committed as it is
/// used.
struct LinkMemory {
  static constexpr std::size_t longest_record = ring::Geometry(max_window).max_record;
  /// How much the socket may leave unsent. A whole default window, however small the socket's own buffer is.
  static constexpr std::size_t data_limit = credit_for(default_window);
  static constexpr std::size_t control_limit = data_limit + longest_record;

  /// Each lane may have reserved a record just before the other filled it.
  using Unsent = Lines<control_limit + 2 * ring::footprint(longest_record) + 1024>;
  using Staging = Lines<64 << 10>;
  using Draft = Lines<longest_record + line_size>;
  struct Buffers {
    Lines<1024>
        gap;  ///< A program's memory often begins a page, which makes for the slow copy of `line_size`.
    Unsent unsent;
    Staging staging;
    PerLane<Draft> drafts;
  };

  static Result<LinkMemory> reserve(WindowRange window);

  os::Mapping mapping;
  Buffers* buffers;  ///< In `mapping`.
  PerLane<RecordQueue> queues;
};

}  // namespace hawser::link::tcp
