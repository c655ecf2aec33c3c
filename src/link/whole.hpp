#pragma once

// `send_whole` and `take_whole` in terms of the other calls. For a final class these are inlined.

#include "link/link.hpp"
#include "os/copy.hpp"

namespace hawser::link {

[[gnu::always_inline]] inline bool send_whole_to(auto& outlet, ConstBytes message, bool more) {
  std::byte* room = outlet.reserve(message.size());
  if (room == nullptr) return false;
  os::copy_bytes(room, message.data(), message.size());
  outlet.commit(message.size(), Mark::whole, more);
  return true;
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
