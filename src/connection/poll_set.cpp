#include "connection/poll_set.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "os/interrupt.hpp"
#include "os/readiness.hpp"
#include "os/try.hpp"

namespace hawser::core {

using namespace std::chrono_literals;

struct PollSet::Entry final : Bell::Observer {
  Entry(std::shared_ptr<PollSet> owner, Waitable& watched)
      : set(std::move(owner)),
        waitable(watched),
        source(watched.source()),
        cheap(watched.cheap_to_poll()),
        footprint(watched.footprint()) {}

  void rang() override { set->note_rung(*this); }
  void leave() override { set->remove(waitable); }

  std::shared_ptr<PollSet> set;
  Waitable& waitable;
  int source;
  bool cheap;
  Waitable::Footprint footprint;
  bool hot = false;
  bool stirred = false;  // Its source may be readable, and it has not been polled since.
  std::list<Entry*>::iterator node;
  std::optional<std::size_t> rung;  // Its place in `rung_`.
  Event event;
  Clock::time_point last_ready;
};

Result<std::shared_ptr<PollSet>> PollSet::create(std::chrono::nanoseconds spin) {
  HAWSER_LET(epoll, os::open_epoll());
  HAWSER_LET(event, os::open_event());
  HAWSER_TRY(os::watch_readable(epoll, event.get()));
  return std::make_shared<PollSet>(std::move(epoll), std::move(event), spin);
}

PollSet::PollSet(os::Descriptor epoll, os::Descriptor event, std::chrono::nanoseconds spin)
    : epoll_(std::move(epoll)), event_(std::move(event)), spin_(spin), waiter_(spin) {}

// A thread that waits in a tight loop would otherwise win the lock every time.
std::unique_lock<std::mutex> PollSet::cut_in() {
  cutting_in_.fetch_add(1, std::memory_order_relaxed);
  std::unique_lock lock(mutex_);
  cutting_in_.fetch_sub(1, std::memory_order_relaxed);
  return lock;
}

Result<void> PollSet::add(Waitable& waitable, Event event) {
  const auto lock = cut_in();
  if (const auto known = entries_.find(&waitable); known != entries_.end()) {
    known->second->event = event;
    return {};
  }
  if (waitable.bell.current_observer()) {
    return Error(Errc::invalid_argument, "another Poller watches this already; remove it there first");
  }
  const auto entry = std::make_shared<Entry>(shared_from_this(), waitable);
  entry->event = event;
  if (entry->source >= 0) {
    if (!by_source_.contains(entry->source)) HAWSER_TRY(os::watch_readable(epoll_, entry->source));
    by_source_.emplace(entry->source, entry.get());
  }
  entries_.emplace(&waitable, entry);
  entry->node = cold_.insert(cold_.end(), entry.get());
  waitable.bell.set_observer(entry);
  note_rung(*entry);
  return {};
}

void PollSet::remove(const Waitable& waitable) {
  const auto lock = cut_in();
  if (const auto node = entries_.extract(&waitable)) detach(*node.mapped());
}

void PollSet::clear() {
  const auto lock = cut_in();
  for (const auto& [waitable, entry] : entries_) detach(*entry);
  entries_.clear();
}

void PollSet::detach(Entry& entry) {
  if (entry.source >= 0) {
    auto place = by_source_.equal_range(entry.source).first;
    while (place->second != &entry) ++place;
    by_source_.erase(place);
    if (!by_source_.contains(entry.source)) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, entry.source, nullptr);
  }
  (entry.hot ? hot_ : cold_).erase(entry.node);
  // The last touch: once the bell has no observer, its owner is free to destroy it.
  entry.waitable.bell.set_observer(nullptr);
  const std::lock_guard lock(rung_mutex_);
  if (!entry.rung) return;
  rung_.back()->rung = entry.rung;
  rung_[*entry.rung] = rung_.back();
  rung_.pop_back();
}

void PollSet::note_rung(Entry& entry) {
  const std::lock_guard lock(rung_mutex_);
  if (!entry.rung) {
    entry.rung = rung_.size();
    rung_.push_back(&entry);
  }
  any_rung_.store(true, std::memory_order_relaxed);
  if (listening_) set_event();
}

void PollSet::wake() {
  const std::lock_guard lock(rung_mutex_);
  woken_.store(true, std::memory_order_release);
  if (listening_) set_event();
}

int PollSet::expose() {
  const std::lock_guard lock(rung_mutex_);
  if (!exposed_.exchange(true, std::memory_order_relaxed)) set_event();
  listening_ = true;
  return epoll_.get();
}

void PollSet::set_event() {
  if (!std::exchange(event_set_, true)) eventfd_write(event_.get(), 1);
}

// From here on whatever rings or wakes sets the event; what did so before is found by the next look.
void PollSet::clear_event() {
  const std::lock_guard lock(rung_mutex_);
  listening_ = true;
  eventfd_t count = 0;
  if (std::exchange(event_set_, false)) eventfd_read(event_.get(), &count);
}

