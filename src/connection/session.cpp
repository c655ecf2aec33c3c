#include "connection/session.hpp"

#include <fmt/core.h>

#include "connection/ledger.hpp"
#include "os/log.hpp"

namespace hawser::core {

Session::Session(handshake::Established established)
    : established_(std::move(established)),
      sender(*this, established_.peer_max_message),
      receiver(*this),
      control(*this),
      closing(*this),
      attendant_(*this) {
  link().start(*this);
  attendant_.start();
  ledger().open(*this);
}

Session::~Session() { release(); }

Side& Session::side(Direction direction) {
  if (direction == Direction::receive) return receiver;
  if (direction == Direction::send) return sender;
  return control;
}

Statistics Session::statistics() const {
  Statistics now{.bytes_sent = sender.bytes(),
                 .bytes_received = receiver.bytes(),
                 .messages_sent = sender.messages(),
                 .messages_received = receiver.messages(),
                 .stalls = sender.stalls(),
                 .sleeps = sender.sleeps() + receiver.sleeps() + control.sleeps(),
                 .connections = 1,
                 .fallbacks = established_.fallbacks};
  const bool ended_in_order = status_.has(Status::peer_closed) && !status_.has(Status::halted);
  now.errors = status_.has(Status::failed) && !ended_in_order ? 1 : 0;
  const std::lock_guard lock(link_mutex_);
  const link::Counts counts = established_.link ? link().counts() : final_counts_;
  now.work_requests = counts.work_requests;
  now.bytes_sent_without_copy = counts.bytes_sent_without_copy;
  return now;
}

std::uint64_t Session::activity() const {
  return sender.bytes() + sender.messages() + receiver.bytes() + receiver.messages();
}

void Session::notify(link::Party party) {
  if (party == link::Party::receiver) return receiver.bell.ring();
  if (party == link::Party::sender) return sender.bell.ring();
  if (!control.prompt_if_serving()) attendant_.summon();
}

void Session::fail(const Error& error) {
  if (status_.has(Status::closed) || !status_.fail(error, false)) return;
  wake_everyone();
  attendant_.summon();
}

Error Session::halt(const Error& error) {
  if (!status_.has(Status::closed) && status_.fail(error, true)) {
    wake_everyone();
    const std::lock_guard lock(link_mutex_);
    if (established_.link) link().shut();
  }
  return why_halted();
}

void Session::note_peer_closed() {
  status_.set(Status::peer_closed);
  sender.bell.ring();
  control.bell.ring();
}

void Session::note_closing() {
  status_.set(Status::closing);
  receiver.bell.ring();
  control.bell.ring();
}

void Session::release() {
  if (status_.has(Status::closed)) return;
  for (Side* each : std::initializer_list<Side*>{&sender, &receiver, &control}) each->leave_poller();
  attendant_.stop();
  sender.stop_timer();
  status_.set(Status::closed | Status::closing);
  std::unique_ptr<link::Link> last;
  {
    const std::lock_guard lock(link_mutex_);
    final_counts_ = link().counts();
    last = std::move(established_.link);
  }
  last.reset();
  wake_everyone();
  ledger().close(*this);
  if (statistics().errors > 0) {
    os::log(fmt::format("the connection to {} failed: {}", meeting().peer.to_string(),
                        status_.cause().message()));
  }
}

Error Session::why_halted() const {
  if (status_.has(Status::halted)) return status_.cause();
  return {Errc::closed, "the connection is closed"};
}

Error Session::why_sending_ended() {
  if (status_.has(Status::halted)) return status_.cause();
  // A goodbye may lie unread ahead of the link's end.
  control.serve();
  if (status_.has(Status::peer_closed)) return {Errc::broken_pipe, "the peer has closed the connection"};
  return status_.cause();
}

void Session::wake_everyone() {
  sender.bell.ring();
  receiver.bell.ring();
  control.bell.ring();
}

}  // namespace hawser::core
