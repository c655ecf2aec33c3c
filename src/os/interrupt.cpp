#include "os/interrupt.hpp"

#include <sys/eventfd.h>

#include <hawser/interrupter.hpp>

#include "os/futex.hpp"
#include "os/readiness.hpp"
#include "os/try.hpp"

namespace hawser {
namespace os {
namespace {

// Apart from its owner, since a plain pointer is quicker to reach and can be read while the thread exits.
thread_local InterruptFlag* active_flag = nullptr;

struct FlagOwner {
  ~FlagOwner() { active_flag = nullptr; }
  std::shared_ptr<InterruptFlag> flag;
};

}  // namespace

InterruptFlag* InterruptFlag::of_this_thread() noexcept {
  return active_flag != nullptr && !active_flag->inherited() ? active_flag : nullptr;
}

// The bit comes first, and a sleeper looks at it after each waking, so no interrupt is lost.
void InterruptFlag::raise() noexcept {
  if (inherited()) return;
  const int saved_errno = errno;
  word.fetch_or(raised);
  futex_wake(word, Sharing::threads);
  eventfd_write(event(), 1);
  errno = saved_errno;
}

Uninterruptible::Uninterruptible() noexcept : hidden_(std::exchange(active_flag, nullptr)) {}

Uninterruptible::~Uninterruptible() { active_flag = hidden_; }

}  // namespace os

Result<Interrupter> Interrupter::for_this_thread() {
  thread_local os::FlagOwner owner;
  if (!owner.flag || owner.flag->inherited()) {
    HAWSER_LET(event, os::open_event());
    owner.flag = std::make_shared<os::InterruptFlag>(std::move(event));
    os::active_flag = owner.flag.get();
  }
  Interrupter made;
  made.flag_ = owner.flag;
  return made;
}

void Interrupter::interrupt() const noexcept {
  if (flag_) flag_->raise();
}

void Interrupter::clear() const noexcept { os::take_interrupt(flag_.get()); }

}  // namespace hawser
