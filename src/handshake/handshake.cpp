#include "handshake/handshake.hpp"

#include <fmt/format.h>

#include "handshake/sockets.hpp"
#include "os/log.hpp"
#include "os/random.hpp"
#include "os/try.hpp"

namespace hawser::handshake {
namespace {

using service::Clock;
using std::chrono::milliseconds;

os::Fields message_of(Kind kind) {
  return std::move(os::Fields().add_number(Tag::kind, static_cast<std::uint64_t>(kind)));
}

Error out_of_turn() { return {Errc::protocol, "the peer's hello is malformed or out of turn"}; }

}  // namespace

Handshake::Handshake(os::Descriptor socket, const link::Settings& settings, Terms terms)
    : terms_(std::move(terms)),
      channel_(std::move(socket)),
      meeting_{settings, terms_.is_client, local_address(channel_.socket()), peer_address(channel_.socket())},
      task_([this] { run(); }) {
  prepare_for_hello(channel_.socket(), settings);
  task_.run_soon();
}

void Handshake::run() {
  auto outcome = advance();
  if (outcome) outcome = channel_.flush();
  if (outcome && trial_ && trial_->agreed && channel_.flushed()) return finish(establish());
  if (outcome && Clock::now() >= terms_.expiry) outcome = timed_out();
  if (outcome && !terms_.may_hold(bytes_held()))
    outcome = Error(Errc::out_of_memory, "its hello is too long while others wait");
  if (!outcome) {
    // Every message names our versions, so this is also how the peer learns of a mismatch.
    if (outcome.is(Errc::version_mismatch) || outcome.is(Errc::no_transport)) {
      channel_.send(message_of(Kind::refusal).add_text(Tag::reason, outcome.error().message()));
      static_cast<void>(channel_.flush());
    }
    return finish(outcome.error());
  }
  const bool trial_is_timed =
      trial_ && !trial_->agreed && !parked_ && !(terms_.is_client && trial_->client_said_ready);
  task_.run_at(trial_is_timed ? std::min(trial_->expiry, terms_.expiry) : terms_.expiry);
  if (channel_.flushed()) return task_.run_when_readable(channel_.socket().get());
  task_.run_when_writable(channel_.socket().get());
}

Result<void> Handshake::advance() {
  // Bounded, so that a peer that never stops talking holds up nobody else.
  for (int messages = 0; messages < 16; ++messages) {
    HAWSER_TRY(move_on());
    if (trial_ && trial_->agreed) break;
    HAWSER_TRY(channel_.flush());
    if (!channel_.flushed()) break;
    HAWSER_LET(message, channel_.receive());
    if (!message) return {};
    HAWSER_TRY(handle(*message));
  }
  return move_on();
}

/// Says whatever it is our turn to say.
Result<void> Handshake::move_on() {
  parked_ = false;
  if (!hello_sent_) {
    if (!terms_.is_client && !greeted()) return {};
    parked_ = !terms_.has_room();
    if (!parked_) HAWSER_TRY(send_hello());
  }
  if (trial_) review_trial();
  while (terms_.is_client && greeted() && !trial_) {
    const Choice::Candidate* candidate = choice_.best();
    if (candidate == nullptr) return choice_.nothing_works();
    // A transport that hangs must leave time for the next.
    begin_trial(*candidate, (terms_.expiry - Clock::now()) / (choice_.left() > 1 ? 2 : 1));
    review_trial();
  }
  return {};
}

Result<void> Handshake::send_hello() {
  os::Fields hello = message_of(Kind::hello);
  if (terms_.is_client) {
    HAWSER_LET(token, os::random_bytes(link::token_size));
    meeting_.token = std::move(token);
    hello.add_text(Tag::token, meeting_.token);
  }
  hello.add_number(Tag::max_message, meeting_.settings.max_message).add_number(Tag::features, 0);
  choice_.offer(meeting_, hello);
  route_ = Route(channel_.socket(), meeting_);
  route_.add_to(hello);
  channel_.send(hello);
  hello_sent_ = true;
  if (!terms_.is_client) compare_routes();
  return {};
}

Result<void> Handshake::take_hello(const os::Fields& hello) {
  // Only a client's hello has a token, which also exposes two adopters of the same role.
  const auto token = hello.text(Tag::token);
  if (terms_.is_client && token) {
    return Error(Errc::protocol,
                 "the peer is a client too; the ends of an adopted socket need different roles");
  }
  if (!terms_.is_client) meeting_.token = token.value_or("");
  peer_max_message_ = hello.number(Tag::max_message).value_or(0);
  if (meeting_.token.size() != link::token_size || !greeted()) return out_of_turn();
  choice_.consider(hello);
  peer_route_ = Route(hello);
  if (terms_.is_client) compare_routes();
  return {};
}

/// After both hellos, so that a transport which could not work anyway keeps its own reason.
void Handshake::compare_routes() {
  meeting_.direct = route_.is_direct(peer_route_);
  if (const auto reason = route_.reason_to_stay(peer_route_)) choice_.keep_only(Transport::tcp, *reason);
}

Result<void> Handshake::handle(const os::Fields& message) {
  const std::uint64_t number = message.number(Tag::kind).value_or(0);
  const auto is = [&](Kind kind) { return number == static_cast<std::uint64_t>(kind); };
  if (is(Kind::refusal)) return Error(Errc::no_transport, "the peer gave up: " + peer_reason(message));
  if (!greeted()) return is(Kind::hello) ? take_hello(message) : out_of_turn();
  if (!hello_sent_) return out_of_turn();

  // Words about a transport that is out have crossed with our giving up on it.
  const Choice::Candidate* candidate = choice_.named(message.number(Tag::transport));
  if (candidate == nullptr) return {};
  const Transport transport = candidate->provider->transport;
  const bool current = trial_ && trial_->transport == transport;
  if (is(Kind::give_up)) {
    const bool tried = message.number(Tag::tried) == 1;
    choice_.rule_out(transport, (tried ? "at the peer: " : "") + peer_reason(message), tried);
    if (current) trial_.reset();
  } else if (is(Kind::attempt) && !terms_.is_client && !trial_) {
    const std::uint64_t budget =
        std::min<std::uint64_t>(message.number(Tag::milliseconds).value_or(0), 1U << 31);
    begin_trial(*candidate, std::min<Clock::duration>(milliseconds(budget), terms_.expiry - Clock::now()));
  } else if (is(Kind::step) && current) {
    trial_->waiting_step = os::Fields(message.text(Tag::step).value_or(""));
  } else if (is(Kind::ready) && current && !terms_.is_client) {
    trial_->client_said_ready = true;
  } else if (is(Kind::done) && current && terms_.is_client && trial_->client_said_ready) {
    trial_->agreed = true;
  } else {
    return out_of_turn();
  }
  return {};
}

void Handshake::begin_trial(const Choice::Candidate& candidate, Clock::duration budget) {
  trial_.emplace(Trial{candidate.provider->transport, Clock::now() + budget});
  auto setup = candidate.provider->start(meeting_, candidate.peer_description, *this);
  if (!setup) return end_trial(setup.error());
  trial_->setup = std::move(*setup);
  if (terms_.is_client) {
    const auto limit = std::max<std::int64_t>(std::chrono::ceil<milliseconds>(budget).count(), 1);
    channel_.send(about_trial(Kind::attempt).add_number(Tag::milliseconds, limit));
  }
  trial_->announced = true;
  for (const os::Fields& step : std::exchange(trial_->early_steps, {})) send(step);
}

void Handshake::review_trial() {
  if (!trial_ || trial_->agreed) return;
  if (trial_->waiting_step && terms_.may_commit())
    trial_->setup->receive(*std::exchange(trial_->waiting_step, std::nullopt));
  if (trial_->failure) return end_trial(*std::exchange(trial_->failure, std::nullopt));
  if (trial_->ready && terms_.is_client) {
    if (!std::exchange(trial_->client_said_ready, true)) channel_.send(about_trial(Kind::ready));
  } else if (trial_->ready && trial_->client_said_ready) {
    parked_ = !terms_.has_room();
    if (parked_) return;
    channel_.send(about_trial(Kind::done));
    trial_->agreed = true;
  } else if (Clock::now() >= trial_->expiry) {
    end_trial({Errc::timed_out, "it did not come up in time"});
  }
}

void Handshake::end_trial(const Error& reason) {
  // A transport that cannot apply, as shared memory between hosts, is not one that failed.
  const bool tried = trial_->announced || !terms_.is_client || reason != Errc::no_transport;
  channel_.send(
      about_trial(Kind::give_up).add_text(Tag::reason, reason.message()).add_number(Tag::tried, tried));
  choice_.rule_out(trial_->transport, reason.message(), tried);
  trial_.reset();
}

void Handshake::send(const os::Fields& step) {
  if (!trial_->announced) return trial_->early_steps.push_back(step);
  channel_.send(about_trial(Kind::step).add_fields(Tag::step, step));
  task_.run_soon();
}

void Handshake::ready() {
  trial_->ready = true;
  task_.run_soon();
}

void Handshake::give_up(const Error& reason) {
  if (!trial_->failure) trial_->failure = reason;
  task_.run_soon();
}

os::Fields Handshake::about_trial(Kind kind) const {
  return std::move(
      message_of(kind).add_number(Tag::transport, static_cast<std::uint64_t>(trial_->transport)));
}

std::size_t Handshake::bytes_held() const {
  return channel_.bytes_held() + choice_.bytes_held() +
         (trial_ && trial_->waiting_step ? trial_->waiting_step->encoded().size() : 0);
}

Error Handshake::timed_out() const {
  if (trial_)
    return {Errc::timed_out, fmt::format("timed out while setting up {}", to_string(trial_->transport))};
  if (parked_) return {Errc::timed_out, "timed out while the backlog was full"};
  return {Errc::timed_out, terms_.is_client ? "timed out: the port is open but no hello came; the server is "
                                              "stopped, its backlog is full, or it is not Hawser"
                                            : "timed out waiting for the client's hello"};
}

Established Handshake::establish() {
  task_.cancel();
  Established established{meeting_, trial_->setup->take(channel_.take_socket())};
  established.path = established.link->path();
  established.path.passed_over = choice_.passed_over(trial_->transport);
  established.peer_max_message = peer_max_message_;
  established.fallbacks = choice_.fallbacks();
  os::log(fmt::format("{} {}: {}", terms_.is_client ? "connected to" : "accepted", meeting_.peer.to_string(),
                      established.path.to_string()));
  return established;
}

void Handshake::finish(Result<Established> outcome) {
  trial_.reset();
  task_.stop();
  std::exchange(terms_.done, {})(std::move(outcome));
}

}  // namespace hawser::handshake
