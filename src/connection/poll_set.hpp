#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include <hawser/poller.hpp>

#include "connection/waitable.hpp"

namespace hawser::core {

/// What a `Poller` owns. A direction is either hot, and polled by every `wait`, or cold: armed, and left
/// alone until its bell rings or its descriptor turns readable. One that stays idle cools.
class PollSet : public std::enable_shared_from_this<PollSet> {
 public:
  static Result<std::shared_ptr<PollSet>> create(std::chrono::nanoseconds spin);
  PollSet(os::Descriptor epoll, os::Descriptor event, std::chrono::nanoseconds spin);

  bool inherited() const { return birth_.inherited(); }
  Result<void> add(Waitable& waitable, Event event);
  void remove(const Waitable& waitable);
  void clear();

  Result<std::span<Event>> wait(std::span<Event> events, Deadline deadline);
  void wake();
  int expose();

 private:
  using Clock = Deadline::Clock;
  struct Entry;

  std::unique_lock<std::mutex> cut_in();
  void detach(Entry& entry);
  void note_rung(Entry& entry);
  void set_event();
  void clear_event();

  std::size_t look(std::span<Event> events, Clock::time_point now, bool thorough);
  std::size_t poll_hot(std::span<Event> events, Clock::time_point now, bool cool_all);
  void heat_rung(Clock::time_point now);
  void heat_readable(Clock::time_point now);
  void heat(Entry& entry, Clock::time_point now);
  bool try_to_cool(Entry& entry);

  os::Birth birth_;
  os::Descriptor epoll_;
  os::Descriptor event_;
  std::chrono::nanoseconds spin_;
  Waiter waiter_;
  std::atomic<bool> woken_{false};
  std::atomic<unsigned> cutting_in_{0};

  std::mutex mutex_;  // Held while a direction is touched, so that `remove` can promise that none is.
  std::unordered_map<const Waitable*, std::shared_ptr<Entry>> entries_;
  std::unordered_multimap<int, Entry*> by_source_;
  // Each entry has one node, which moves between these two without allocating.
  std::list<Entry*> hot_;  // The next to be polled comes first.
  std::list<Entry*> cold_;
  Clock::time_point sources_checked_;

  std::mutex rung_mutex_;  // Taken under the locks of bells and links, so nothing is taken under it.
  std::vector<Entry*> rung_;
  std::atomic<bool> any_rung_{false};
  bool listening_ = false;  // Someone is, or may be, asleep on the event.
  bool event_set_ = false;
  std::atomic<bool> exposed_{false};
};

}  // namespace hawser::core
