#pragma once

#include "connection/side.hpp"
#include "service/task.hpp"

namespace hawser::core {

/// The wait of `flush` and `close`, which belongs to the send direction.
class Delivery {
 public:
  enum class Until : std::uint8_t { held, held_or_lingered, peer_closes };

  Delivery(Session& session, Bell& bell) : session_(session), timer_([&bell] { bell.ring(); }) {}

  /// `tally` is what the peer's goodbye must quote for it to have read everything.
  Result<Step> step(Until until, std::uint64_t tally);
  /// Whether the last step was stuck, and the program has not turned to something else since.
  bool waiting() const { return stage_ != Stage::idle; }
  void forget() { stage_ = Stage::idle; }
  bool ready();
  void arm();
  void stop() { timer_.stop(); }

  /// A message was sent that the peer cannot read without a word from the control lane.
  void note_fence() { control_matters_ = true; }

 private:
  enum class Stage : std::uint8_t { idle, delivery, goodbye };

  bool transfers_ended();
  bool all_held();

  Session& session_;
  Stage stage_ = Stage::idle;
  Until until_ = Until::held;
  std::uint64_t last_transfer_ = 0;
  bool control_matters_ = false;
  service::Clock::duration interval_{};
  service::Task timer_;
};

}  // namespace hawser::core
