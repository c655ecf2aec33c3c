#include "link/link.hpp"

#include <algorithm>
#include <cstring>

#include "link/whole.hpp"

namespace hawser::link {

bool Outlet::send_whole(ConstBytes message, bool more) { return send_whole_to(*this, message, more); }
std::ptrdiff_t Inlet::take_whole(Bytes room) { return take_whole_from(*this, room); }

std::size_t Outlet::pour(ConstBytes bytes, Mark mark, bool more) {
  const std::size_t size = std::min(bytes.size(), max_record());
  std::byte* room = reserve(size);
  if (room == nullptr) return 0;
  std::memcpy(room, bytes.data(), size);
  commit(size, mark, more && size == bytes.size());
  return size;
}

}  // namespace hawser::link
