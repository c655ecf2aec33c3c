#include "faults/holdings.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>

namespace hawser::test {
namespace {

std::size_t count_mappings() {
  std::ifstream maps("/proc/self/smaps");
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    const auto flagged = [&](const char* flag) { return line.find(flag) != std::string::npos; };
    if (line.starts_with("VmFlags:") && (flagged(" sh") || flagged(" dc"))) ++count;
  }
  return count;
}

// The kernel lists each under the thread that made it.
std::size_t count_queue_pairs() {
  if (target().transport != Transport::rdma) return 0;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> listing(popen("rdma resource show qp", "r"), pclose);
  std::size_t count = 0;
  for (std::array<char, 512> line{}; std::fgets(line.data(), line.size(), listing.get()) != nullptr;) {
    const char* owner = std::strstr(line.data(), " pid ");
    if (owner == nullptr) continue;
    if (access(fmt::format("/proc/self/task/{}", std::atoi(owner + 5)).c_str(), F_OK) == 0) ++count;
  }
  return count;
}

std::size_t heap_in_use() {
  if (sanitized) return 0;
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

std::string describe(const Holdings& held) {
  return fmt::format("{} descriptors, {} mappings, {} bytes pinned, {} queue pairs, {} bytes of heap",
                     held.descriptors, held.mappings, held.pinned, held.queue_pairs, held.heap);
}

}  // namespace

Holdings Holdings::now() {
  return {open_descriptors(), count_mappings(), pinned_bytes(), count_queue_pairs(), heap_in_use()};
}

void Holdings::expect_no_growth(Where where) const {
  constexpr std::size_t caches = 96 << 10;
  for (const Stopwatch watch;; settle()) {
    const Holdings later = now();
    const std::string change = "from " + describe(*this) + "\n  to " + describe(later);
    if (later.descriptors <= descriptors && later.mappings <= mappings && later.pinned <= pinned &&
        later.queue_pairs <= queue_pairs && later.heap <= heap + caches) {
      if (long_form()) std::puts(change.c_str());
      return;
    }
    if (watch.elapsed() > patience / 4) fail("a leak: " + change, where);
  }
}

}  // namespace hawser::test
