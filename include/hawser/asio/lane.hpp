#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include <hawser/asio/operation.hpp>

namespace HAWSER_ASIO_NAMESPACE {
namespace detail {

/// The operations that wait for one descriptor, in order, and all of the waiting.
///
/// While any is queued, one `Driver` is posted to the executor or asleep in the reactor. It may outlive the
/// lane's owner, which therefore cancels everything before it goes: an empty lane touches nothing else.
/// The lock is there because the driver runs on any thread of the executor, outside the handlers' strand.
class Lane : public std::enable_shared_from_this<Lane> {
 public:
  Lane(net::any_io_executor executor, Failures& failures, std::function<Result<int>()> descriptor)
      : executor_(std::move(executor)), failures_(failures), descriptor_(std::move(descriptor)) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() { detach(); }

  /// Keeps the driver out. Calls of the lane's operations run with this held.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  /// With the lock held, before the descriptor is closed.
  void detach() {
    if (watch_) watch_->release();
    watch_.reset();
  }

  /// Makes a blocking call, after which a waiting operation may have another answer.
  auto run(auto call) {
    const auto held = lock();
    if (first_ != nullptr) wake();
    return call();
  }

  /// Repeats `call` until it has an answer for `handler`, which on failure gets `blank` for a value.
  template <class Handler, class Call, class... Value>
  void start(Handler handler, Call call, Value... blank) {
    using Outcome = std::tuple<ErrorCode, Value...>;
    Upcall<Handler, Outcome> upcall{std::move(handler), Outcome(ErrorCode(), std::move(blank)...)};
    Progress progress;
    std::optional<Driver> sleeper;  // Ahead of the lock, which its destructor may take.
    auto held = lock();
    const Verdict verdict =
        first_ == nullptr ? conclude(call(progress), upcall.outcome, failures_) : Verdict::call_again;
    if (verdict == Verdict::done) {
      held.unlock();
      return post_upcall(executor_, std::move(upcall));
    }

    const std::uint64_t ticket = ++tickets_;
    if (auto slot = net::get_associated_cancellation_slot(upcall.handler); slot.is_connected())
      slot.template emplace<Canceller>(Canceller{weak_from_this(), ticket});
    Operation* operation =
        OperationOf<Call, Handler, Outcome>::create(std::move(call), std::move(upcall), executor_);
    operation->ticket = ticket;
    operation->progress = progress;
    *std::exchange(end_, &operation->next) = operation;
    if (std::exchange(driven_, true)) return;
    if (verdict == Verdict::sleep && watch()) return sleep(sleeper.emplace(shared_from_this()));
    held.unlock();
    net::post(executor_, Driver(shared_from_this()));
  }

  /// Ends every operation with `operation_aborted`. Their memory is not touched again, and is read one last
  /// time only if they are to be `resumable`.
  void cancel(bool resumable = false) {
    auto held = lock();
    if (first_ != nullptr && resumable) first_->suspend();
    if (first_ != nullptr) wake();
    end_all(std::move(held), Operation::Ending::post);
  }

 private:
  using Watch = net::posix::stream_descriptor;

  class Driver {
   public:
    explicit Driver(std::shared_ptr<Lane> lane) : lane_(std::move(lane)) {}
    Driver(Driver&&) noexcept = default;
    /// A context that shuts down destroys its handlers, and ours may be what keeps the lane's owner alive.
    ~Driver() {
      if (!lane_) return;
      auto held = lane_->lock();
      lane_->driven_ = false;
      lane_->end_all(std::move(held), Operation::Ending::drop);
    }

    void operator()(ErrorCode /*why_woken*/ = {}) {
      const std::shared_ptr<Lane> lane = std::move(lane_);
      lane->take_turn(lane);
    }

   private:
    std::shared_ptr<Lane> lane_;
  };

  /// It stays in its slot, which only the handler's executor may touch, and does nothing once out of date.
  struct Canceller {
    void operator()(net::cancellation_type type) const {
      if (const auto alive = lane.lock()) alive->cancel_one(ticket, type);
    }

    std::weak_ptr<Lane> lane;
    std::uint64_t ticket;
  };

