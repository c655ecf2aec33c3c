#include "connection/bell.hpp"

#include <sys/eventfd.h>

#include "os/readiness.hpp"
#include "os/try.hpp"

namespace hawser::core {

// This and `arm` both modify `armed_`. Whichever comes second sees all that the other did before: either
// the bell is rung, or the waiter's second look finds what was published.
void Bell::ring(unsigned audience) {
  const unsigned waiting = armed_.fetch_and(~audience, std::memory_order_acq_rel) & audience;
  if (waiting == 0) return;
  const std::lock_guard lock(mutex_);
  if ((waiting & (sleeper | event_loop)) != 0) set_event();
  if ((waiting & napper) != 0 && rouse_) rouse_();
  if ((waiting & observer) != 0 && observer_) observer_->rang();
}

void Bell::arm(Audience audience) {
  if (audience == observer || audience == napper) {
    armed_.fetch_or(audience, std::memory_order_acq_rel);
    return;
  }
  const std::lock_guard lock(mutex_);
  // Out of descriptors, `sleep` polls instead.
  if (!event_) static_cast<void>(open_event());
  if (std::exchange(event_set_, false)) {
    eventfd_t count = 0;
    eventfd_read(event_.get(), &count);
  }
  // The two share the event that was just cleared.
  armed_.fetch_or(audience | (exposed() ? event_loop : 0U), std::memory_order_acq_rel);
}

void Bell::sleep(int source, Deadline::Clock::time_point expiry) {
  if (!event_) expiry = std::min(expiry, Deadline::Clock::now() + std::chrono::milliseconds(2));
  os::await_readable(source, event_.get(), expiry);
}

Result<int> Bell::expose(int source) {
  const std::lock_guard lock(mutex_);
  if (!exposed()) {
    HAWSER_TRY(open_event());
    if (source >= 0) {
      HAWSER_LET(both, os::open_epoll());
      HAWSER_TRY(os::watch_readable(both, event_.get()));
      HAWSER_TRY(os::watch_readable(both, source));
      event_or_source_ = std::move(both);
    }
    set_event();
    exposed_.store(true, std::memory_order_relaxed);
  }
  return event_or_source_ ? event_or_source_.get() : event_.get();
}

void Bell::set_rouser(std::function<void()> rouse) {
  const std::lock_guard lock(mutex_);
  rouse_ = std::move(rouse);
}

void Bell::set_observer(std::shared_ptr<Observer> watching) {
  const std::lock_guard lock(mutex_);
  observer_.swap(watching);
}

std::shared_ptr<Bell::Observer> Bell::current_observer() {
  const std::lock_guard lock(mutex_);
  return observer_;
}

Result<void> Bell::open_event() {
  if (event_) return {};
  HAWSER_LET(event, os::open_event());
  event_ = std::move(event);
  return {};
}

void Bell::set_event() {
  if (event_ && !std::exchange(event_set_, true)) eventfd_write(event_.get(), 1);
}

}  // namespace hawser::core
