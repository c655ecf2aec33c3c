#include "link/rdma/rings.hpp"

#include <linux/capability.h>
#include <sys/resource.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "link/settings.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

/// A thirty-second of what this process may still pin. Each connection gets a little less than the one
/// before, and the usual 8 MiB holds about a hundred.
std::size_t fair_share() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
  std::size_t pinned = 0;
  std::ifstream status("/proc/thread-self/status");
  for (std::string line; std::getline(status, line);) {
    const char* value = line.c_str() + line.find(':') + 1;
    if (line.starts_with("VmPin:")) pinned = std::strtoull(value, nullptr, 10) << 10;
    if (line.starts_with("CapEff:") && (std::strtoull(value, nullptr, 16) >> CAP_IPC_LOCK & 1) != 0)
      return SIZE_MAX;
  }
  return (limit.rlim_cur - std::min<std::size_t>(pinned, limit.rlim_cur)) / 32;
}

std::size_t halved(std::size_t window) { return std::max(window / 2, min_window); }

bool shrink(Windows& windows) {
  std::size_t& larger = windows.send >= windows.receive ? windows.send : windows.receive;
  if (larger == min_window) return false;
  larger = halved(larger);
  return true;
}

Result<Rings> pin(const verbs::ProtectionDomain& domain, Windows windows, std::size_t spare_words) {
  using verbs::Access;
  HAWSER_LET(inbound, verbs::MemoryRegion::allocate(domain, Layout(windows.receive).bytes(),
                                                    Access::remote_write | Access::remote_read));
  HAWSER_LET(outbound, verbs::MemoryRegion::allocate(domain, Layout(windows.send).bytes() + 8 * spare_words,
                                                     Access::local_write));
  return Rings{windows, inbound, outbound};
}

}  // namespace

Result<Rings> Rings::allocate(const verbs::ProtectionDomain& domain, Windows wanted, std::size_t spare_words,
                              bool frugal) {
  const std::size_t share = frugal ? fair_share() : SIZE_MAX;
  while (Layout(wanted.send).bytes() + Layout(wanted.receive).bytes() > share && shrink(wanted)) continue;
  if (auto rings = pin(domain, wanted, spare_words); !rings.is(Errc::out_of_memory)) return rings;
  while (shrink(wanted) && pin(domain, wanted, spare_words).is(Errc::out_of_memory)) continue;
  // Half of what fits, so that this is not the process's last RDMA connection.
  return pin(domain, {halved(wanted.send), halved(wanted.receive)}, spare_words);
}

}  // namespace hawser::link::rdma
