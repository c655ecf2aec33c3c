#pragma once

#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>

#include <hawser/asio/conversions.hpp>
#include <hawser/connection.hpp>

namespace HAWSER_ASIO_NAMESPACE {
namespace detail {

/// A handler with its arguments.
template <class Handler, class Outcome>
struct Upcall {
  using allocator_type = net::associated_allocator_t<Handler>;
  allocator_type get_allocator() const noexcept { return net::get_associated_allocator(handler); }
  void operator()() { std::apply(std::move(handler), std::move(outcome)); }

  Handler handler;
  Outcome outcome;
};

/// Has the handler called on its own executor, and never from within this call.
template <class Handler, class Outcome>
void post_upcall(const net::any_io_executor& io, Upcall<Handler, Outcome> upcall) {
  auto executor = net::get_associated_executor(upcall.handler, io);
  if constexpr (std::same_as<decltype(executor), net::any_io_executor>) {
    net::post(executor, std::move(upcall));
  } else {
    // Such an executor, as that of `use_future`, may have no queue of its own.
    net::post(io, net::bind_executor(executor, std::move(upcall)));
  }
}

/// What a call with the deadline `one_turn` has left to do.
enum class Verdict : std::uint8_t { done, call_again, sleep };

/// Turns a result into a handler's arguments, unless the call has to be repeated.
template <class T, class Outcome>
Verdict conclude(Result<T> result, Outcome& outcome, Failures& failures) {
  if (result.is(Errc::would_block)) return result.call_again() ? Verdict::call_again : Verdict::sleep;
  if (!result) {
    std::get<0>(outcome) = failures.note(result.error());
  } else if constexpr (!std::is_void_v<T>) {
    std::get<1>(outcome) = std::move(*result);
  }
  return Verdict::done;
}

/// A call that moves a message, and what hands its memory back to the program if it is stopped half way.
template <class Call, class Suspend>
struct Resumable : Call {
  Suspend suspend;
};

/// An operation that has to wait.
class Operation {
 public:
  enum class Ending : std::uint8_t { dispatch, post, drop };

  /// Repeats the call.
  virtual Verdict attempt(Failures& failures) = 0;
  /// Ahead of a cancellation, so that a later operation can resume this one.
  virtual void suspend() = 0;
  virtual void fail(ErrorCode code) = 0;
  /// Frees the operation, and only then lets its handler run.
  virtual void end(Ending ending, const net::any_io_executor& io) = 0;

  Operation* next = nullptr;
  std::uint64_t ticket = 0;
  Progress progress;

 protected:
  ~Operation() = default;
};

/// `Call` takes `progress` by reference, makes one call that does not wait, and returns its `Result`.
template <class Call, class Handler, class Outcome>
class OperationOf final : public Operation {
 public:
  static Operation* create(Call call, Upcall<Handler, Outcome> upcall, const net::any_io_executor& io) {
    Allocator allocator = allocator_of(upcall.handler);
    const auto give_back = [&](OperationOf* memory) { Traits::deallocate(allocator, memory, 1); };
    std::unique_ptr<OperationOf, decltype(give_back)> memory(Traits::allocate(allocator, 1), give_back);
    new (memory.get()) OperationOf(std::move(call), std::move(upcall), io);
    return memory.release();
  }

  Verdict attempt(Failures& failures) override {
    return conclude(call_(progress), upcall_.outcome, failures);
  }
  void suspend() override {
    if constexpr (requires { call_.suspend(); }) {
      if (progress.begun) call_.suspend();
    }
  }
  void fail(ErrorCode code) override { std::get<0>(upcall_.outcome) = code; }

  void end(Ending ending, const net::any_io_executor& io) override {
    Allocator allocator = allocator_of(upcall_.handler);
    const auto work = std::move(work_);
    auto upcall = std::move(upcall_);
    this->~OperationOf();
    Traits::deallocate(allocator, this, 1);
    if (ending == Ending::dispatch) return net::dispatch(work.get_executor(), std::move(upcall));
    if (ending == Ending::post) post_upcall(io, std::move(upcall));
  }

 private:
  using Given = net::associated_allocator_t<Handler>;
  static constexpr bool recycles = std::same_as<Given, std::allocator<void>>;
  using Allocator =
      typename std::allocator_traits<std::conditional_t<recycles, net::recycling_allocator<void>,
                                                        Given>>::template rebind_alloc<OperationOf>;
  using Traits = std::allocator_traits<Allocator>;

  static Allocator allocator_of(const Handler& handler) {
    if constexpr (recycles) {
      return {};
    } else {
      return Allocator(net::get_associated_allocator(handler));
    }
  }

  OperationOf(Call call, Upcall<Handler, Outcome> upcall, const net::any_io_executor& io)
      : call_(std::move(call)),
        upcall_(std::move(upcall)),
        work_(net::get_associated_executor(upcall_.handler, io)) {}

  Call call_;
  Upcall<Handler, Outcome> upcall_;
  net::executor_work_guard<net::associated_executor_t<Handler, net::any_io_executor>> work_;
};

}  // namespace detail
}  // namespace HAWSER_ASIO_NAMESPACE
