#pragma once

// `send_whole`, `pour` and `take_whole` in terms of the other calls. For a final class these are inlined.

#include <algorithm>

#include "link/link.hpp"
#include "os/copy.hpp"

namespace hawser::link {

[[gnu::always_inline]] inline bool send_record(auto& outlet, ConstBytes bytes, Mark mark, bool more,
                                               auto&& copy) {
  std::byte* room = outlet.reserve(bytes.size());
  if (room == nullptr) return false;
  copy(room, bytes.data(), bytes.size());
  outlet.commit(bytes.size(), mark, more);
  return true;
}

std::size_t pour_into(auto& outlet, ConstBytes bytes, Mark mark, bool more, auto&& copy) {
  const std::size_t size = std::min(bytes.size(), outlet.max_record());
  return send_record(outlet, bytes.first(size), mark, more && size == bytes.size(), copy) ? size : 0;
}

[[gnu::always_inline]] inline std::ptrdiff_t take_whole_from(auto& inlet, Bytes room) {
  const Record record = inlet.peek({});
  if (record.mark != Mark::whole || record.size > room.size())
    return record ? Inlet::other_record : Inlet::no_record;
  os::copy_bytes(room.data(), record.data, record.size);
  inlet.release();
  return record.size;
}

}  // namespace hawser::link
