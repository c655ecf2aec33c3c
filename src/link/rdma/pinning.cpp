#include "link/rdma/pinning.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

namespace hawser::link::rdma {

std::size_t lockable_bytes() {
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
  return limit.rlim_cur - std::min<std::size_t>(pinned, limit.rlim_cur);
}

Result<verbs::MemoryRegion> pin_sparingly(const verbs::ProtectionDomain& domain, Bytes bytes,
                                          verbs::Access access) {
  constexpr std::size_t kept_for_rings = 512 << 10;
  auto pinned = verbs::MemoryRegion::pin(domain, bytes.span(), access);
  if (!pinned && pinned.error() == std::errc::bad_address) {
    return Error(pinned.error().errc(),
                 pinned.error().message() +
                     "; a mapping that is read-only or of a file on disk needs Buffer::wrap_read_only");
  }
  if (!pinned || lockable_bytes() >= kept_for_rings) return pinned;
  return Error(
      Errc::out_of_memory,
      fmt::format("pinning {} bytes would leave no lockable memory for new connections; raise the limit "
                  "with ulimit -l or LimitMEMLOCK",
                  bytes.size()));
}

}  // namespace hawser::link::rdma
