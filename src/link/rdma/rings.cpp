#include "link/rdma/rings.hpp"

#include "link/rdma/pinning.hpp"
#include "link/settings.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

std::size_t halved(std::size_t window) { return std::max(window / 2, min_window); }

bool shrink(Windows& windows) {
  std::size_t& larger = windows.send >= windows.receive ? windows.send : windows.receive;
  if (larger == min_window) return false;
  larger = halved(larger);
  return true;
}

Result<Rings> pin(const Registrar& registrar, Windows windows, std::size_t spare_words) {
  using verbs::Access;
  const Access rights = registrar.isolation() == Isolation::windows
                            ? Access::local_write | Access::bind_windows
                            : Access::remote_write | Access::remote_read;
  HAWSER_LET(inbound,
             verbs::MemoryRegion::allocate(registrar.domain(), Layout(windows.receive).bytes(), rights));
  HAWSER_LET(outbound,
             verbs::MemoryRegion::allocate(registrar.domain(), Layout(windows.send).bytes() + 8 * spare_words,
                                           Access::local_write));
  return Rings{windows, inbound, outbound};
}

}  // namespace

Result<Rings> Rings::allocate(const Registrar& registrar, Windows wanted, std::size_t spare_words,
                              bool frugal) {
  // Each connection gets a little less than the one before, and the usual 8 MiB holds about a hundred.
  const std::size_t share = frugal ? lockable_bytes() / 32 : SIZE_MAX;
  while (Layout(wanted.send).bytes() + Layout(wanted.receive).bytes() > share && shrink(wanted)) continue;
  if (auto rings = pin(registrar, wanted, spare_words); !rings.is(Errc::out_of_memory)) return rings;
  while (shrink(wanted) && pin(registrar, wanted, spare_words).is(Errc::out_of_memory)) continue;
  // Half of what fits, so that this is not the process's last RDMA connection.
  return pin(registrar, {halved(wanted.send), halved(wanted.receive)}, spare_words);
}

}  // namespace hawser::link::rdma
