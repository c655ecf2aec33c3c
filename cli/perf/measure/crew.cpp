#include "perf/measure/crew.hpp"

#include <sys/eventfd.h>

#include <csignal>

#include "common/failure.hpp"
#include "perf/measure/payloads.hpp"

namespace hawser::cli::perf {
namespace {

using namespace std::chrono_literals;

// A signal ends a blocking system call at no cost to the calls before it, which a time-out on each would
// have.
constexpr int wake_signal = SIGUSR1;

}  // namespace

Crew::Crew() : ended_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot create an eventfd")) {
  struct sigaction no_restart {};
  no_restart.sa_handler = [](int) {};
  sigaction(wake_signal, &no_restart, nullptr);
}

void Crew::start() {
  for (const auto& lane : lanes_) {
    Worker& worker = workers_.emplace_back();
    worker.thread = std::thread([this, &lane = *lane, &worker] { run(lane, worker); });
  }
}

void Crew::run(Lane& lane, Worker& worker) noexcept {
  sigset_t wake{};
  sigaddset(&wake, wake_signal);
  pthread_sigmask(SIG_UNBLOCK, &wake, nullptr);
  bool matters = false;
  try {
    lane.run();
  } catch (const std::exception& failure) {
    // Once we have finished measuring, the peer may take its end away at any moment.
    matters = lane.meter.phase() < Phase::closing || dynamic_cast<const Corruption*>(&failure) != nullptr;
    const std::lock_guard lock(mutex_);
    if (matters && !failure_) failure_ = std::current_exception();
  }
  if (!matters && lane.meter.phase() >= Phase::closing) lane.drain();
  worker.done = true;
  eventfd_write(ended_.get(), 1);
}

void Crew::enter(Phase phase) noexcept {
  for (const auto& lane : lanes_) lane->meter.enter(phase);
}

void Crew::stop() noexcept {
  enter(Phase::over);
  for (const auto& lane : lanes_) lane->interrupt();
  for (Worker& worker : workers_) {
    if (!worker.thread.joinable()) continue;
    // Again and again, because one may arrive just before the thread blocks.
    for (; !worker.done; std::this_thread::sleep_for(500us))
      pthread_kill(worker.thread.native_handle(), wake_signal);
    worker.thread.join();
  }
}

Tally Crew::tally() const noexcept {
  Tally total;
  for (const auto& lane : lanes_) lane->meter.add_to(total);
  return total;
}

bool Crew::check() {
  eventfd_t ignored = 0;
  eventfd_read(ended_.get(), &ignored);
  const bool all_ended =
      std::ranges::all_of(workers_, [](const Worker& worker) { return worker.done.load(); });
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return all_ended;
}

}  // namespace hawser::cli::perf
