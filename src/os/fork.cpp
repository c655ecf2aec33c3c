#include "os/fork.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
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
  std::map<std::byte*, std::size_t> mappings;
  std::atomic<std::uint64_t> forks{0};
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
  // Where libibverbs keeps pinned pages from children, the mapping is absent and this fails.
  std::erase_if(known.mappings,
                [](const auto& each) { return mprotect(each.first, each.second, PROT_READ) != 0; });
  fork_generation.fetch_add(1, std::memory_order_relaxed);
  // The lock remembers its holder's thread id, which the child does not have, so it cannot be unlocked.
  current_registry() = new Registry{.mappings = std::move(known.mappings), .of_parent = &known};
}

void prepare_fork() {
  registry().forking.lock();
  ++registry().forks;
}

// At load time, so that no object can be made before the handlers exist.
[[maybe_unused]] const int handlers_installed = pthread_atfork(
    prepare_fork, [] { registry().forking.unlock(); }, start_child);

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

void protect_in_children(std::span<std::byte> mapping) {
  const std::lock_guard lock(registry().editing);
  registry().mappings.emplace(mapping.data(), mapping.size());
}

bool forget_in_children(std::span<std::byte> mapping) {
  const std::lock_guard lock(registry().editing);
  return registry().mappings.erase(mapping.data()) > 0;
}

std::uint64_t forks_so_far() { return registry().forks; }

}  // namespace hawser::os
