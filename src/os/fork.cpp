#include "os/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <new>
#include <vector>

namespace hawser::os {

std::atomic<unsigned> fork_generation{0};

namespace {

struct Registry {
  std::shared_mutex forking;
  std::mutex editing;
  std::vector<bool> owned;
  Registry* of_parent = nullptr;  ///< Kept only so that it is no leak.
};

Registry*& current_registry() {
  static auto* instance = new Registry;
  return instance;
}

Registry& registry() { return *current_registry(); }

void start_child() {
  Registry& known = registry();
  for (std::size_t descriptor = 0; descriptor < known.owned.size(); ++descriptor) {
    if (known.owned[descriptor]) ::close(static_cast<int>(descriptor));
  }
  fork_generation.fetch_add(1, std::memory_order_relaxed);
  // The lock remembers its holder's thread id, which the child does not have, so it cannot be unlocked.
  current_registry() = new Registry{.of_parent = &known};
}

// At load time, so that no object can be made before the handlers exist.
[[maybe_unused]] const int handlers_installed =
    pthread_atfork([] { registry().forking.lock(); }, [] { registry().forking.unlock(); }, start_child);

void mark(int descriptor, bool owned) {
  Registry& known = registry();
  const std::lock_guard lock(known.editing);
  const auto index = static_cast<std::size_t>(descriptor);
  if (index >= known.owned.size()) known.owned.resize(index + 1);
  known.owned[index] = owned;
}

}  // namespace

std::shared_lock<std::shared_mutex> delay_fork() { return std::shared_lock(registry().forking); }

void close_in_children(int descriptor) { mark(descriptor, true); }

void forget_in_children(int descriptor) { mark(descriptor, false); }

}  // namespace hawser::os
