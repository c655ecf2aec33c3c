#include "socket.hpp"

#include "inet.hpp"

namespace rdma_drv {
namespace {

using hawser::Direction;
using Clock = hawser::Deadline::Clock;

// A node that has been dropped may never read again.
constexpr std::chrono::seconds distribution_linger{5};

}  // namespace

Socket::Socket(ErlDrvPort port, hawser::Connection connection, const Settings& settings, Mode mode)
    : port_(port),
      connection_(std::move(connection)),
      keepalive_(settings.options.keepalive),
      inbox_(port, connection_, mode),
      outbox_(port, connection_),
      readable_(port),
      writable_(port),
      gathers_(connection_.path().transport == hawser::Transport::tcp) {
  if (inbox_.wanted()) turn_again();
}

Socket::~Socket() {
  if (!closing_) connection_.abort();
  dispose(port_, std::move(connection_));
}

void Socket::call(std::string_view verb, Request& arguments, Reply& reply) {
  // The runtime still passes on calls to a closed port that is delivering.
  if (closing_) return reply.refusal("closed");
  if (verb == "admits") return reply.outcome(outbox_.admits(arguments.integer()));
  if (verb == "peername") return reply.address(connection_.peer_address());
  if (verb == "sockname") return reply.address(connection_.local_address());
  if (verb == "info") return describe(reply);
  if (verb == "getstat") {
    if (ticks_quietly() && !turn_due_) turn();  // Takes in what has come.
    reply.tuple(4).atom("ok").integer(inbox_.received().packets).integer(outbox_.sent().packets);
    reply.integer(outbox_.queued());
    return;
  }
  if (verb == "keepalive") {
    const std::chrono::milliseconds time(arguments.integer());
    const auto outcome = connection_.set_keepalive(time);
    if (outcome) keepalive_ = time;
    return reply.outcome(outcome);
  }
  if (verb == "recv") {
    if (const char* reason = inbox_.ask()) return reply.refusal(reason);
    // What has arrived is there even for a time-out of zero.
    inbox_.fill(hawser::one_turn);
    polling_ = true;
  } else if (verb == "give_up") {
    inbox_.caller().give_up();
  } else if (verb == "cancel") {
    inbox_.caller().refuse("canceled");
  } else if (verb == "setopts") {
    inbox_.set_options(arguments);
  } else if (verb == "hold" || verb == "resume") {
    inbox_.hold(verb == "hold");
  } else if (verb == "limit") {
    inbox_.limit(arguments.integer());
  } else if (verb == "distribute") {
    inbox_.distribute();
  } else {
    return reply.refusal("einval");
  }
  if (inbox_.wanted() || inbox_.ended()) turn_again();
  reply.atom("ok");
}

std::string Socket::control(unsigned operation, std::string_view request) {
  using enum inet::Operation;
  if (closing_) return inet::refusal("enotconn");
  const auto asked = static_cast<inet::Operation>(operation);
  if (asked == peername) return inet::address(connection_.peer_address());
  if (asked == sockname) return inet::address(connection_.local_address());
  if (asked == getstat)
    return inet::getstat(request, inbox_.received(), outbox_.sent(), outbox_.queued_bytes());
  if (!inbox_.distributing()) return {};
  inet::Tuning tuning{nodelay_, outbox_.watermarks()};
  if (asked == getopts) return inet::getopts(request, tuning, connection_.path());
  if (asked != setopts) return {};
  std::string answer = inet::setopts(request, tuning);
  outbox_.watermarks() = tuning.watermarks;
  nodelay_ = tuning.nodelay;
  gathers_ = !nodelay_ || connection_.path().transport == hawser::Transport::tcp;
  return answer;
}

void Socket::describe(Reply& reply) const {
  const hawser::Path& path = connection_.path();
  reply.tuple(2).atom("ok").map(keepalive_ ? 5 : 4);
  reply.atom("transport").atom(to_string(path.transport));
  reply.atom("path").binary(path.to_string());
  reply.atom("send_window").integer(path.send_window);
  reply.atom("receive_window").integer(path.receive_window);
  if (keepalive_) reply.atom("keepalive").integer(*keepalive_ / std::chrono::milliseconds(1));
}

void Socket::output(ErlIOVec& packet) {
  if (closing_) return;
  if (gathers_ && std::exchange(sent_this_turn_, true)) {
    outbox_.queue(packet);
  } else {
    const bool first_in_line = outbox_.empty();
    outbox_.send(packet, packet.size == 0 && ticks_quietly() ? hawser::more : hawser::More::no);
    if (first_in_line && !outbox_.empty()) outbox_.drain();
  }
  // An answer may follow, though not to a tick.
  polling_ |= packet.size > 0 && inbox_.wanted();
  if (polling_ || gathers_ || !outbox_.empty()) turn_again();
}

// In shared memory, `more` holds back only the wake-up. A node has no use for a tick until it next counts
// packets, so it looks for ticks then, and an idle link wakes nobody.
bool Socket::ticks_quietly() const {
  return inbox_.distributing() && connection_.path().transport == hawser::Transport::shm;
}

void Socket::wake() {
  if (closing_) return wind_down();
  if (!turn_due_) turn();
}

void Socket::timeout() {
  turn_due_ = false;
  if (closing_) return wind_down();
  if (!inbox_.ended()) return turn();
  if (inbox_.held()) return;
  // An exit drops the queue and destroys the socket, and a peer that has only half-closed still reads.
  if (inbox_.distributing()) return static_cast<void>(driver_exit(port_, 0));
  must_exit_ = true;
  begin_closing();
}

void Socket::turn() {
  sent_this_turn_ = false;
  const Effort out = outbox_.drain();
  const Effort in = inbox_.fill(polling_ || out.moved_data() ? hawser::one_turn : hawser::no_wait);
  polling_ = in.wants_another_turn() || out.wants_another_turn();
  // While we poll, the descriptors may stay readable, and would only keep the runtime's poll thread busy.
  watch(writable_, Direction::send, !polling_ && !outbox_.empty());
  watch(readable_, Direction::receive, !polling_ && inbox_.wanted());
  if (polling_ || inbox_.ended()) turn_again();
  if (polling_) yield(in.exhausted() || out.exhausted());
}

void Socket::turn_again() {
  if (!std::exchange(turn_due_, true)) driver_set_timer(port_, 0);
}

void Socket::yield(bool long_turn) {
  // Otherwise the next turn would come before the processes that this one has woken.
  erl_drv_consume_timeslice(port_, 100);
  // A scheduler that runs only ports does not look at the clock, and its timers would stand still. A look in
  // every short turn would slow a round trip down.
  if (long_turn || ++short_turns_ % 32 == 0) erl_drv_monotonic_time(ERL_DRV_NSEC);
}

// Descriptors are made on first need, as many sockets never wait in one of the directions.
void Socket::watch(Watch& watch, Direction direction, bool wanted) {
  if (wanted && !watch.is_open()) {
    if (const auto opened = watch.open(connection_.descriptor(direction)); !opened) {
      outbox_.fail(opened.error());
      inbox_.end(opened.error());
    }
  }
  watch.set(wanted);
}

void Socket::flush() {
  must_exit_ = false;
  begin_closing();
}

void Socket::begin_closing() {
  closing_ = true;
  if (inbox_.distributing()) give_up_at_ = Clock::now() + distribution_linger;
  // A peer that is itself waiting to send would otherwise never read.
  inbox_.abandon();
  wind_down();
}

void Socket::wind_down() {
  const Effort out = outbox_.drain();
  const Effort in = inbox_.fill(hawser::no_wait);
  const Clock::duration left = give_up_at_ - Clock::now();
  if (left.count() <= 0) {
    connection_.abort();
    return outbox_.release();
  }
  if (outbox_.empty()) {
    const bool undelivered =
        connection_.half_close() && connection_.flush(hawser::no_wait).is(hawser::Errc::would_block);
    if (!undelivered) {
      outbox_.release();
      if (must_exit_) driver_exit(port_, 0);
      return;
    }
  }
  watch(writable_, Direction::send, true);
  watch(readable_, Direction::receive, inbox_.wanted());
  if (in.wants_another_turn() || out.wants_another_turn() || !writable_.is_open()) {
    driver_set_timer(port_, 0);
    yield(true);
  } else if (give_up_at_ != Clock::time_point::max()) {
    driver_set_timer(port_, std::chrono::ceil<std::chrono::milliseconds>(left).count());
  }
}

}  // namespace rdma_drv
