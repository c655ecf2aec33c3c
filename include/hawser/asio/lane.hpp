#pragma once

#include <functional>
#include <optional>

#include <hawser/asio/operation.hpp>
#include <hawser/connection.hpp>
#include <hawser/waiter.hpp>

namespace HAWSER_ASIO_NAMESPACE {
namespace detail {

/// The operations that wait for one descriptor, in order, and all of the waiting.
///
/// While any is queued, one `Driver` is posted to the executor or asleep in the reactor. It may outlive the
/// lane's owner, which therefore cancels everything before it goes: an empty lane touches nothing else.
/// The lock is there because the driver runs on any thread of the executor, outside the handlers' strand.
class Lane : public std::enable_shared_from_this<Lane> {
 public:
  /// Whether a call is worth making even though its direction is not ready.
  enum class Eager : bool { no, yes };

  Lane(net::any_io_executor executor, Failures& failures, std::function<Result<int>()> descriptor)
      : executor_(std::move(executor)), failures_(failures), descriptor_(std::move(descriptor)) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() { detach(); }

  /// Keeps the driver out. Calls of the lane's operations run with this held.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  /// With the lock held: from now on, polls this direction before it sleeps.
  void attach(Connection& connection, Direction direction) {
    polled_ = &connection;
    direction_ = direction;
    // Over TCP each look is a system call.
    looks_per_turn_ = connection.path().transport == Transport::tcp ? 1 : 16;
    waiter_ = Waiter(connection.spin());
  }

  /// With the lock held, before the descriptor is closed.
  void detach() {
    if (watch_) watch_->release();
    watch_.reset();
    polled_ = nullptr;
  }

  /// Makes a blocking call, after which a waiting operation may have another answer.
  auto run(auto call) {
    const auto held = lock();
    if (first_ != nullptr) wake();
    return call();
  }

  /// Repeats `call` until it has an answer for `handler`, which on failure gets `blank` for a value.
  template <class Handler, class Call, class... Value>
  void start(Handler handler, Call call, Eager eager, Value... blank) {
    using Outcome = std::tuple<ErrorCode, Value...>;
    Upcall<Handler, Outcome> upcall{std::move(handler), Outcome(ErrorCode(), std::move(blank)...)};
    bool begun = false;
    auto held = lock();
    // Once the descriptor is in use, a call that fails arms it, which costs both ends system calls.
    if (first_ == nullptr && (eager == Eager::yes || !watch_ || !polled_ || polled_->ready(direction_)) &&
        conclude(call(begun), upcall.outcome, failures_)) {
      held.unlock();
      return post_upcall(executor_, std::move(upcall));
    }

    const std::uint64_t ticket = ++tickets_;
    if (auto slot = net::get_associated_cancellation_slot(upcall.handler); slot.is_connected())
      slot.template emplace<Canceller>(Canceller{weak_from_this(), ticket});
    Operation* operation =
        OperationOf<Call, Handler, Outcome>::create(std::move(call), std::move(upcall), executor_);
    operation->ticket = ticket;
    operation->begun = begun;
    *std::exchange(end_, &operation->next) = operation;
    if (std::exchange(driven_, true)) return;
    held.unlock();
    net::post(executor_, Driver(shared_from_this()));
  }

  /// Ends every operation with `operation_aborted`. Their memory is not touched again.
  void cancel() {
    auto held = lock();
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

  enum class Look : std::uint8_t { ready, not_yet, time_to_sleep };

  Look look() {
    if (!polled_) return Look::time_to_sleep;
    for (unsigned looks = 0; looks < looks_per_turn_; ++looks) {
      const bool ready = polled_->ready(direction_);
      if (!ready && waiter_.spin()) continue;
      waiter_.finish();
      return ready ? Look::ready : Look::time_to_sleep;
    }
    return Look::not_yet;
  }

  void take_turn(const std::shared_ptr<Lane>& self) {
    std::optional<Driver> sleeper;  // Ahead of the lock, which its destructor may take.
    auto held = lock();
    Operation* done = nullptr;
    if (const Look seen = first_ != nullptr ? look() : Look::not_yet; seen != Look::not_yet) {
      if (first_->attempt(failures_)) {
        done = unlink(&first_);
      } else if (seen == Look::time_to_sleep) {
        const Result<void> watched = watch();
        // The reactor is edge-triggered, but each wait that it starts has epoll look at the descriptor
        // afresh (EPOLL_CTL_MOD). So an edge since the attempt, or none since the last wait, is no loss.
        if (watched) return watch_->async_wait(Watch::wait_read, std::move(sleeper.emplace(self)));
        first_->fail(failures_.note(watched.error()));
        done = unlink(&first_);
      }
    }
    const bool more_to_do = driven_ = first_ != nullptr;
    held.unlock();
    if (more_to_do) net::post(executor_, Driver(self));
    if (done != nullptr) done->end(Operation::Ending::dispatch, executor_);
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

  void wake() {
    waiter_.finish();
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
    const Type honoured = (*link)->begun ? Type::terminal : Type::terminal | Type::partial | Type::total;
    if ((type & honoured) == Type::none) return;
    if (link == &first_) wake();
    Operation* operation = unlink(link);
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

  Connection* polled_ = nullptr;
  Direction direction_ = Direction::receive;
  unsigned looks_per_turn_ = 0;
  Waiter waiter_;
};

/// The initiating function of every operation: a handler of `void(ErrorCode, Value...)` for a call.
template <class Token, class Call, class... Value>
auto initiate(Lane& lane, Token&& token, Call call, Lane::Eager eager, Value... blank) {
  return net::async_initiate<Token, void(ErrorCode, Value...)>(
      [&lane, eager](auto handler, Call to_repeat, Value... on_failure) {
        lane.start(std::move(handler), std::move(to_repeat), eager, std::move(on_failure)...);
      },
      token, std::move(call), std::move(blank)...);
}

}  // namespace detail
}  // namespace HAWSER_ASIO_NAMESPACE
