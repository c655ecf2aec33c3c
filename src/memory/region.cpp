#include "memory/region.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <atomic>

#include "os/log.hpp"
#include "os/memory_file.hpp"
#include "os/try.hpp"

namespace hawser::memory {
namespace {

std::atomic<std::uint64_t> regions_made{0};

struct OpenFiles : std::atomic<std::size_t> {};

// Each file costs a descriptor, and a program with many small Buffers must keep most of its own.
bool may_open_another_file() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return os::per_process<OpenFiles>().load() < descriptors.rlim_cur / 4;
}

// The pages of a file are not accounted until they are touched, and then it is too late for an error.
Result<void> check_size(std::size_t size) {
  struct sysinfo machine {};
  sysinfo(&machine);
  const std::uint64_t total = (machine.totalram + machine.totalswap) * machine.mem_unit;
  if (size <= total) return {};
  return Error(Errc::out_of_memory,
               fmt::format("cannot allocate {} bytes on a machine with {}", size, total));
}

struct Backing {
  os::Descriptor file;
  os::Mapping mapping;
};

Result<Backing> map_new_file(std::size_t size, bool huge, os::InChild in_child) {
  HAWSER_LET(file, os::create_memory_file("hawser-buffer", size, huge));
  HAWSER_LET(mapping, os::Mapping::shared(file.get(), os::sealed_size(file), in_child));
  return Backing{std::move(file), std::move(mapping)};
}

}  // namespace

Result<std::shared_ptr<Region>> Region::allocate(std::size_t size, Pages pages, os::InChild in_child) {
  HAWSER_TRY(check_size(size));
  Result<Backing> backing = Error::would_block();
  if (pages == Pages::huge) backing = map_new_file(size, true, in_child);
  const bool huge = backing.has_value();
  if (pages == Pages::huge && !huge) {
    os::log(fmt::format("no huge pages for a Buffer of {} bytes; raise vm.nr_hugepages", size));
  }
  if (!backing && may_open_another_file()) backing = map_new_file(size, false, in_child);
  if (!backing) {
    // It cannot be shown to a peer in shared memory, but serves in every other way.
    HAWSER_LET(mapping, os::Mapping::anonymous(size, in_child));
    backing = Backing{{}, std::move(mapping)};
  }
  if (!huge) madvise(backing->mapping.data(), size, pages == Pages::huge ? MADV_HUGEPAGE : MADV_NORMAL);
  auto region = std::make_shared<Region>(Bytes(backing->mapping.data(), size), true, nullptr);
  region->huge_pages_ = huge;
  region->file_ = std::move(backing->file);
  region->mapping_ = std::move(backing->mapping);
  if (in_child == os::InChild::readable) region->forks_at_first_ = os::forks_so_far();
  if (region->file_) ++os::per_process<OpenFiles>();
  return region;
}

Region::Region(Bytes bytes, bool writable, std::shared_ptr<const void> owner)
    : id_(++regions_made), bytes_(bytes), writable_(writable), owner_(std::move(owner)) {}

Region::~Region() {
  if (inherited()) return;
  for (const auto& follower : followers_) {
    if (const auto alive = follower.lock()) alive->forget(id_);
  }
  if (!file_) return;
  // Frees the pages now, though a stopped peer may still have them mapped. A child may still read them.
  if (!forks_at_first_ || forks_at_first_ == os::forks_so_far())
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              static_cast<off_t>(mapping_.size()));
  --os::per_process<OpenFiles>();
}

void Region::follow(std::weak_ptr<Follower> follower) {
  const std::lock_guard lock(mutex_);
  if (followers_.size() == followers_.capacity()) {
    std::erase_if(followers_, [](const auto& known) { return known.expired(); });
    followers_.reserve(2 * followers_.size());
  }
  followers_.push_back(std::move(follower));
}

}  // namespace hawser::memory
