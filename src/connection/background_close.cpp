#include "connection/background_close.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <cstdlib>
#include <unordered_map>

#include "connection/session.hpp"
#include "os/log.hpp"

namespace hawser::core {
namespace {

using namespace std::chrono_literals;

class BackgroundCloses {
 public:
  static BackgroundCloses& get() { return os::per_process<BackgroundCloses>(); }

  void add(Session& session) {
    [[maybe_unused]] static const int waits_at_exit = std::atexit([] { get().wait_at_exit(); });
    std::unique_lock lock(mutex_);
    closes_.try_emplace(&session, session).first->second.task.run_soon();
    // From a destructor that runs after the wait at exit.
    if (exiting_) ended_.wait(lock, [this] { return closes_.empty(); });
  }

  /// Leaves `session` with the caller if its close has ended.
  void adopt(std::unique_ptr<Session>& session) {
    const std::lock_guard lock(mutex_);
    if (const auto found = closes_.find(session.get()); found != closes_.end())
      found->second.owned = std::move(session);
  }

 private:
  struct Close {
    explicit Close(Session& session) : task([this, &session] { get().advance(session, *this); }) {}

    std::unique_ptr<Session> owned;
    service::Clock::duration interval = 50us;
    service::Task task;
  };

  // Not every link can announce delivery, so this polls, as a blocking close does.
  void advance(Session& session, Close& close) {
    const auto outcome = session.closing.close(no_wait);
    if (outcome.is(Errc::would_block)) {
      close.task.run_after(close.interval);
      close.interval = std::min<service::Clock::duration>(close.interval * 3 / 2, 20ms);
      return;
    }
    if (!outcome) {
      os::log(fmt::format("closing the connection to {} in the background failed: {}",
                          session.meeting().peer.to_string(), outcome.error().message()));
    }
    session.release();
    std::unique_lock lock(mutex_);
    const auto ended = closes_.extract(&session);
    ended_.notify_all();
    lock.unlock();
  }

  void wait_at_exit() {
    std::unique_lock lock(mutex_);
    exiting_ = true;
    ended_.wait(lock, [this] { return closes_.empty(); });
  }

  std::mutex mutex_;
  std::condition_variable ended_;
  std::unordered_map<const Session*, Close> closes_;
  bool exiting_ = false;
};

}  // namespace

void close_in_background(Session& session) {
  session.sender.leave_poller();
  session.note_detached();
  BackgroundCloses::get().add(session);
}

void leave_to_background(std::unique_ptr<Session> session) { BackgroundCloses::get().adopt(session); }

}  // namespace hawser::core
