#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "link/rdma/lane.hpp"
#include "link/rdma/receive_queue.hpp"
#include "link/rdma/transmitter.hpp"
#include "os/mutex.hpp"

namespace hawser::link::rdma {

/// Drives one queue pair for any number of threads: takes in completions, and posts what they allow.
///
/// The completion queue is always armed, or its event waits in the channel. So whatever is left waiting for
/// a completion makes the link's descriptor readable, and the service thread comes for it.
class Traffic {
 public:
  /// `on_failure` runs after the first failure.
  Traffic(const End& end, service::Task& on_failure);
  void start(Host& host) { host_ = &host; }
  LaneState& lane(Lane which) { return lanes_[static_cast<std::size_t>(which)]; }

  /// Sends what is committed and the credit that is due.
  void push();
  /// The same, unless the device is busy and the records are small: they then go with the next completion,
  /// or on a short timer. The newest data record begins at `position`, and has `size` bytes.
  inline void push_or_merge(std::uint64_t position, std::size_t size);
  /// Takes in completions, unless another thread is doing so, and sends what was being merged.
  void look();
  /// The same by `Party::receiver`, who need not be notified of what it finds itself.
  inline void look_as_receiver();
  /// As `look` without fail, after taking the channel's event.
  void arm();

  bool delivered(Lane lane);
  /// Asks for a sign of life, and gives the count of those so far.
  std::uint64_t probe();
  std::uint64_t signs_of_life();
  std::uint64_t work_requests() const { return transmitter_.work_requests(); }

  /// Runs `use` under the lock. What it adds is posted by the next `push` at the latest.
  auto with_one_sided(auto use) {
    const std::lock_guard lock(mutex_);
    transmitter_.require_pump();
    return use(transmitter_.one_sided());
  }
  /// Posts what is held, takes in completions, and gives the count.
  std::uint64_t finished_operations();

  /// Ends all posting. The first failure is kept.
  [[gnu::cold]] void fail(const Error& error);
  std::optional<Error> failure();
  /// Once the queue pair has stopped: makes every record that reached our memory visible.
  void salvage();

 private:
  enum class Patience : bool { skip_if_taken, wait };
  enum class Caller : bool { anyone, receiver };

  void pump_or_merge(std::unique_lock<os::Mutex> lock);
  void sweep();
  void poll(Patience patience);
  inline void push_merged();
  inline int fetch();
  void drain(int fetched);
  void take_in(std::span<const verbs::Completion> completions);
  void take_send(const verbs::Completion& completion);
  inline bool take_notice(const verbs::Completion& completion, Caller caller);
  void take_any_notice(const verbs::Completion& completion);
  inline void take_records(LaneState& state, std::uint32_t length, Caller caller);
  void follow_up();
  void look_for_deposits();
  inline void extend(LaneState& state, std::uint64_t arrived, Caller caller = Caller::anyone);
  void pump();
  [[gnu::cold]] void fail_locked(const Error& error);
  [[gnu::cold]] void fail_by_peer(const char* offence);

  const End& end_;
  service::Task& on_failure_;
  Host* host_ = nullptr;
  std::array<LaneState, 2> lanes_;

  // Keeps completions in order. It is apart from `mutex_`, and taken first, so that a receiver that polls
  // in vain never holds up a sender.
  alignas(64) os::Mutex polling_;
  ibv_cq* const completions_;
  std::array<verbs::Completion, 16> batch_;  // Under `polling_`.
  std::atomic<unsigned> merged_{0};          // Records that wait for a completion. Written under `mutex_`.

  alignas(64) os::Mutex mutex_;
  Transmitter transmitter_;
  ReceiveQueue receives_;
  std::uint64_t signs_of_life_ = 0;
  std::optional<Error> failure_;
  std::chrono::microseconds sweep_delay_{0};  // Zero while `sweeper_` is not due.
  service::Task sweeper_{[this] { sweep(); }};
};

}  // namespace hawser::link::rdma
