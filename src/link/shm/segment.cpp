#include "link/shm/segment.hpp"

#include "os/memory_file.hpp"
#include "os/try.hpp"

namespace hawser::link::shm {
namespace {

constexpr std::size_t ring_count = 4;
constexpr std::size_t alignment = 4096;
static_assert(ring_count * sizeof(Signals) <= alignment);

ring::Geometry geometry_of(Segment::Windows windows, std::size_t index) {
  const std::size_t window = index < 2 ? windows.server : windows.client;
  return ring::Geometry(index % 2 == 0 ? window : ring::control_window(window));
}

std::size_t offset_of(Segment::Windows windows, std::size_t index) {
  std::size_t offset = alignment;
  for (std::size_t earlier = 0; earlier < index; ++earlier) {
    offset += (geometry_of(windows, earlier).bytes() + alignment - 1) / alignment * alignment;
  }
  return offset;
}

std::size_t size_of(Segment::Windows windows) { return offset_of(windows, ring_count) + 2 * sizeof(Desk); }

}  // namespace

Result<os::Descriptor> Segment::create_file(Windows windows) {
  return os::create_memory_file("hawser-rings", size_of(windows));
}

Result<Segment> Segment::map(const os::Descriptor& file, Windows windows) {
  const std::size_t size = size_of(windows);
  if (os::sealed_size(file) < size || !os::has_ordinary_pages(file))
    return Error(Errc::protocol, "the peer's memory is too small, not sealed or made of huge pages");
  HAWSER_LET(mapping, os::Mapping::shared(file.get(), size));
  return Segment(std::move(mapping), windows);
}

Desk& Segment::desk(bool of_client) const {
  return reinterpret_cast<Desk*>(mapping_.data() + offset_of(windows_, ring_count))[of_client ? 1 : 0];
}

Ring Segment::ring(bool to_client, Lane lane) const {
  const std::size_t index = (to_client ? 2 : 0) + (lane == Lane::data ? 0 : 1);
  return {reinterpret_cast<Signals*>(mapping_.data()) + index, mapping_.data() + offset_of(windows_, index),
          geometry_of(windows_, index)};
}

}  // namespace hawser::link::shm
