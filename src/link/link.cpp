#include "link/link.hpp"

#include <algorithm>
#include <cstring>

namespace hawser::link {

std::size_t Outlet::pour(ConstBytes bytes, Mark mark, bool more) {
  const std::size_t size = std::min(bytes.size(), max_record());
  std::byte* room = reserve(size);
  if (room == nullptr) return 0;
  std::memcpy(room, bytes.data(), size);
  commit(size, mark, more && size == bytes.size());
  return size;
}

}  // namespace hawser::link
