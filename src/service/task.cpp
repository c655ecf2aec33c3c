#include "service/task.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <array>
#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "os/readiness.hpp"
#include "os/thread.hpp"
#include "os/try.hpp"

namespace hawser::service {
namespace {

using Timers = std::multimap<Clock::time_point, Task::State*>;

/// The descriptors watched for one kind of readiness.
struct WatchSet {
  std::uint32_t events;
  os::Descriptor epoll;
  std::vector<Task::State*> task_of;  // By descriptor.
};

}  // namespace

struct Task::State : std::enable_shared_from_this<State> {
  std::function<void()> callback;
  os::Birth birth;
  Timers::node_type spare_timer;  // Empty while the timer is set. Reusing it is what avoids allocation.
  Timers::iterator timer;
  WatchSet* watching = nullptr;
  int descriptor = -1;
  bool stopped = false;
};

namespace {

thread_local bool on_service_thread = false;

class Reactor {
 public:
  Result<void> start() {
    const std::lock_guard lock(mutex_);
    if (started_) return {};
    for (WatchSet* set : {&readers_, &writers_}) {
      HAWSER_LET(epoll, os::open_epoll());
      set->epoll = std::move(epoll);
    }
    HAWSER_LET(alarm, os::Descriptor::open("cannot create a timer", [] {
                 return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
               }));
    alarm_ = std::move(alarm);
    if (!add(readers_, alarm_.get()) || !add(readers_, writers_.epoll.get())) {
      return Error::from_errno("cannot start the service thread");
    }
    HAWSER_TRY(os::start_thread("hawser", [this] { run(); }));
    started_ = true;
    return {};
  }

  void schedule(Task::State& task, Clock::time_point time) {
    const std::lock_guard lock(mutex_);
    if (!task.stopped) set_timer(task, time);
  }

  void watch(Task::State& task, int descriptor, bool for_writing) {
    WatchSet& set = for_writing ? writers_ : readers_;
    const std::lock_guard lock(mutex_);
    if (task.stopped || (task.watching == &set && task.descriptor == descriptor)) return;
    clear_watch(task);
    // Callbacks bear spurious runs, so a kernel that is out of watches only makes them poll.
    if (!add(set, descriptor)) return set_timer(task, Clock::now() + std::chrono::milliseconds(10));
    const auto index = static_cast<std::size_t>(descriptor);
    if (index >= set.task_of.size()) set.task_of.resize(2 * index + 1);
    set.task_of[index] = &task;
    task.watching = &set;
    task.descriptor = descriptor;
  }

  void cancel(Task::State& task, bool for_good) {
    std::unique_lock lock(mutex_);
    clear_timer(task);
    clear_watch(task);
    if (!for_good) return;
    task.stopped = true;
    if (!on_service_thread) run_ended_.wait(lock, [&] { return running_ != &task; });
  }

