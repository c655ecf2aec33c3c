#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <shared_mutex>
#include <span>

namespace hawser::os {

/// Rises in the child at every fork.
extern std::atomic<unsigned> fork_generation;

/// Tells an object whether it was made by an ancestor of this process. Such an object must release nothing:
/// its descriptors are closed, most of its mappings are absent and its locks may be held by threads that are
/// gone.
class Birth {
 public:
  bool inherited() const noexcept { return generation_ != fork_generation.load(std::memory_order_relaxed); }

 private:
  unsigned generation_ = fork_generation.load(std::memory_order_relaxed);
};

/// Holds up fork() in other threads. Take it before a call that opens a descriptor and keep it until
/// `close_in_children` knows that descriptor. It does not nest.
[[nodiscard]] std::shared_lock<std::shared_mutex> delay_fork();

/// A child that kept our descriptors would hide this process's close or death from its peers, so it closes
/// them as it starts. `Descriptor` does this for its own; call these for one that a library owns, and call
/// `forget_in_children` before that library closes it. Both need `delay_fork`.
void close_in_children(int descriptor);
void forget_in_children(int descriptor);

/// A child makes this shared mapping read-only as it starts. Needs `delay_fork`.
void protect_in_children(std::span<std::byte> mapping);
/// Undoes that, also in a child. False if the mapping did not reach this process. Needs `delay_fork`.
[[nodiscard]] bool forget_in_children(std::span<std::byte> mapping);
/// How often this process has forked.
std::uint64_t forks_so_far();

/// One `T` for each process, made on first use and never destroyed. A child gets a new one.
template <class T>
T& per_process() {
  struct Holder {
    Birth birth;
    Holder* ancestor = nullptr;  // Keeps it reachable for leak checkers.
    T value;
  };
  static std::atomic<Holder*> current;
  for (Holder* known = current.load(std::memory_order_acquire);;) {
    if (known != nullptr && !known->birth.inherited()) return known->value;
    auto* fresh = new Holder{};
    fresh->ancestor = known;
    if (current.compare_exchange_strong(known, fresh, std::memory_order_acq_rel)) return fresh->value;
    delete fresh;
  }
}

}  // namespace hawser::os
