#include "connection/filling.hpp"

#include <fmt/format.h>

#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

Result<void> Receiver::Filling::resume() {
  if (self_.unfinished_ == Unfinished::landing && buffer_ != nullptr && !tag_ &&
      self_.fingerprint_ == fingerprint(list_, 0)) {
    return {};
  }
  if (self_.unfinished_ != Unfinished::receive) return self_.refuse_if_unfinished();
  if (self_.fingerprint_ != fingerprint(list_, self_.received_)) return self_.abandon();
  parts_.advance(self_.received_);
  self_.unfinished_ = Unfinished::none;
  return {};
}

Result<Step> Receiver::Filling::step() {
  if (self_.landing_) return await_landing();
  HAWSER_LET(opened, self_.open(parts_.front()));
  if (opened != Step::done) return opened;
  if (self_.left_ > parts_.left()) {
    self_.shown_ = true;
    return Error(Errc::buffer_too_small,
                 fmt::format("a message of {} bytes does not fit in {}", self_.left_, parts_.left()));
  }
  if (self_.bulk_ && buffer_ != nullptr && self_.staging_.untouched()) return begin_landing();
  return self_.drain(&parts_);
}

Result<Step> Receiver::Filling::begin_landing() {
  Session& session = self_.session_;
  HAWSER_TRY(session.remote_memory.prepare(*buffer_, true));
  const Buffer destination = *buffer_->slice(0, self_.left_);
  if (tag_) session.completions.expect();
  session.control.briefly(
      [&] { self_.landing_ = session.control.receives.land(self_.bulk_, 0, destination, tag_); });
  if (!tag_) {
    self_.unfinished_ = Unfinished::landing;
    self_.fingerprint_ = fingerprint(list_, 0);
    return await_landing();
  }
  landed_ = true;
  parts_.advance(destination.size());
  self_.leave_bulk();
  return Step::done;
}

Result<Step> Receiver::Filling::await_landing() {
  const Outcome& outcome = self_.landing_->outcome;
  if (!outcome.known()) self_.session_.control.serve();
  if (!outcome.known()) return Step::stuck;
  if (outcome.result().is(Errc::withdrawn)) return self_.pass_withdrawn();
  HAWSER_LET(size, outcome.result());
  parts_.advance(size);
  self_.leave_bulk();
  return Step::done;
}

Result<std::size_t> Receiver::Filling::finish(const Result<void>& outcome) {
  const std::uint64_t received = capacity_ - parts_.left();
  if (outcome && tag_ && !landed_) {
    Control& control = self_.session_.control;
    self_.session_.completions.expect();
    control.locked([&] { control.receives.complete_in_order(*tag_, received); });
  }
  if (outcome) return received;
  if (received > 0) {
    self_.unfinished_ = Unfinished::receive;
    self_.received_ = received;
    self_.fingerprint_ = fingerprint(list_, received);
  }
  return outcome.error();
}

}  // namespace hawser::core
