#pragma once

#include <memory>

#include <hawser/result.hpp>

namespace hawser {

namespace os {
class InterruptFlag;
}

/// Ends the waits of one thread, from another thread or from a signal handler. The call that was waiting
/// answers `Errc::interrupted`, and leaves everything as a deadline that had passed would. Destructors and
/// the look-up of a name in `listen` are not interrupted. Copies are alike, and may outlive the thread.
class Interrupter {
 public:
  /// Interrupts nothing.
  Interrupter() noexcept = default;
  /// After `fork`, the child needs a new one.
  static Result<Interrupter> for_this_thread();

  /// Ends the thread's current wait or, if there is none, its next. Safe in a signal handler.
  void interrupt() const noexcept;
  /// Takes back an interrupt that has ended no wait yet.
  void clear() const noexcept;

 private:
  std::shared_ptr<os::InterruptFlag> flag_;
};

}  // namespace hawser
