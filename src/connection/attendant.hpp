#pragma once

#include <atomic>
#include <cstdint>

#include "service/task.hpp"

namespace hawser::core {

class Session;

/// The service thread's part in a connection: it serves the control lane while the program is elsewhere,
/// and notices a peer whose host has gone silent.
class Attendant {
 public:
  explicit Attendant(Session& session);

  void start();
  void summon() { attention_.run_soon(); }
  void summon_after(service::Clock::duration delay) { attention_.run_after(delay); }
  /// Any thread.
  void set_keepalive(std::chrono::nanoseconds keepalive);
  void stop();

 private:
  void attend();
  void probe();
  void schedule_probe();
  void set_ticking(bool ticking);

  Session& session_;
  std::uint64_t activity_seen_ = 0;
  std::uint64_t turns_seen_ = 0;
  service::Clock::duration stand_down_{};
  bool ticking_ = false;
  std::atomic<std::chrono::nanoseconds> wanted_keepalive_;
  std::chrono::nanoseconds keepalive_;  // In force. The service thread's own.
  unsigned silent_probes_ = 0;
  service::Task attention_;
  service::Task probing_;
};

}  // namespace hawser::core
