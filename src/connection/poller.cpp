#include <hawser/poller.hpp>

#include "connection/attempt.hpp"
#include "connection/backlog.hpp"
#include "connection/calls.hpp"
#include "connection/poll_set.hpp"
#include "os/try.hpp"

namespace hawser {

using core::is_ours;
using core::unusable;

Result<Poller> Poller::create(std::optional<std::chrono::nanoseconds> spin) {
  HAWSER_LET(settings, link::Settings::resolve({.spin = spin}));
  HAWSER_LET(set, core::PollSet::create(settings.spin));
  return Poller(std::move(set));
}

Poller::Poller(std::shared_ptr<core::PollSet> set) noexcept : set_(std::move(set)) {}

Poller::Poller(Poller&& other) noexcept = default;

Poller& Poller::operator=(Poller&& other) noexcept {
  Poller taken(std::move(other));
  set_.swap(taken.set_);
  return *this;
}

Poller::~Poller() {
  if (is_ours(set_)) set_->clear();
}

Result<void> Poller::add(Connection& connection, Direction direction, std::uint64_t tag) {
  if (!is_ours(set_)) return unusable(set_, "Poller");
  const auto& session = connection.session_;
  if (!core::is_open(session)) return unusable(session, "connection");
  return set_->add(session->side(direction), {tag, direction});
}

Result<void> Poller::add(Listener& listener, std::uint64_t tag) {
  if (!is_ours(set_)) return unusable(set_, "Poller");
  const auto& backlog = listener.backlog_;
  if (!is_ours(backlog) || backlog->closed()) return unusable(backlog, "listener");
  return set_->add(*backlog, {tag});
}

Result<void> Poller::add(Connecting& connecting, std::uint64_t tag) {
  if (!is_ours(set_)) return unusable(set_, "Poller");
  if (!connecting.pending()) return unusable(connecting.attempt_, "attempt to connect");
  return set_->add(*connecting.attempt_, {tag});
}

void Poller::remove(Connection& connection, Direction direction) noexcept {
  if (is_ours(set_) && connection.session_) set_->remove(connection.session_->side(direction));
}

void Poller::remove(Listener& listener) noexcept {
  if (is_ours(set_) && listener.backlog_) set_->remove(*listener.backlog_);
}

void Poller::remove(Connecting& connecting) noexcept {
  if (is_ours(set_) && connecting.attempt_) set_->remove(*connecting.attempt_);
}

Result<std::span<Event>> Poller::wait(std::span<Event> events, Deadline deadline) {
  if (!is_ours(set_)) return unusable(set_, "Poller");
  if (events.empty()) return Error(Errc::invalid_argument, "wait needs room for at least one event");
  return set_->wait(events, deadline);
}

void Poller::wake() noexcept {
  if (is_ours(set_)) set_->wake();
}

Result<int> Poller::descriptor() {
  if (!is_ours(set_)) return unusable(set_, "Poller");
  return set_->expose();
}

}  // namespace hawser
