#include "link/rdma/traffic.hpp"

#include <algorithm>

#include "link/rdma/traffic_inline.hpp"

namespace hawser::link::rdma {
namespace {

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
      completions_(end.completions.native()),
      transmitter_(end, lanes_[0], lanes_[1]),
      receives_(end) {}

[[gnu::noinline]] void Traffic::push() {
  const std::lock_guard lock(mutex_);
  pump();
}

[[gnu::noinline]] void Traffic::pump_or_merge(std::unique_lock<os::Mutex> lock) {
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
  push_merged();
}

void Traffic::arm() {
  if (end_.channel.take_event()) {
    if (const auto armed = end_.completions.arm(); !armed) fail(armed.error());
  }
  poll(Patience::wait);
  push_merged();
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

std::uint64_t Traffic::signs_of_life() {
  const std::lock_guard lock(mutex_);
  return signs_of_life_;
}

void Traffic::poll(Patience patience) {
  std::unique_lock lock(polling_, std::try_to_lock);
  if (!lock && patience == Patience::skip_if_taken) return;
  if (!lock) lock.lock();
  drain(fetch());
}

// Bounded by the queue's size: that takes in all that came before the call, and a flood cannot keep the
// caller.
[[gnu::noinline]] void Traffic::drain(int fetched) {
  for (std::size_t taken = batch_.size(); fetched != 0; taken += batch_.size(), fetched = fetch()) {
    if (fetched < 0) return fail(verbs::detail::poll_failure());
    const auto count = static_cast<std::size_t>(fetched);
    take_in({batch_.data(), count});
    if (count < batch_.size() || taken >= 2 * end_.depth) return;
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
      take_notice(completion, Caller::anyone);
    } else {
      take_send(completion);
    }
  }
  follow_up();
}

[[gnu::noinline]] void Traffic::follow_up() {
  if (failure_) return;
  while (receives_.runs_low()) {
    const auto replenished = receives_.replenish();
    if (!replenished) return fail_locked(replenished.error());
    transmitter_.receives_replenished(*replenished);
  }
  look_for_deposits();
  pump();
}

// Devices need not place two writes in order, so the word counts only once a later read has completed.
void Traffic::look_for_deposits() {
  for (LaneState& state : lanes_) {
    if (!state.has_deposit()) continue;
    state.deposit_seen = state.deposited();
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

[[gnu::noinline]] void Traffic::take_any_notice(const verbs::Completion& completion) {
  if (failure_ && *failure_ == Errc::protocol) return;
  const auto notice = receives_.notice_in(completion);
  if (!notice || !transmitter_.take_credit(*notice))
    return fail_by_peer("the peer sent an RDMA notice that returns more than it had");
  if (notice->length != 0) take_records(lane(notice->lane), notice->length, Caller::anyone);
  if (notice->credit != 0) host_->notify(notice->lane == Lane::data ? Party::sender : Party::control);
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

void Traffic::fail_by_peer(const char* offence) { fail_locked(Error(Errc::protocol, offence)); }

void Traffic::fail_locked(const Error& error) {
  if (failure_) return;
  // The peer's device may answer a revoked key by just ending the connection.
  const char* suspicion =
      transmitter_.one_sided().idle()
          ? ""
          : "; an operation on the peer's memory was under way, so its handle may have been revoked";
  failure_ = error == Errc::protocol ? error : Error(Errc::connection_reset, error.message() + suspicion);
  transmitter_.one_sided().stop();
  transmitter_.require_pump();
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
