#include "connection/filling.hpp"

#include <fmt/format.h>

#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

Result<void> Receiver::Filling::resume() {
  const Progress given = std::exchange(progress_, {});
  if (given.needed > 0) self_.forget_description();
  if (self_.unfinished_ != Unfinished::receive || self_.withdrawn_) {
    self_.check_ = {};
    return continues_landing(given) ? Result<void>() : self_.refuse_if_unfinished();
  }
  const std::uint64_t received = self_.received_;
  if (capacity_ < received + self_.left_ || !(self_.is_latest(given) || self_.check_.admits(list_, received)))
    return self_.abandon();
  parts_.advance(received);
  self_.unfinished_ = Unfinished::none;
  return {};
}

bool Receiver::Filling::continues_landing(const Progress& given) const {
  return self_.unfinished_ == Unfinished::landing && buffer_ != nullptr && !tag_ &&
         (self_.is_latest(given) || self_.landing_suspended_) && buffer_->data() == self_.landing_place_ &&
         capacity_ >= self_.left_;
}

Result<Step> Receiver::Filling::step() {
  auto step = advance();
  if (!self_.in_message_ && !parts_.at_start() && (!step || *step != Step::done)) {
    // What had come was of a message that has been withdrawn.
    parts_ = Parts(list_);
    self_.check_ = {};
  }
  return step;
}

Result<Step> Receiver::Filling::advance() {
  if (self_.landing_) return await_landing();
  HAWSER_LET(opened, self_.open(parts_.front()));
  if (opened != Step::done) return opened;
  if (self_.left_ > parts_.left()) {
    self_.show(Seen::description);
    progress_.needed = self_.left_;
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
  session.control.briefly(
      [&] { self_.landing_ = session.control.receives.land(self_.bulk_, 0, destination, tag_); });
  if (!tag_) {
    self_.unfinished_ = Unfinished::landing;
    self_.landing_place_ = destination.data();
    self_.landing_suspended_ = false;
    return await_landing();
  }
  landed_ = true;
  parts_.advance(destination.size());
  self_.leave_message();
  return Step::done;
}

Result<Step> Receiver::Filling::await_landing() {
  const Outcome& outcome = self_.landing_->outcome;
  if (!outcome.known()) self_.session_.control.serve();
  if (!outcome.known()) return Step::stuck;
  if (outcome.result().is(Errc::withdrawn)) return self_.pass_withdrawn();
  HAWSER_LET(size, outcome.result());
  const std::optional<os::Digest>& digest = self_.landing_->digest;
  if (digest && *digest != self_.session_.control.digest_of(parts_.front().first(size)))
    return self_.abandon();
  parts_.advance(size);
  self_.leave_message();
  return Step::done;
}

Result<std::size_t> Receiver::Filling::finish(const Result<void>& outcome) {
  const std::uint64_t received = capacity_ - parts_.left();
  if (outcome && !self_.check_.matches(list_)) return self_.abandon();
  if (outcome && tag_ && !landed_) {
    Control& control = self_.session_.control;
    control.locked([&] { control.receives.complete_in_order(*tag_, received); });
  }
  if (outcome) return received;
  if (received > 0) {
    self_.unfinished_ = Unfinished::receive;
    self_.received_ = received;
  }
  if (self_.unfinished_ != Unfinished::none) progress_ = self_.stop_at(received);
  return outcome.error();
}

}  // namespace hawser::core
