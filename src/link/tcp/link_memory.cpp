#include "link/tcp/link_memory.hpp"

#include "os/try.hpp"

namespace hawser::link::tcp {

Result<LinkMemory> LinkMemory::reserve(WindowRange window) {
  HAWSER_LET(mapping, reserve_pages(sizeof(Buffers)));
  auto* buffers = new (mapping.data()) Buffers;
  LinkMemory memory{
      std::move(mapping), buffers, {RecordQueue(window), RecordQueue(window.of(Lane::control))}};
  for (const Lane lane : lanes) HAWSER_TRY(memory.queues[lane].reserve(window.of(lane).initial));
  return memory;
}

}  // namespace hawser::link::tcp
