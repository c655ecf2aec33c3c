#include "connection/control.hpp"

#include <cstring>

#include "connection/session.hpp"

namespace hawser::core {
namespace {

using namespace std::chrono_literals;

thread_local const Control* holding = nullptr;
thread_local Control::Helper* helping = nullptr;

}  // namespace

Control::Presence::Presence(const Control& control) { holding = &control; }

Control::Presence::~Presence() { holding = nullptr; }

Control::Helper::Helper(Control& control) : control_(control) { helping = this; }

Control::Helper::~Helper() {
  helping = nullptr;
  if ((control_.due_.load(std::memory_order_relaxed) & notified) != 0) control_.serve();
}

Control::Control(Session& session)
    : Context(session.link(), os::Hash(0).add(session.meeting().token).digest()[0]),
      fences(*this, session.link().outlet(link::Lane::data)),
      receives(*this, grants, initiator, session.path().receive_window),
      session_(session),
      inlet_(session.link().inlet(link::Lane::control)),
      // More than our own program can cause: a few for each transfer, and one for each withdrawn offer.
      most_notices_((1 << 19) + session.path().send_window / 32) {}

bool Control::prompt() {
  due_.fetch_or(notified, std::memory_order_acq_rel);
  return holding == this || (helping != nullptr && &helping->control_ == this);
}

void Control::serve() {
  const std::lock_guard lock(mutex_);
  const Presence presence(*this);
  if (!work(Effort::everything)) return;
  turns_by_program_.add();
  if (helping != nullptr) helping->worked_ = true;
}

Control::Turn Control::serve_unless_busy() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return Turn::skipped;
  const Presence presence(*this);
  return work(Effort::everything) ? Turn::worked : Turn::idle;
}

/// Returns whether there was anything to do.
bool Control::work(Effort effort) {
  const bool defers = effort == Effort::no_copying && remote != nullptr && remote->mapped();
  bool receive = effort != Effort::send;
  const Status& status = session_.status();
  budget = step_budget;
  bool worked = false;
  do {
    if (due_.load(std::memory_order_relaxed) != 0)
      receive |= due_.exchange(0, std::memory_order_acq_rel) != 0;
    // Read first, so that what came before the failure is still taken.
    const bool failed = status.has(Status::failed);
    const bool drained = (!receive && !failed) || receive_all();
    if (failed && drained) {
      session_.link().shut();
      if (remote == nullptr || remote->quiet()) {
        end_everything(status.cause());
      } else {
        session_.attendant.summon_after(200us);
      }
      return false;
    }
    // Each stage gets a whole budget, so that a peer that floods us starves neither of the others.
    const std::int64_t left = std::exchange(budget, step_budget);
    if (!faulted_ && !defers) initiator.advance();
    sends.advance_hashing();
    budget -= static_cast<std::int64_t>(step_budget) - left;
    if (!grants.review()) session_.attendant.summon_after(1ms);
    if (outbox.notices() > most_notices_) violation("requests without ever reading their answers");
    if (!faulted_ && !outbox.empty()) {
      const std::uint64_t poured = outbox.pump(step_budget);
      bytes_relayed.add(poured);
      budget -= static_cast<std::int64_t>(poured);
    }
    worked = budget < static_cast<std::int64_t>(step_budget);
  } while (due_.load(std::memory_order_relaxed) != 0 && budget > 0);
  if (budget <= 0 || sends.is_hashing() || (defers && initiator.has_work())) {
    due_.fetch_or(backlog, std::memory_order_relaxed);
    // Our caller is likely to come back for it, and the service thread would only get in its way.
    session_.attendant.summon_after(1ms);
  }
  return worked;
}

/// False if the budget ran out first.
bool Control::receive_all() {
  while (!session_.status().has(Status::halted)) {
    if (budget <= 0) return false;
    const Bytes destination = faulted_                      ? Bytes()
                              : responder_.expects_pieces() ? responder_.destination()
                              : initiator.expects_pieces()  ? initiator.destination()
                                                            : Bytes();
    const link::Record record = inlet_.peek(destination.data() == nullptr ? Bytes() : destination);
    if (!record) break;
    budget -= record.size + 256;
    if (record.mark == link::Mark::piece) {
      if (!faulted_) take_piece(record, destination);
      inlet_.release();
      continue;
    }
    Notice notice;
    if (record.mark == link::Mark::notice) {
      std::memcpy(static_cast<void*>(&notice), record.data,
                  std::min<std::size_t>(record.size, sizeof notice));
    }
    inlet_.release();
    // Messages that had arrived before a fault may still be waiting behind their fences.
    if (!faulted_ || notice.kind == Kind::settled) handle(notice);
  }
  return true;
}

void Control::take_piece(link::Record record, Bytes destination) {
  const bool of_put = responder_.expects_pieces();
  if (of_put && destination.empty()) return fault(revoked_by_us());
  if (record.size == 0 || record.size > destination.size())
    return violation("bytes that belong to no transfer");
  if (destination.data() != nullptr && destination.data() != record.data) {
    std::memcpy(destination.data(), record.data, record.size);
  }
  bytes_relayed.add(record.size);
  if (of_put) return responder_.advance(record.size);
  initiator.advance_get(record.size);
}

void Control::handle(const Notice& notice) {
  const bool amid_pieces = responder_.expects_pieces() || initiator.expects_pieces();
  switch (notice.kind) {
    case Kind::ping:
    case Kind::pong:
      return pings.handle(notice);
    case Kind::goodbye:
      if (session_.status().has(Status::peer_closed)) break;
      goodbye_ = notice;
      sends.fail_all(peer_has_closed());
      return session_.note_peer_closed();
    case Kind::get:
    case Kind::put:
    case Kind::fetch_add:
    case Kind::compare_swap:
      if (amid_pieces) break;
      return responder_.handle(notice);
    case Kind::data:
    case Kind::answer:
      if (amid_pieces) break;
      return initiator.handle(notice);
    case Kind::permit:
    case Kind::unpermit:
      return initiator.handle(notice);
    case Kind::unpermitted:
      return grants.note_unpermitted(notice.id);
    case Kind::settled:
      return fences.note_settled_at_peer(notice.id);
    case Kind::want:
    case Kind::want_digest:
    case Kind::taken:
      return sends.handle(notice);
    case Kind::pushed:
    case Kind::digest:
    case Kind::withdraw:
      return receives.handle(notice);
  }
  violation("a control record that makes no sense");
}

void Control::end_everything(const Error& cause) {
  const Status& status = session_.status();
  const Error for_ours =
      status.has(Status::peer_closed) && !status.has(Status::halted) ? peer_has_closed() : cause;
  faulted_ = true;
  fences.stop();
  outbox.clear();
  initiator.fail_all(for_ours);
  grants.close_all();
  sends.fail_all(for_ours);
  receives.fail_all(cause);
  outbox.clear();
}

void Control::dismantle() {
  const std::lock_guard lock(mutex_);
  remote = nullptr;
  end_everything(session_.why_halted());
}

void Control::fault(const Error& error) {
  faulted_ = true;
  if (error == Errc::protocol) {
    session_.halt(error);
  } else {
    session_.fail(error);
  }
  prompt();
}

void Control::wake() { session_.wake_everyone(); }

void Control::complete(Completion completion) { session_.completions.add(std::move(completion)); }

}  // namespace hawser::core
