#include "verbs/fork.hpp"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <span>
#include <string_view>

#include "os/fork.hpp"

namespace hawser::verbs::detail {
namespace {

std::atomic<bool> device_opened{false};

void unmap_if_device(std::string_view line) {
  if (line.find(" /dev/infiniband/uverbs") == std::string_view::npos) return;
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  const char* dash = std::from_chars(line.begin(), line.end(), start, 16).ptr;
  std::from_chars(dash + 1, line.end(), end, 16);
  munmap(reinterpret_cast<void*>(start), end - start);
}

// Providers map queues and doorbells from the device file and do not say where. In a child each mapping
// would hold that file open, so a dead parent's queue pairs would go on answering its peers.
void unmap_devices() {
  if (!device_opened.exchange(false, std::memory_order_relaxed)) return;
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0) return;
  std::array<char, 4096> chunk;
  std::array<char, 160> line;
  std::size_t length = 0;
  for (ssize_t count = 0; (count = read(maps, chunk.data(), chunk.size())) > 0;) {
    for (const char letter : std::span(chunk.data(), count)) {
      if (letter == '\n') {
        unmap_if_device({line.data(), length});
        length = 0;
      } else if (length < line.size()) {
        line[length++] = letter;
      }
    }
  }
  close(maps);
}

[[maybe_unused]] const int handler_installed = pthread_atfork(nullptr, nullptr, unmap_devices);

}  // namespace

void prepare_for_forks() {
  const auto no_fork = os::delay_fork();
  if (device_opened.exchange(true, std::memory_order_relaxed)) return;
  // Before Linux 5.12, copy-on-write would take pinned pages away from the parent.
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
}

}  // namespace hawser::verbs::detail
