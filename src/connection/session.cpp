#include "connection/session.hpp"

#include <fmt/format.h>

#include "connection/ledger.hpp"
#include "os/log.hpp"

namespace hawser::core {

Error peer_has_closed() { return {Errc::broken_pipe, "the peer has closed the connection"}; }

Session::Session(handshake::Established established)
    : established_(std::move(established)),
      control(*this),
      sender(*this, established_.peer_max_message),
      receiver(*this),
      completions(*this),
      remote_memory(*this),
      closing(*this),
      attendant(*this) {
  link().start(*this);
  attendant.start();
  ledger().open(*this);
}

Session::~Session() { release(); }

Side& Session::side(Direction direction) {
  if (direction == Direction::receive) return receiver;
  if (direction == Direction::send) return sender;
  return completions;
}

Statistics Session::statistics() const {
  Statistics now{.bytes_sent = sender.bytes() + control.sends.bytes.get(),
                 .bytes_received = receiver.bytes() + control.receives.bytes.get(),
                 .messages_sent = sender.messages() + control.sends.messages.get(),
                 .messages_received = receiver.messages() + control.receives.messages.get(),
                 .stalls = sender.stalls(),
                 .sleeps = sender.sleeps() + receiver.sleeps() + completions.sleeps(),
                 .remote_operations = remote_memory.operations(),
                 .remote_bytes = remote_memory.bytes(),
                 .bytes_relayed = control.bytes_relayed.get() + remote_memory.bytes_bounced(),
                 .pin_failures = remote_memory.pin_failures(),
                 .connections = 1,
                 .fallbacks = established_.fallbacks};
  const bool ended_in_order =
      status_.has(Status::peer_closed | Status::parted) && !status_.has(Status::halted);
  now.errors = status_.has(Status::failed) && !ended_in_order ? 1 : 0;
  const std::lock_guard lock(link_mutex_);
  const link::Counts counts = established_.link ? link().counts() : final_counts_;
  now.work_requests = counts.work_requests;
  now.bytes_sent_without_copy =
      std::min(counts.bytes_sent_without_copy + control.sends.bytes_without_copy.get(), now.bytes_sent);
  return now;
}

std::uint64_t Session::signs_of_life() const {
  const std::lock_guard lock(link_mutex_);
  return established_.link ? link().signs_of_life() : 0;
}

std::uint64_t Session::activity() const {
  return sender.bytes() + sender.messages() + receiver.bytes() + receiver.messages();
}

void Session::notify(link::Party party) {
  if (party == link::Party::receiver) return receiver.bell.ring();
  if (party == link::Party::sender) return sender.bell.ring();
  if (!control.prompt()) attendant.summon();
}

void Session::fail(const Error& error) {
  if (status_.has(Status::closed) || !status_.fail(error, false)) return;
  wake_everyone();
  attendant.summon();
}

Error Session::halt(const Error& error) {
  if (!status_.has(Status::closed) && status_.fail(error, true)) {
    wake_everyone();
    attendant.summon();
    const std::lock_guard lock(link_mutex_);
    if (established_.link) link().shut();
  }
  return why_halted();
}

void Session::note_peer_closed() {
  status_.set(Status::peer_closed);
  sender.bell.ring();
  completions.bell.ring();
}

void Session::note_closing() {
  status_.set(Status::closing);
  receiver.bell.ring();
  completions.bell.ring();
}

void Session::release() {
  if (status_.has(Status::closed)) return;
  for (Side* each : std::initializer_list<Side*>{&sender, &receiver, &completions}) {
    each->leave_poller();
    each->bell.set_rouser({});
  }
  remote_memory.close_gate();
  attendant.stop();
  sender.stop_timer();
  completions.stop_timer();
  status_.set(Status::closed | Status::closing);
  std::unique_ptr<link::Link> last;
  {
    const std::lock_guard lock(link_mutex_);
    final_counts_ = link().counts();
    last = std::move(established_.link);
  }
  // The link goes first, as the device may touch Buffers until then.
  last.reset();
  control.dismantle();
  receiver.dismantle();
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

Error Session::why_unusable() {
  if (status_.has(Status::halted)) return status_.cause();
  // A goodbye may lie unread ahead of the link's end.
  control.serve();
  if (status_.has(Status::peer_closed)) return peer_has_closed();
  return status_.has(Status::failed) ? status_.cause() : why_halted();
}

void Session::wake_everyone() {
  sender.bell.ring();
  receiver.bell.ring();
  completions.bell.ring();
}

}  // namespace hawser::core
