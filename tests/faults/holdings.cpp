#include "faults/holdings.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <infiniband/verbs.h>
#include <malloc.h>

#include <atomic>
#include <fstream>

// Counted here, since `rdma resource show` misses a queue pair that took its number from one that was just
// being destroyed.
static std::atomic<std::size_t> live_queue_pairs;

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  static const auto real = reinterpret_cast<decltype(&ibv_create_qp)>(dlsym(RTLD_NEXT, "ibv_create_qp"));
  ibv_qp* made = real(pd, qp_init_attr);
  if (made != nullptr) ++live_queue_pairs;
  return made;
}

int ibv_destroy_qp(ibv_qp* qp) {
  static const auto real = reinterpret_cast<decltype(&ibv_destroy_qp)>(dlsym(RTLD_NEXT, "ibv_destroy_qp"));
  const int failure = real(qp);
  if (failure == 0) --live_queue_pairs;
  return failure;
}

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
  return {open_descriptors(), count_mappings(), pinned_bytes(), live_queue_pairs, heap_in_use()};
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
