#include "os/mapping.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

namespace hawser::os {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

Mapping::~Mapping() {
  if (!bytes_.empty() && !birth_.inherited()) munmap(data(), size());
}

Result<Mapping> Mapping::anonymous(std::size_t size) {
  return map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

Result<Mapping> Mapping::shared(int file, std::size_t size) { return map(size, MAP_SHARED, file); }

Result<Mapping> Mapping::map(std::size_t size, int flags, int file) {
  const auto no_fork = delay_fork();
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
  if (start == MAP_FAILED) {
    const int number = errno;
    return Error::from_errno(fmt::format("cannot map {} bytes", size), number);
  }
  // Also keeps copy-on-write from moving pages that a device has pinned.
  madvise(start, size, MADV_DONTFORK);
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(start), size};
  return mapping;
}

}  // namespace hawser::os
