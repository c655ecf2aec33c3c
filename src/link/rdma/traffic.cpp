#include "link/rdma/traffic.hpp"

#include <algorithm>

namespace hawser::link::rdma {
namespace {

constexpr std::size_t poll_batch = 16;
constexpr unsigned merged_between_polls = 32;
// A flood sends what it merges itself, so while one lasts the timer backs off.
constexpr std::chrono::microseconds first_sweep(100);
constexpr std::chrono::microseconds slowest_sweep(1600);

Error describe(const verbs::Completion& failed) {
  if (failed.flushed()) return {Errc::connection_reset, "the RDMA connection was ended"};
  return {Errc::connection_reset, failed.result().error().within("the RDMA connection failed").message()};
}

}  // namespace

Traffic::Traffic(const End& end, service::Task& on_failure)
    : end_(end),
      on_failure_(on_failure),
      lanes_{LaneState(end, Lane::data), LaneState(end, Lane::control)},
      transmitter_(end, lanes_[0], lanes_[1]),
      receives_(end) {}

void Traffic::push() {
  const std::lock_guard lock(mutex_);
  pump();
}

void Traffic::push_or_merge() {
  std::unique_lock lock(mutex_);
  const unsigned merged = merged_.load(std::memory_order_relaxed);
  if (transmitter_.busy()) {
    merged_.store(merged + 1, std::memory_order_relaxed);
    // The first to wait also polls, since the device may have been idle for long.
    if (merged % merged_between_polls != 0) return;
  } else {
    pump();
    if (!transmitter_.stalled()) return;
  }
  lock.unlock();
  poll(Patience::skip_if_taken);
  if (merged_.load(std::memory_order_relaxed) == 0) return;
  lock.lock();
  if (sweep_delay_.count() != 0) return;
  sweep_delay_ = first_sweep;
  sweeper_.run_after(first_sweep);
}

/// Sends what a sender that has gone elsewhere left merged.
void Traffic::sweep() {
  const std::lock_guard lock(mutex_);
  if (merged_.load(std::memory_order_relaxed) == 0) {
    sweep_delay_ = {};
    return;
  }
  pump();
  sweep_delay_ = std::min(2 * sweep_delay_, slowest_sweep);
  sweeper_.run_after(sweep_delay_);
}

void Traffic::look() {
  poll(Patience::skip_if_taken);
  if (merged_.load(std::memory_order_relaxed) != 0) push();
}

void Traffic::arm() {
  if (end_.channel.take_event()) {
    if (const auto armed = end_.completions.arm(); !armed) fail(armed.error());
  }
  poll(Patience::wait);
  if (merged_.load(std::memory_order_relaxed) != 0) push();
}

bool Traffic::delivered(Lane lane) {
  poll(Patience::wait);
  const std::lock_guard lock(mutex_);
  const bool held = transmitter_.seek_delivery(lane);
  pump();
  return held;
}

std::uint64_t Traffic::finished_operations() {
  poll(Patience::skip_if_taken);
  const std::lock_guard lock(mutex_);
  pump();
  return transmitter_.one_sided().finished();
}

std::uint64_t Traffic::probe() {
  poll(Patience::wait);
  const std::lock_guard lock(mutex_);
  transmitter_.want_probe();
  pump();
  return signs_of_life_;
}

// Bounded by the queue's size: that takes in all that came before the call, and a flood cannot keep the
// caller.
void Traffic::poll(Patience patience) {
  std::unique_lock lock(polling_, std::try_to_lock);
  if (!lock && patience == Patience::skip_if_taken) return;
  if (!lock) lock.lock();
  std::array<verbs::Completion, poll_batch> batch;
  for (std::size_t taken = 0; taken < 2 * end_.depth; taken += batch.size()) {
    const auto count = end_.completions.poll(batch);
    if (!count) return fail(count.error());
    if (*count != 0) take_in({batch.data(), *count});
    if (*count < batch.size()) return;
  }
}

void Traffic::take_in(std::span<const verbs::Completion> completions) {
  const std::lock_guard lock(mutex_);
  for (const verbs::Completion& completion : completions) {
    const bool is_receive = completion.id() == ReceiveQueue::request_id;
    if (!is_receive) transmitter_.one_sided().note_ended(completion.id());
    if (!completion.ok()) [[unlikely]] {
      if (!failure_) fail_locked(describe(completion));
    } else if (is_receive) {
      take_notice(completion);
    } else {
      take_send(completion);
    }
  }
  if (failure_) return;
  const auto replenished = receives_.replenish();
  if (!replenished) return fail_locked(replenished.error());
  transmitter_.receives_replenished(*replenished);
  look_for_deposits();
  pump();
}

// Devices need not place two writes in order, so the word counts only once a later read has completed.
void Traffic::look_for_deposits() {
  for (LaneState& state : lanes_) {
    const std::uint64_t deposited = state.deposited();
    if (deposited <= state.arrived.load(std::memory_order_relaxed)) continue;
    state.deposit_seen = deposited;
    transmitter_.want_probe();
  }
}

void Traffic::take_send(const verbs::Completion& completion) {
  // On iWARP any other completion says only that TCP took the bytes.
  if (end_.has_immediates() || completion.opcode == IBV_WC_RDMA_READ) ++signs_of_life_;
  // After a failure the memory for results may be gone.
  if (!failure_ && transmitter_.one_sided().complete(completion)) host_->notify(Party::control);
  if (!transmitter_.complete(completion.id())) return;
  // Two readings, since one may have caught the word half written.
  for (LaneState& state : lanes_) extend(state, std::min(state.deposit_seen, state.deposited()));
  host_->notify(Party::sender);
}

void Traffic::take_notice(const verbs::Completion& completion) {
  ++signs_of_life_;
  if (failure_ && *failure_ == Errc::protocol) return;
  const auto notice = receives_.take(completion);
  if (!notice || !transmitter_.take_credit(*notice)) {
    return fail_locked(Error(Errc::protocol, "the peer sent an RDMA notice that returns more than it had"));
  }
  LaneState& state = lane(notice->lane);
  state.announced += notice->length;
  extend(state, state.announced);
  if (notice->credit != 0) host_->notify(notice->lane == Lane::data ? Party::sender : Party::control);
}

void Traffic::extend(LaneState& state, std::uint64_t arrived) {
  if (arrived <= state.arrived.load(std::memory_order_relaxed)) return;
  if (arrived - state.reported.load(std::memory_order_relaxed) > state.in.geometry.capacity) {
    return fail_locked(Error(Errc::protocol, "the peer wrote more than the RDMA ring holds"));
  }
  state.arrived.store(arrived, std::memory_order_release);
  host_->notify(state.lane == Lane::data ? Party::receiver : Party::control);
}

void Traffic::pump() {
  if (merged_.load(std::memory_order_relaxed) != 0) merged_.store(0, std::memory_order_relaxed);
  if (failure_) return;
  if (const auto posted = transmitter_.pump(); !posted) fail_locked(posted.error());
}

void Traffic::fail(const Error& error) {
  const std::lock_guard lock(mutex_);
  fail_locked(error);
}

void Traffic::fail_locked(const Error& error) {
  if (failure_) return;
  // The peer's device may answer a revoked key by just ending the connection.
  const char* suspicion =
      transmitter_.one_sided().idle()
          ? ""
          : "; an operation on the peer's memory was under way, so its handle may have been revoked";
  failure_ = error == Errc::protocol ? error : Error(Errc::connection_reset, error.message() + suspicion);
  transmitter_.one_sided().stop();
  on_failure_.run_soon();
}

std::optional<Error> Traffic::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Traffic::salvage() {
  poll(Patience::wait);
  const std::lock_guard lock(mutex_);
  for (LaneState& state : lanes_) extend(state, state.deposited());
}

}  // namespace hawser::link::rdma