  void take_turn(const std::shared_ptr<Lane>& self) {
    std::optional<Driver> sleeper;  // Ahead of the lock, which its destructor may take.
    auto held = lock();
    Operation* done = nullptr;
    const Verdict verdict = first_ != nullptr ? attempt_for_a_while() : Verdict::call_again;
    if (verdict == Verdict::sleep) {
      const Result<void> watched = watch();
      if (watched) return sleep(sleeper.emplace(self));
      first_->suspend();
      first_->fail(failures_.note(watched.error()));
    }
    if (verdict != Verdict::call_again) done = unlink(&first_);
    const bool more_to_do = driven_ = first_ != nullptr;
    held.unlock();
    if (more_to_do) net::post(executor_, Driver(self));
    if (done != nullptr) done->end(Operation::Ending::dispatch, executor_);
  }

  // About as long as going round the loop takes, which asks the kernel for events.
  Verdict attempt_for_a_while() {
    using Clock = std::chrono::steady_clock;
    Verdict verdict = first_->attempt(failures_);
    if (verdict != Verdict::call_again) return verdict;
    const Clock::time_point end = Clock::now() + std::chrono::nanoseconds(500);
    do {
      verdict = first_->attempt(failures_);
    } while (verdict == Verdict::call_again && Clock::now() < end);
    return verdict;
  }

  Result<void> watch() {
    if (watch_) return {};
    const Result<int> descriptor = descriptor_();
    if (!descriptor) return descriptor.error();
    try {
      watch_.emplace(executor_, *descriptor);
    } catch (const SystemError& failure) {
      return Error::from_errno("cannot watch a descriptor", failure.code().value());
    }
    return {};
  }

  // The reactor is edge-triggered, but each wait that it starts has epoll look at the descriptor afresh
  // (EPOLL_CTL_MOD). So an edge since the attempt, or none since the last wait, is no loss.
  void sleep(Driver& driver) { watch_->async_wait(Watch::wait_read, std::move(driver)); }

  void wake() {
    if (watch_) watch_->cancel();
  }

  Operation* unlink(Operation** link) {
    Operation* operation = std::exchange(*link, (*link)->next);
    if (*link == nullptr) end_ = link;
    return operation;
  }

  void cancel_one(std::uint64_t ticket, net::cancellation_type type) {
    using Type = net::cancellation_type;
    auto held = lock();
    Operation** link = &first_;
    while (*link != nullptr && (*link)->ticket != ticket) link = &(*link)->next;
    if (*link == nullptr) return;
    const Type honoured =
        (*link)->progress.begun ? Type::terminal : Type::terminal | Type::partial | Type::total;
    if ((type & honoured) == Type::none) return;
    if (link == &first_) wake();
    Operation* operation = unlink(link);
    operation->suspend();
    held.unlock();
    operation->fail(net::error::operation_aborted);
    operation->end(Operation::Ending::post, executor_);
  }

  void end_all(std::unique_lock<std::mutex> held, Operation::Ending ending) {
    Operation* next = std::exchange(first_, nullptr);
    end_ = &first_;
    held.unlock();
    while (next != nullptr) {
      Operation* operation = std::exchange(next, next->next);
      operation->fail(net::error::operation_aborted);
      operation->end(ending, executor_);
    }
  }

  const net::any_io_executor executor_;
  Failures& failures_;
  const std::function<Result<int>()> descriptor_;

  std::mutex mutex_;
  Operation* first_ = nullptr;
  Operation** end_ = &first_;
  std::uint64_t tickets_ = 0;
  bool driven_ = false;
  std::optional<Watch> watch_;  // Borrows the descriptor.
};

/// The initiating function of every operation: a handler of `void(ErrorCode, Value...)` for a call.
template <class Token, class Call, class... Value>
auto initiate(Lane& lane, Token&& token, Call call, Value... blank) {
  return net::async_initiate<Token, void(ErrorCode, Value...)>(
      [&lane](auto handler, Call to_repeat, Value... on_failure) {
        lane.start(std::move(handler), std::move(to_repeat), std::move(on_failure)...);
      },
      token, std::move(call), std::move(blank)...);
}

}  // namespace detail
}  // namespace HAWSER_ASIO_NAMESPACE
