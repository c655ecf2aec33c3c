#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "connection/side.hpp"
#include "service/task.hpp"

namespace hawser::core {

/// Speaks on the control lane, on whichever thread gets to it first, and is the completion direction.
class Control final : public Side {
 public:
  explicit Control(Session& session);

  /// Takes what has arrived and sends what is due. True if there was anything. Any thread.
  bool serve();
  /// Whether this thread is inside `serve`, which will then look again before it returns.
  bool prompt_if_serving();

  Result<std::chrono::nanoseconds> check(Deadline deadline);
  bool ready() override;

  /// Tells the peer that we are closing, and how much we had read.
  void say_goodbye(std::uint64_t tally);
  /// Only once the status says `peer_closed`.
  std::uint64_t peer_tally() const { return peer_tally_; }

 private:
  enum class Kind : std::uint64_t { ping = 1, pong = 2, goodbye = 3 };
  struct Notice {
    Kind kind;
    std::uint64_t value;
  };

  void handle(link::Record record);
  void send_what_is_due();
  bool post(Notice notice);
  std::optional<std::chrono::nanoseconds> answer();

  link::Inlet& inlet_;
  link::Outlet& outlet_;
  bool checking_ = false;

  std::mutex mutex_;
  bool look_again_ = false;
  // One ping is in flight at a time, so a stopped peer's lane never fills with them.
  std::uint64_t pings_wanted_ = 0;
  std::uint64_t pings_sent_ = 0;
  std::uint64_t pings_answered_ = 0;
  service::Clock::time_point ping_time_;
  std::chrono::nanoseconds round_trip_{};
  bool pong_due_ = false;
  std::optional<std::uint64_t> goodbye_due_;
  std::uint64_t peer_tally_ = 0;
};

}  // namespace hawser::core
