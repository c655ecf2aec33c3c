#include <hawser/listener.hpp>

#include "connection/backlog.hpp"
#include "connection/owner.hpp"
#include "handshake/sockets.hpp"
#include "os/try.hpp"

namespace hawser {
namespace core {

Backlog::Backlog(std::vector<os::Descriptor> sockets, const link::Settings& settings)
    : address_(handshake::local_address(sockets.front())), limit_(settings.backlog), room_made_([this] {
        if (acceptor_) acceptor_->resume();
      }) {
  const auto has_room = [this] {
    if (waiting() < limit_) return true;
    // Set before the second look, so an accept in between is seen by one of us.
    was_full_.store(true);
    return waiting() < limit_;
  };
  service::call([&] {
    acceptor_ = std::make_unique<handshake::Acceptor>(
        std::move(sockets), settings, has_room,
        [this](handshake::Established established) { deliver(std::move(established)); });
  });
}

Backlog::~Backlog() { stop(); }

Result<Connection> Backlog::accept(Deadline deadline) {
  auto connection = take(deadline);
  if (connection && was_full_.exchange(false)) room_made_.run_soon();
  return connection;
}

void Backlog::stop() {
  leave_poller();
  if (closed()) return;
  service::call([this] {
    acceptor_.reset();
    close({Errc::closed, "the listener is closed"});
  });
}

}  // namespace core

Listener::Listener() noexcept = default;

Listener::Listener(std::unique_ptr<core::Backlog> backlog) noexcept : backlog_(std::move(backlog)) {}

Listener::Listener(Listener&& other) noexcept = default;

Listener& Listener::operator=(Listener&& other) noexcept {
  Listener taken(std::move(other));
  backlog_.swap(taken.backlog_);
  return *this;
}

Listener::~Listener() { core::dispose(backlog_); }

Result<Connection> Listener::accept(Deadline deadline) {
  if (!core::is_ours(backlog_)) return core::unusable(backlog_, "listener");
  return backlog_->accept(deadline);
}

void Listener::close() noexcept {
  if (core::is_ours(backlog_)) backlog_->stop();
}

Address Listener::local_address() const noexcept { return backlog_ ? backlog_->address() : Address(); }

Result<int> Listener::descriptor() {
  if (!core::is_ours(backlog_)) return core::unusable(backlog_, "listener");
  return backlog_->bell.expose(-1);
}

Result<Listener> listen(std::string_view address, const Options& options) {
  HAWSER_LET(endpoint, Endpoint::parse(address));
  HAWSER_LET(settings, link::Settings::resolve(options));
  HAWSER_TRY(service::start());
  HAWSER_LET(sockets, handshake::listen_on(endpoint, settings));
  return Listener(std::make_unique<core::Backlog>(std::move(sockets), settings));
}

}  // namespace hawser
