#pragma once

#include <chrono>
#include <optional>

#include "connection/transfer/context.hpp"

namespace hawser::core {

/// The questions of `check`. One is in flight at a time, so a stopped peer's lane never fills with them.
class Pings {
 public:
  explicit Pings(Context& context) : context_(context) {}

  /// Only an answer to a ping that leaves from now on will count.
  void ask() {
    wanted_ = sent_ + 1;
    send_if_wanted();
  }
  std::optional<std::chrono::nanoseconds> answer() const {
    return answered_ == wanted_ ? std::optional(round_trip_) : std::nullopt;
  }

  void handle(const Notice& notice) {
    if (notice.kind == Kind::ping) return context_.outbox.post({Kind::pong});
    if (answered_ == sent_) return context_.violation("an answer to no check");
    ++answered_;
    round_trip_ = Clock::now() - sent_at_;
    send_if_wanted();
    context_.wake();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void send_if_wanted() {
    if (sent_ == wanted_ || answered_ < sent_) return;
    ++sent_;
    sent_at_ = Clock::now();
    context_.outbox.post({Kind::ping});
  }

  Context& context_;
  std::uint64_t wanted_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t answered_ = 0;
  Clock::time_point sent_at_;
  std::chrono::nanoseconds round_trip_{};
};

}  // namespace hawser::core
