#pragma once

// What `Traffic` does for each message of a conversation, which the ends of the lanes inline.

#include "link/rdma/traffic.hpp"
#include "verbs/data_path.hpp"

namespace hawser::link::rdma {

/// In a unit of this size GCC no longer inlines the destructor of `std::lock_guard`.
struct Unlocker {
  [[gnu::always_inline]] ~Unlocker() { mutex.unlock(); }
  os::Mutex& mutex;
};

[[gnu::always_inline]] inline void Traffic::push_or_merge(std::uint64_t position, std::size_t size) {
  mutex_.lock();
  if (!transmitter_.goes_alone(position)) [[unlikely]]
    return pump_or_merge({mutex_, std::adopt_lock});
  const Unlocker unlocker{mutex_};
  transmitter_.send_alone(size, [this](const Error& error) { fail_locked(error); });
}

[[gnu::always_inline]] inline int Traffic::fetch() {
  return verbs::detail::poll_native(completions_, batch_);
}

[[gnu::always_inline]] inline void Traffic::push_merged() {
  if (merged_.load(std::memory_order_relaxed) != 0) [[unlikely]]
    push();
}

[[gnu::always_inline]] inline void Traffic::extend(LaneState& state, std::uint64_t arrived, Caller caller) {
  if (arrived <= state.arrived.load(std::memory_order_relaxed)) [[unlikely]]
    return;
  if (arrived - state.reported.load(std::memory_order_relaxed) > state.in.geometry.capacity)
    return fail_by_peer("the peer wrote more than the RDMA ring holds");
  state.arrived.store(arrived, std::memory_order_release);
  if (caller == Caller::anyone) host_->notify(state.lane == Lane::data ? Party::receiver : Party::control);
}

[[gnu::always_inline]] inline void Traffic::take_records(LaneState& state, std::uint32_t length,
                                                         Caller caller) {
  transmitter_.note_answer();
  state.announced += length;
  extend(state, state.announced, caller);
}

/// True if it was plain, and so allows nothing more to be posted.
[[gnu::always_inline]] inline bool Traffic::take_notice(const verbs::Completion& completion, Caller caller) {
  ++signs_of_life_;
  receives_.use_one();
  const std::uint32_t word = completion.immediate().value_or(0);
  if (!Notice::is_plain(word) || failure_) [[unlikely]]
    return take_any_notice(completion), false;
  take_records(lane(Lane::data), Notice::decode(word).length, caller);
  return true;
}

// In a conversation there is one completion, of a plain notice, and nothing follows from it.
[[gnu::always_inline]] inline void Traffic::look_as_receiver() {
  if (polling_.try_lock()) [[likely]] {
    const Unlocker polling{polling_};
    const int fetched = fetch();
    if (fetched == 1 && batch_[0].id() == ReceiveQueue::request_id && batch_[0].ok()) [[likely]] {
      mutex_.lock();
      const Unlocker unlocker{mutex_};
      if (!take_notice(batch_[0], Caller::receiver) || receives_.runs_low() || lanes_[0].has_deposit() ||
          lanes_[1].has_deposit()) [[unlikely]]
        follow_up();
    } else if (fetched != 0) {
      drain(fetched);
    }
  }
  push_merged();
}

}  // namespace hawser::link::rdma