 private:
  static bool add(WatchSet& set, int descriptor) {
    epoll_event event{.events = set.events, .data = {.fd = descriptor}};
    return epoll_ctl(set.epoll.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
  }

  static void clear_watch(Task::State& task) {
    WatchSet* set = std::exchange(task.watching, nullptr);
    if (set == nullptr || set->task_of[task.descriptor] != &task) return;
    set->task_of[task.descriptor] = nullptr;
    epoll_ctl(set->epoll.get(), EPOLL_CTL_DEL, task.descriptor, nullptr);
  }

  void clear_timer(Task::State& task) {
    if (!task.spare_timer) task.spare_timer = timers_.extract(task.timer);
  }

  void set_timer(Task::State& task, Clock::time_point time) {
    if (!task.spare_timer && task.timer->first <= time) return;
    clear_timer(task);
    task.spare_timer.key() = time;
    task.timer = timers_.insert(std::exchange(task.spare_timer, {}));
    // The service thread sets the alarm itself before it sleeps.
    if (!awake_ && time < alarm_time_) set_alarm(time);
  }

  void set_alarm(Clock::time_point time) {
    alarm_time_ = time;
    // A time of zero would disarm the timer.
    const auto nanoseconds = std::max<std::int64_t>(time.time_since_epoch().count(), 1);
    const itimerspec setting{{}, {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
    timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  [[noreturn]] void run() {
    on_service_thread = true;
    std::unique_lock lock(mutex_);
    for (;;) {
      // Setting the alarm also clears its readiness.
      const auto next = timers_.empty() ? Clock::time_point::max() : timers_.begin()->first;
      if (next != alarm_time_ || next <= Clock::now()) set_alarm(next);
      awake_ = false;
      dispatch(readers_, -1, lock);
      run_timers(lock);
    }
  }

  void dispatch(WatchSet& set, int timeout, std::unique_lock<std::mutex>& lock) {
    std::array<epoll_event, 64> events;
    lock.unlock();
    const int count = epoll_wait(set.epoll.get(), events.data(), events.size(), timeout);
    lock.lock();
    awake_ = true;
    for (int index = 0; index < count; ++index) {
      const int descriptor = events[index].data.fd;
      if (descriptor == writers_.epoll.get()) {
        dispatch(writers_, 0, lock);
      } else if (std::cmp_less(descriptor, set.task_of.size()) && set.task_of[descriptor] != nullptr) {
        Task::State& task = *set.task_of[descriptor];
        clear_watch(task);
        invoke(task, lock);
      }
    }
  }

  // Bounded, so that a task that keeps asking to run cannot starve the descriptors.
  void run_timers(std::unique_lock<std::mutex>& lock) {
    const auto now = Clock::now();
    for (int runs = 0; runs < 64 && !timers_.empty() && timers_.begin()->first <= now; ++runs) {
      Task::State& task = *timers_.begin()->second;
      clear_timer(task);
      invoke(task, lock);
    }
  }

  void invoke(Task::State& task, std::unique_lock<std::mutex>& lock) {
    auto alive = task.shared_from_this();
    running_ = &task;
    lock.unlock();
    task.callback();
    alive.reset();
    lock.lock();
    running_ = nullptr;
    run_ended_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable run_ended_;
  WatchSet readers_{EPOLLIN};
  WatchSet writers_{EPOLLOUT};
  os::Descriptor alarm_;
  Timers timers_;
  Clock::time_point alarm_time_ = Clock::time_point::max();
  const Task::State* running_ = nullptr;
  bool awake_ = true;
  bool started_ = false;
};

Reactor& reactor() { return os::per_process<Reactor>(); }

}  // namespace

Result<void> start() { return reactor().start(); }

void call(const std::function<void()>& job) {
  if (on_service_thread) return job();
  std::mutex mutex;
  std::condition_variable finished;
  bool done = false;
  Task task([&] {
    job();
    const std::lock_guard lock(mutex);
    done = true;
    finished.notify_one();
  });
  task.run_soon();
  std::unique_lock lock(mutex);
  finished.wait(lock, [&] { return done; });
}

Task::Task(std::function<void()> callback) : state_(std::make_shared<State>()) {
  state_->callback = std::move(callback);
  Timers one{{{}, state_.get()}};
  state_->spare_timer = one.extract(one.begin());
}

Task::~Task() {
  if (!state_->birth.inherited()) stop();
}

// A task that asks to run soon queues behind those already due.
void Task::run_soon() { run_at(Clock::now()); }

void Task::run_at(Clock::time_point time) { reactor().schedule(*state_, time); }

void Task::run_when_readable(int descriptor) { reactor().watch(*state_, descriptor, false); }

void Task::run_when_writable(int descriptor) { reactor().watch(*state_, descriptor, true); }

void Task::cancel() { reactor().cancel(*state_, false); }

void Task::stop() { reactor().cancel(*state_, true); }

}  // namespace hawser::service
