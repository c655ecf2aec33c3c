#include "connection/delivery.hpp"

#include "connection/session.hpp"

namespace hawser::core {

using namespace std::chrono_literals;

Result<Step> Delivery::step(Until until, std::uint64_t tally) {
  const Status& status = session_.status();
  Control& control = session_.control;
  until_ = until;
  // Transfers that another thread starts meanwhile are not waited for.
  if (stage_ == Stage::idle || status.has(Status::closing)) last_transfer_ = control.fences.started();
  if (stage_ == Stage::idle) interval_ = 50us;
  const bool held = !status.has(Status::failed) && all_held();
  const bool peer_is_done = status.has(Status::failed | Status::peer_closed);
  if (peer_is_done) {
    const Error cause = session_.why_unusable();
    if (cause != Errc::broken_pipe) return cause;
    const bool link_lives = !status.has(Status::failed);
    // Whether they are a loss is known only once the device has let go of them.
    if (!link_lives && !transfers_ended()) return stage_ = Stage::delivery, Step::stuck;
    const bool lost = !control.peer_read_everything(tally) || control.locked([&] {
      return control.sends.lost_a_message() || control.fences.lost_a_write();
    });
    // While the link lives, the peer may be waiting for our own goodbye.
    const bool owes_goodbye = status.has(Status::closing) && link_lives && !held;
    if (lost && !owes_goodbye)
      return Error(Errc::broken_pipe, "the peer closed the connection without reading everything");
    if (!link_lives) return Step::done;
  }
  stage_ = !held                                          ? Stage::delivery
           : until == Until::peer_closes && !peer_is_done ? Stage::goodbye
                                                          : Stage::idle;
  if (waiting()) return Step::stuck;
  control_matters_ = false;
  return Step::done;
}

bool Delivery::transfers_ended() {
  Control& control = session_.control;
  return control.locked([&] { return control.sends.idle() && control.fences.settled() >= last_transfer_; });
}

bool Delivery::all_held() {
  Control& control = session_.control;
  const bool both_lanes = control_matters_ || session_.status().has(Status::closing);
  const auto all_sent = [&] {
    return transfers_ended() &&
           (!both_lanes || control.locked([&] { return control.outbox.notices() == 0; }));
  };
  bool sent = all_sent();
  if (!sent) {
    control.serve();
    sent = all_sent();
  }
  // Asked in any case, as that also sends what was held.
  const bool data_held = session_.link().delivered(link::Lane::data);
  return sent && (!both_lanes || session_.link().delivered(link::Lane::control)) && data_held;
}

bool Delivery::ready() {
  if (stage_ == Stage::goodbye) return session_.status().has(Status::peer_closed);
  return all_held() || (until_ == Until::held_or_lingered && session_.closing.overdue());
}

// Not every link can announce delivery: a kernel raises no event for an acknowledgement.
void Delivery::arm() {
  if (stage_ != Stage::delivery) return;
  timer_.run_after(interval_);
  interval_ = std::min<service::Clock::duration>(interval_ * 3 / 2, 20ms);
}

}  // namespace hawser::core