Result<std::span<Event>> PollSet::wait(std::span<Event> events, Deadline deadline) {
  const bool exposed = exposed_.load(std::memory_order_relaxed);
  const Clock::time_point expiry = deadline.expiry();
  const auto conclude = [&](Result<std::span<Event>> outcome, bool listened) {
    waiter_.finish();
    if (exposed || listened) {
      const std::lock_guard lock(rung_mutex_);
      listening_ = exposed_.load(std::memory_order_relaxed);
      if (exposed && !outcome.is(Errc::would_block)) set_event();
    }
    return outcome;
  };
  for (bool thorough = false, listened = false;;) {
    if (thorough) clear_event();
    listened |= thorough;
    const Clock::time_point now = Clock::now();
    std::size_t count = look(events, now, thorough);
    // Before it answers that nothing is ready, it must have asked the kernel.
    if (count == 0 && (!deadline.waits() || now >= expiry) && sources_checked_ != now) {
      sources_checked_ = {};
      count = look(events, now, thorough);
    }
    const bool woken =
        woken_.load(std::memory_order_relaxed) && woken_.exchange(false, std::memory_order_acquire);
    if (count > 0 || woken) return conclude(events.first(count), listened);

    if (!deadline.waits()) {
      if (thorough || !exposed) return conclude(Error::would_block(), listened);
      thorough = true;
    } else if (os::take_interrupt()) {
      return conclude(Error::interrupted(), listened);
    } else if (now >= expiry) {
      return conclude(Error::timed_out(), listened);
    } else if (thorough) {
      os::await_readable(epoll_.get(), -1, expiry);
      sources_checked_ = {};
      thorough = false;
    } else {
      thorough = !waiter_.spin(expiry);
    }
  }
}

/// A thorough look that finds nothing leaves every direction cold.
std::size_t PollSet::look(std::span<Event> events, Clock::time_point now, bool thorough) {
  while (cutting_in_.load(std::memory_order_relaxed) > 0) std::this_thread::yield();
  const std::lock_guard lock(mutex_);
  heat_rung(now);
  // The system call costs more than a message in shared memory, so it is rationed while any are hot.
  if (hot_.empty() || now - sources_checked_ >= 10us) heat_readable(now);
  return poll_hot(events, now, thorough);
}

std::size_t PollSet::poll_hot(std::span<Event> events, Clock::time_point now, bool cool_all) {
  // Heating costs a few system calls, as much as some thousand polls of memory.
  const auto patience = std::max<Clock::duration>(spin_, hot_.size() * 20us);
  const bool alone = hot_.size() == 1;
  std::size_t count = 0;
  // Thousands of connections do not fit the cache, so each is fetched while earlier ones are polled.
  constexpr std::size_t lead = 4;
  auto ahead = hot_.size() > lead ? std::next(hot_.begin(), lead) : hot_.end();
  for (std::size_t left = hot_.size(); left > 0 && count < events.size(); --left) {
    if (ahead != hot_.end()) {
      for (const void* address : (*ahead++)->footprint) __builtin_prefetch(address);
    }
    Entry& entry = *hot_.front();
    const bool keep = (entry.cheap || alone) && now - entry.last_ready < patience;
    // One call to epoll speaks for all that would each need a system call to find nothing.
    const bool ask = std::exchange(entry.stirred, false) || entry.cheap || alone;
    bool ready = ask ? entry.waitable.ready() : entry.waitable.ready_in_hand();
    if (!ready && ((cool_all && count == 0) || !keep)) {
      ready = !try_to_cool(entry);
      entry.hot = ready;
    }
    if (ready) {
      entry.last_ready = now;
      events[count++] = entry.event;
    }
    std::list<Entry*>& list = entry.hot ? hot_ : cold_;
    list.splice(list.end(), hot_, entry.node);
  }
  return count;
}

bool PollSet::try_to_cool(Entry& entry) {
  entry.waitable.bell.arm(Bell::observer);
  entry.waitable.arm_source();
  return !entry.waitable.ready_in_hand();
}

void PollSet::heat_rung(Clock::time_point now) {
  if (!any_rung_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(rung_mutex_);
  any_rung_.store(false, std::memory_order_relaxed);
  for (Entry* entry : rung_) {
    entry->rung.reset();
    heat(*entry, now);
  }
  rung_.clear();
}

void PollSet::heat_readable(Clock::time_point now) {
  sources_checked_ = now;
  if (by_source_.empty()) return;
  std::array<epoll_event, 256> readable;
  const int count = epoll_wait(epoll_.get(), readable.data(), readable.size(), 0);
  for (int index = 0; index < count; ++index) {
    const auto [first, last] = by_source_.equal_range(readable[index].data.fd);
    for (auto place = first; place != last; ++place) {
      place->second->stirred = true;
      heat(*place->second, now);
    }
  }
}

void PollSet::heat(Entry& entry, Clock::time_point now) {
  if (std::exchange(entry.hot, true)) return;
  entry.waitable.bell.disarm(Bell::observer);
  entry.stirred = true;
  entry.last_ready = now;
  hot_.splice(hot_.end(), cold_, entry.node);
}

}  // namespace hawser::core
