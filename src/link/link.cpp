#include "link/link.hpp"

#include "link/whole.hpp"

namespace hawser::link {

bool Outlet::send_whole(ConstBytes message, bool more) {
  return send_record(*this, message, Mark::whole, more, os::copy_bytes);
}

std::size_t Outlet::pour(ConstBytes bytes, Mark mark, bool more) {
  return pour_into(*this, bytes, mark, more, os::copy_bytes);
}

std::ptrdiff_t Inlet::take_whole(Bytes room) { return take_whole_from(*this, room); }

}  // namespace hawser::link
