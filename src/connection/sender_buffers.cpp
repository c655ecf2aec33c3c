#include "connection/sender.hpp"
#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

namespace {

std::uint64_t fingerprint_of(Header header, const Buffer& message) {
  const ConstBytes bytes = message.bytes();
  const std::string_view text(reinterpret_cast<const char*>(header.bytes.data()), header.bytes.size());
  return fingerprint(std::span(&bytes, 1), bytes.size()) ^ std::hash<std::string_view>()(text);
}

}  // namespace

Result<void> Sender::send(Header header, const Buffer& message, Deadline deadline) {
  HAWSER_TRY(check_buffer(message, false));
  const bool resumes = bulk_ && bulk_->fingerprint == fingerprint_of(header, message);
  // What fits the window must not wait for the receiver, so it takes the ring.
  if (!resumes && message.size() <= session_.path().send_window) {
    const ConstBytes bytes = message.bytes();
    return send({&bytes, 1}, Framing::message, deadline, false, header);
  }
  const Detour detour(*this);
  deadline = Deadline::after(deadline);
  delivery_.forget();
  if (!resumes) {
    HAWSER_LET(offered, offer(header, message, std::nullopt, deadline));
    bulk_ = {std::move(offered), message, fingerprint_of(header, message)};
  }
  const Outcome& outcome = bulk_->send->outcome;
  const auto step = [&]() -> Result<Step> {
    if (!outcome.known()) session_.control.serve();
    return outcome.known() ? Step::done : Step::stuck;
  };
  HAWSER_TRY(run(deadline, step));
  const Result<std::uint64_t> result = outcome.result();
  bulk_.reset();
  HAWSER_TRY(result);
  return {};
}

Result<void> Sender::start_send(Header header, const Buffer& message, std::uint64_t tag, Deadline deadline) {
  Completions& completions = session_.completions;
  HAWSER_TRY(completions.check_room());
  const std::size_t preface = header.bytes.empty() ? 0 : sizeof(Opening) + header.bytes.size();
  if (preface + message.size() > outlet_.max_record()) {
    const Detour detour(*this);
    HAWSER_TRY(offer(header, message, tag, deadline));
    return {};
  }
  HAWSER_TRY(send(header, message, deadline));
  completions.expect();
  completions.add({tag, message.size()});
  return {};
}

Result<std::shared_ptr<BulkSend>> Sender::offer(Header header, const Buffer& message,
                                                std::optional<std::uint64_t> tag, Deadline deadline) {
  HAWSER_TRY(check_message(message.size(), header));
  HAWSER_TRY(session_.remote_memory.prepare(message, false));
  HAWSER_TRY(begin_message(deadline));
  const std::size_t size = sizeof(Offer) + header.bytes.size();
  HAWSER_LET(room, wait_for_room(size, deadline));
  Control& control = session_.control;
  std::shared_ptr<BulkSend> added;
  // Under the lock, so that no goodbye can come between the look and the adding, and leave it waiting.
  control.briefly([&] {
    if (session_.status().has(Status::peer_closed)) return;
    if (tag) session_.completions.expect();
    added = control.sends.add(message, tag);
  });
  if (!added) return peer_has_closed();
  Offer announcement = added->offer;
  announcement.opening.header_size = header.bytes.size();
  write_preface(room, announcement, header);
  outlet_.commit(size, link::Mark::offer, false);
  return added;
}

Result<void> Sender::withdraw() {
  if (!bulk_) return Error(Errc::invalid_argument, "no bulk send is unfinished");
  Control& control = session_.control;
  Result<void> outcome;
  control.with([&] { outcome = control.sends.withdraw(*bulk_->send); });
  if (!outcome.is(Errc::too_late)) bulk_.reset();
  bell.settle();
  return outcome;
}

/// One that cannot be withdrawn any more keeps its place, and ends like any that was started.
void Sender::leave_bulk() {
  if (bulk_) static_cast<void>(withdraw());
  bulk_.reset();
}

Result<void> Sender::withdraw(std::uint64_t tag) {
  Control& control = session_.control;
  Result<void> outcome;
  control.with([&] { outcome = control.sends.withdraw(tag); });
  return outcome;
}

}  // namespace hawser::core
