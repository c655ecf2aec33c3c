#pragma once

#include <cassert>
#include <memory>

#include <hawser/deadline.hpp>
#include <hawser/result.hpp>
#include <hawser/verbs/handle.hpp>

#include "os/fork.hpp"
#include "os/standard_descriptors.hpp"

namespace hawser::verbs::detail {

/// What a handle shares. A derived state has its parents as members, so they outlive the native object,
/// which `destroy` releases first.
struct State {
  os::Birth birth;
};

struct Ownership {
  /// Makes the handle that owns `native`. Failures to destroy are ignored: they mean that the device is gone.
  template <class Owner, class Native, class Derived, class Destroy>
  static Owner make(Native* native, Derived* state, Destroy destroy) {
    Owner owner;
    owner.native_ = native;
    owner.owner_ = std::shared_ptr<State>(state, [native, destroy](State* last) {
      if (!last->birth.inherited()) {
        // The libraries take process-wide locks, which a child must not find held.
        const auto no_fork = os::delay_fork();
        destroy(native);
      }
      delete static_cast<Derived*>(last);
    });
    return owner;
  }

  template <class Derived, class Native>
  static Derived& state(const Handle<Native>& handle) noexcept {
    assert(handle);
    return *static_cast<Derived*>(static_cast<State*>(handle.owner_.get()));
  }
};

Error unusable();

/// Refuses a handle that is empty or that an ancestor of this process made.
template <class Native>
Result<void> usable(const Handle<Native>& handle) {
  if (handle && !Ownership::state<State>(handle).birth.inherited()) [[likely]]
    return {};
  return unusable();
}

/// For a descriptor that a library has just opened, under `os::delay_fork`: makes it non-blocking and keeps
/// it from children.
void adopt_descriptor(int descriptor);

/// Ends when `descriptor` is readable, or with `would_block`, `timed_out` or `interrupted`. `deadline` must
/// be a fixed point.
Result<void> wait_readable(int descriptor, Deadline deadline);

/// Repeats `attempt`, which reads `descriptor` and leaves errno, until it returns 0.
template <class Attempt>
Result<void> read_event(int descriptor, Deadline deadline, Attempt attempt) {
  for (const Deadline end = Deadline::after(deadline); attempt() != 0;) {
    if (errno != EAGAIN && errno != EINTR) return Error::from_errno("cannot read an RDMA event");
    if (auto waited = wait_readable(descriptor, end); !waited) return waited;
  }
  return {};
}

/// `Error::from_errno`, with a remedy where the limit on locked memory or on descriptors is the likely cause.
Error allocation_failure(std::string_view action, int number);

}  // namespace hawser::verbs::detail
