#include <hawser/connect.hpp>

#include "connection/attempt.hpp"
#include "connection/owner.hpp"
#include "handshake/sockets.hpp"
#include "os/try.hpp"

namespace hawser {
namespace core {

Attempt::Attempt(Endpoint endpoint, link::Settings settings)
    : start_([this, endpoint = std::move(endpoint), settings = std::move(settings)] {
        dialer_ = std::make_unique<handshake::Dialer>(endpoint, settings,
                                                      std::bind_front(&Attempt::conclude, this));
      }) {
  start_.run_soon();
}

Attempt::Attempt(os::Descriptor socket, Role role, link::Settings settings)
    : adopted_(std::move(socket)), start_([this, role, settings = std::move(settings)] {
        handshake_ = std::make_unique<handshake::Handshake>(
            std::move(adopted_), settings,
            handshake::Handshake::Terms{.is_client = role == Role::client,
                                        .expiry = service::Clock::now() + settings.connect_timeout,
                                        .done = std::bind_front(&Attempt::conclude, this)});
      }) {
  start_.run_soon();
}

Attempt::~Attempt() {
  leave_poller();
  if (!pending_) return;
  service::call([this] {
    start_.stop();
    conclude(Error(Errc::aborted, "given up"));
  });
}

void Attempt::conclude(Result<handshake::Established> outcome) {
  dialer_.reset();
  handshake_.reset();
  if (outcome) return deliver(std::move(*outcome));
  close(outcome.error());
}

Result<Connection> Attempt::finish(Deadline deadline) {
  auto connection = take(deadline);
  if (!connection && !closed()) return connection;
  pending_ = false;
  leave_poller();
  // Asked again, as the attempt may have failed just after this call's own deadline.
  return connection ? std::move(connection) : take(no_wait);
}

}  // namespace core

namespace {

Result<link::Settings> prepare(const Options& options, Deadline deadline) {
  if (!deadline.waits()) {
    return Error(Errc::invalid_argument, "to connect without waiting, use start_connect or start_adopt");
  }
  HAWSER_LET(settings, link::Settings::resolve(options));
  const auto now = Deadline::Clock::now();
  settings.connect_timeout = std::min(settings.connect_timeout, std::max(deadline.expiry(), now) - now);
  HAWSER_TRY(service::start());
  return std::move(settings);
}

Result<Connecting> dial(std::string_view address, const Options& options, Deadline deadline) {
  HAWSER_LET(endpoint, Endpoint::parse(address));
  if (endpoint.port == 0) {
    return Error(Errc::invalid_argument, "cannot connect to port 0; use the port that the listener picked");
  }
  HAWSER_LET(settings, prepare(options, deadline));
  return Connecting(std::make_unique<core::Attempt>(std::move(endpoint), std::move(settings)));
}

Result<Connecting> take_over(int descriptor, Role role, const Options& options, Deadline deadline) {
  HAWSER_LET(socket, handshake::adopt_socket(descriptor));
  HAWSER_LET(settings, prepare(options, deadline));
  return Connecting(std::make_unique<core::Attempt>(std::move(socket), role, std::move(settings)));
}

}  // namespace

Connecting::Connecting() noexcept = default;

Connecting::Connecting(std::unique_ptr<core::Attempt> attempt) noexcept : attempt_(std::move(attempt)) {}

Connecting::Connecting(Connecting&& other) noexcept = default;

Connecting& Connecting::operator=(Connecting&& other) noexcept {
  Connecting taken(std::move(other));
  attempt_.swap(taken.attempt_);
  return *this;
}

Connecting::~Connecting() { core::dispose(attempt_); }

Result<Connection> Connecting::finish(Deadline deadline) {
  if (!pending()) return core::unusable(attempt_, "attempt to connect");
  return attempt_->finish(deadline);
}

bool Connecting::pending() const noexcept { return core::is_ours(attempt_) && attempt_->pending(); }

Result<int> Connecting::descriptor() {
  if (!core::is_ours(attempt_)) return core::unusable(attempt_, "attempt to connect");
  return attempt_->bell.expose(-1);
}

Result<Connecting> start_connect(std::string_view address, const Options& options) {
  return dial(address, options, forever);
}

Result<Connection> connect(std::string_view address, const Options& options, Deadline deadline) {
  HAWSER_LET(connecting, dial(address, options, deadline));
  return connecting.finish();
}

Result<Connection> connect(std::string_view address, Deadline deadline) {
  return connect(address, {}, deadline);
}

Result<Connecting> start_adopt(int socket, Role role, const Options& options) {
  return take_over(socket, role, options, forever);
}

Result<Connection> adopt(int socket, Role role, const Options& options, Deadline deadline) {
  HAWSER_LET(connecting, take_over(socket, role, options, deadline));
  return connecting.finish();
}

}  // namespace hawser
