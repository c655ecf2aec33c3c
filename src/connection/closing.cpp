#include "connection/closing.hpp"

#include "connection/session.hpp"

namespace hawser::core {

void Closing::begin() {
  linger_expiry_ = Deadline::Clock::now() + session_.settings().linger;
  // So that a peer that has already died or closed is known to have.
  session_.link().arm(link::Party::control);
  session_.control.serve();
  // Without an end, the peer gets the complete messages and then a reset.
  cut_short_ = !session_.sender.wind_up();
  const bool in_order = !cut_short_ && !session_.status().has(Status::halted) && session_.sender.half_close();
  if (in_order) {
    const Receiver& receiver = session_.receiver;
    session_.control.with([&] {
      session_.control.outbox.post(
          {Kind::goodbye, receiver.tally(), receiver.holds_unread_bulk() ? 1U : 0U, session_.sender.items()});
    });
  }
  session_.note_closing();
}

Result<void> Closing::close(Deadline deadline, bool together) {
  session_.receiver.leave_poller();
  session_.completions.leave_poller();
  if (deadline.waits()) session_.sender.leave_poller();
  if (!session_.status().has(Status::closing)) begin();

  using Until = Delivery::Until;
  const auto outcome = session_.sender.flush(deadline, !together    ? Until::held_or_lingered
                                                       : cut_short_ ? Until::held
                                                                    : Until::peer_closes);
  if (outcome.is(Errc::interrupted) || (outcome.is(Errc::would_block) && (together || !overdue())))
    return outcome.error();
  if (outcome.is(Errc::would_block) || outcome.is(Errc::timed_out)) {
    timed_out_ = true;
    return Error(Errc::timed_out,
                 together ? "the peer did not close in time"
                          : "close timed out before the peer's host held everything that was sent");
  }
  if (outcome && !cut_short_) session_.note_parted();
  session_.release();
  if (outcome && cut_short_) {
    return Error(Errc::aborted, "closed with a send or write half done, so the peer gets a reset and no end");
  }
  return outcome;
}

void Closing::finish() {
  if (session_.status().has(Status::closed) || timed_out_) return;
  const os::Uninterruptible uninterruptible;
  const bool begun = session_.status().has(Status::closing);
  static_cast<void>(close(begun ? Deadline(linger_expiry_) : Deadline(session_.settings().linger)));
}

}  // namespace hawser::core
