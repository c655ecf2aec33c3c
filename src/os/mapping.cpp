#include "os/mapping.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "os/try.hpp"

namespace hawser::os {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

Result<void> check_address_space(std::size_t size) {
  constexpr std::size_t kept_for_the_heap = 4 << 20;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const std::size_t taken = pages * page_size() + kept_for_the_heap;
  if (taken <= limit.rlim_cur && size <= limit.rlim_cur - taken) return {};
  return Error(
      Errc::out_of_memory,
      fmt::format("too little address space is left for {} bytes; raise the limit with ulimit -v", size));
}

Mapping::~Mapping() {
  if (!bytes_.empty() && !birth_.inherited()) munmap(data(), size());
}

Result<Mapping> Mapping::anonymous(std::size_t size) {
  return map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

Result<Mapping> Mapping::shared(int file, std::size_t size) { return map(size, MAP_SHARED, file); }

Result<Mapping> Mapping::map(std::size_t size, int flags, int file) {
  HAWSER_TRY(check_address_space(size));
  const auto no_fork = delay_fork();
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
  if (start == MAP_FAILED) {
    const int number = errno;
    const std::string action = fmt::format("cannot map {} bytes", size);
    if (number != EAGAIN) return Error::from_errno(action, number);
    return Error(Errc::out_of_memory,
                 action + ": this process locks all of its memory; raise the limit with ulimit -l");
  }
  // Also keeps copy-on-write from moving pages that a device has pinned.
  madvise(start, size, MADV_DONTFORK);
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(start), size};
  return mapping;
}

}  // namespace hawser::os
