#include "connection/arrivals.hpp"

#include "os/try.hpp"

namespace hawser::core {

bool Arrivals::ready() {
  const std::lock_guard lock(mutex_);
  return !sessions_.empty() || closed_;
}

bool Arrivals::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_.has_value();
}

std::size_t Arrivals::waiting() const {
  const std::lock_guard lock(mutex_);
  return sessions_.size();
}

Result<Connection> Arrivals::take(Deadline deadline) {
  std::unique_lock lock(mutex_);
  const auto has_answer = [&] { return !sessions_.empty() || closed_; };
  if (!deadline.waits() && !has_answer()) {
    if (bell.exposed()) bell.arm(Bell::event_loop);
    return Error::would_block();
  }
  HAWSER_TRY(changed_.wait(lock, deadline, has_answer));
  if (closed_) return *closed_;
  Connection connection(std::move(sessions_.front()));
  sessions_.pop_front();
  return connection;
}

void Arrivals::deliver(handshake::Established established) {
  auto session = std::make_unique<Session>(std::move(established));
  const std::lock_guard lock(mutex_);
  sessions_.push_back(std::move(session));
  changed_.notify_one();
  bell.ring();
}

void Arrivals::close(const Error& reason) {
  std::deque<std::unique_ptr<Session>> untaken;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  untaken.swap(sessions_);
  closed_ = reason;
  changed_.notify_all();
  bell.ring();
}

}  // namespace hawser::core
