#pragma once

#include <hawser/deadline.hpp>
#include <hawser/result.hpp>

namespace hawser::core {

class Session;

/// The orderly end of a connection: end, goodbye, wait for delivery, release.
class Closing {
 public:
  explicit Closing(Session& session) : session_(session) {}

  Result<void> close(Deadline deadline, bool together = false);
  /// What a destructor does: waits for what is left of `linger`, unless a close has timed out already.
  void finish();
  /// Whether a close without waiting has gone on for longer than `linger`.
  bool overdue() const { return Deadline::Clock::now() >= linger_expiry_; }

 private:
  void begin();

  Session& session_;
  Deadline::Clock::time_point linger_expiry_ = Deadline::Clock::time_point::max();
  bool cut_short_ = false;  // A message was half sent.
  bool timed_out_ = false;
};

}  // namespace hawser::core
