#include "connection/sender.hpp"
#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

Result<void> Sender::send(Header header, const Buffer& message, Deadline deadline) {
  Progress progress;
  auto outcome = send_some(header, message, progress, deadline);
  const ConstBytes bytes = message.bytes();
  if (progress.begun) suspend({&bytes, 1});
  return outcome;
}

Result<void> Sender::send_some(Header header, const Buffer& message, Progress& progress, Deadline deadline) {
  HAWSER_TRY(check_buffer(message, false));
  // What fits the window must not wait for the receiver, so it takes the ring.
  if (message.size() <= session_.path().send_window) {
    const ConstBytes bytes = message.bytes();
    return send_some({&bytes, 1}, Framing::message, progress, deadline, false, header);
  }
  const Detour detour(*this);
  deadline = Deadline::after(deadline);
  delivery_.forget();
  if (continues_bulk(header, message, progress)) {
    const std::optional<os::Digest> sent = bulk_->digest;
    HAWSER_TRY(await_bulk(progress, deadline));
    // Otherwise the Buffer was filled anew once it was free, and this call is for the next message.
    if (!sent || *sent == session_.control.digest_of(message.bytes())) return {};
  }
  progress = {};
  HAWSER_LET(offered, offer(header, message, std::nullopt, deadline));
  bulk_ = {std::move(offered), message, {header.bytes.data(), header.bytes.data() + header.bytes.size()}};
  return await_bulk(progress, deadline);
}

bool Sender::continues_bulk(Header header, const Buffer& message, const Progress& progress) const {
  return bulk_ && (is_latest(progress) || bulk_->digest) && bulk_->message.data() == message.data() &&
         bulk_->message.size() == message.size() && std::ranges::equal(bulk_->header, header.bytes.span());
}

Result<void> Sender::await_bulk(Progress& progress, Deadline deadline) {
  const Outcome& outcome = bulk_->send->outcome;
  const auto step = [&]() -> Result<Step> {
    if (!outcome.known()) session_.control.serve();
    return outcome.known() ? Step::done : Step::stuck;
  };
  progress = stop_at(0);
  HAWSER_TRY(run(deadline, step));
  const Result<std::uint64_t> result = outcome.result();
  bulk_.reset();
  progress = {};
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
  ++offers_;
  return added;
}

Result<void> Sender::withdraw() {
  if (half_done_) return withdraw_half_done();
  if (!bulk_) return Error(Errc::invalid_argument, "no send is unfinished");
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
