#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include <hawser/result.hpp>

namespace hawser::service {

using Clock = std::chrono::steady_clock;

/// Starts this process's service thread unless it is running. No `Task` may be made before it succeeds.
Result<void> start();

/// Runs `job` on the service thread and returns when it has.
void call(const std::function<void()>& job);

/// A callback that the service thread runs when asked. It must not block. Each request fires once, and
/// requests that fall due together may share one run. Any thread may make them, under any lock.
class Task {
 public:
  explicit Task(std::function<void()> callback);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  /// Stops. The callback may destroy its own task.
  ~Task();

  /// Of several times, the earliest wins. These three never allocate.
  void run_at(Clock::time_point time);
  void run_after(Clock::duration delay) { run_at(Clock::now() + delay); }
  void run_soon();

  /// A task watches one descriptor at a time, which must stay open meanwhile. A descriptor has at most one
  /// task for reading and one for writing. Errors and hang-ups count as both.
  void run_when_readable(int descriptor);
  void run_when_writable(int descriptor);

  /// Withdraws all requests. A run that has begun goes on.
  void cancel();
  /// Withdraws all requests and ignores later ones. Off the service thread it also waits for a run that
  /// has begun, so hold no lock that the callback takes.
  void stop();

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace hawser::service
