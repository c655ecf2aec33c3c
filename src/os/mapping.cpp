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
  if (bytes_.empty()) return;
  if (in_child_ == InChild::readable) {
    const auto no_fork = delay_fork();
    if (forget_in_children(bytes_)) munmap(data(), size());
  } else if (!birth_.inherited()) {
    munmap(data(), size());
  }
}

// A private one that a child keeps would be copied on write, which moves pages that a device has pinned.
Result<Mapping> Mapping::anonymous(std::size_t size, InChild in_child) {
  const int sharing = in_child == InChild::readable ? MAP_SHARED : MAP_PRIVATE;
  return map(size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, in_child);
}

Result<Mapping> Mapping::shared(int file, std::size_t size, InChild in_child) {
  return map(size, PROT_READ | PROT_WRITE, MAP_SHARED, file, in_child);
}

Result<Mapping> Mapping::shared_read_only(int file, std::size_t size) {
  return map(size, PROT_READ, MAP_SHARED, file, InChild::absent);
}

bool Mapping::allow_writing() const { return mprotect(data(), size(), PROT_READ | PROT_WRITE) == 0; }

Result<Mapping> Mapping::map(std::size_t size, int protection, int flags, int file, InChild in_child) {
  HAWSER_TRY(check_address_space(size));
  const auto no_fork = delay_fork();
  void* start = mmap(nullptr, size, protection, flags, file, 0);
  if (start == MAP_FAILED) {
    const int number = errno;
    const std::string action = fmt::format("cannot map {} bytes", size);
    if (number != EAGAIN) return Error::from_errno(action, number);
    return Error(Errc::out_of_memory,
                 action + ": this process locks all of its memory; raise the limit with ulimit -l");
  }
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(start), size};
  mapping.in_child_ = in_child;
  if (in_child == InChild::readable) {
    protect_in_children(mapping.bytes_);
  } else {
    madvise(start, size, MADV_DONTFORK);
  }
  return mapping;
}

}  // namespace hawser::os
