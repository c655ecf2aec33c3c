#include "simulated/machine/scheduler.hpp"

#include <fmt/format.h>
#include <link.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "os/mutex.hpp"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace hawser::machine {
namespace {

using namespace std::chrono_literals;

constexpr Time dawn{1000s};
constexpr auto longest_run = 10min;
constexpr std::uint64_t most_steps = 20'000'000;
constexpr std::size_t stack_size = 512 << 10;

struct Thread {
  std::string name;
  std::function<void()> body;
  std::vector<std::byte> locals;
  std::unique_ptr<std::byte[]> own_stack;
  const void* stack = nullptr;
  std::size_t stack_length = stack_size;
  ucontext_t context{};
  const std::function<bool()>* condition = nullptr;
  Time limit = dawn;  ///< From then on it can run, whatever its condition.
  std::string_view activity;
  bool ended = false;
};

struct Scheduler {
  std::mt19937_64 random;
  std::uint64_t switch_one_in = 0;
  std::uint64_t stall_one_in = 0;
  std::vector<std::unique_ptr<Thread>> threads;
  Thread* current = nullptr;
  Thread* previous = nullptr;
  std::span<std::byte> locals;
  std::vector<std::byte> fresh_locals;
  Time clock = dawn;
  std::uint64_t steps = 0;
  std::uint64_t digest = 0;
  bool may_switch = true;
  bool stopped = false;
};

Scheduler* the = nullptr;

/// The program's own `thread_local` variables, which are swapped at each switch.
std::span<std::byte> find_locals() {
  std::span<std::byte> found;
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void* result) {
        for (const auto& part : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
          if (part.p_type == PT_TLS)
            *static_cast<std::span<std::byte>*>(result) = {static_cast<std::byte*>(program->dlpi_tls_data),
                                                           part.p_memsz};
        }
        return 1;
      },
      &found);
  return found;
}

Thread& choose() {
  for (auto& threads = the->threads;;) {
    Time soonest = Time::max();
    const std::size_t first = the->random() % threads.size();
    for (std::size_t turn = 0; turn < threads.size(); ++turn) {
      Thread& thread = *threads[(first + turn) % threads.size()];
      if (thread.limit <= the->clock || (thread.condition != nullptr && (*thread.condition)())) return thread;
      soonest = std::min(soonest, thread.limit);
    }
    if (soonest == Time::max()) fail("it hangs: every thread sleeps, and no timer is set");
    if (soonest > dawn + longest_run) fail("it hangs: only timers have run for minutes");
    the->clock = soonest;
  }
}

void arrive() {
#if defined(__SANITIZE_ADDRESS__)
  __sanitizer_finish_switch_fiber(nullptr, &the->previous->stack, &the->previous->stack_length);
#endif
  if (the->previous->ended) std::erase_if(the->threads, [](const auto& thread) { return thread->ended; });
  the->may_switch = true;
}

void reschedule() {
  if (++the->steps > most_steps) fail("it spins and gets nowhere");
  const int saved_errno = errno;
  the->may_switch = false;
  Thread& from = *the->current;
  Thread& to = choose();
  the->may_switch = &to == &from;
  if (&to != &from) {
    the->digest = the->digest * 31 + the->clock.time_since_epoch().count() + to.name.size();
    the->previous = std::exchange(the->current, &to);
    std::ranges::copy(the->locals, from.locals.begin());
    std::ranges::copy(to.locals, the->locals.begin());
    // In two steps, since AddressSanitizer complains of swapcontext.
    volatile bool left = false;
    getcontext(&from.context);
    if (!left) {
      left = true;
#if defined(__SANITIZE_ADDRESS__)
      __sanitizer_start_switch_fiber(nullptr, to.stack, to.stack_length);
#endif
      setcontext(&to.context);
    }
    arrive();
  }
  errno = saved_errno;
}

void run_thread() {
  arrive();
  std::exchange(the->current->body, {})();
  the->current->ended = true;
  the->current->limit = Time::max();
  reschedule();
}

}  // namespace

void start(std::uint64_t seed) {
  const std::span<std::byte> locals = find_locals();
  the = new Scheduler{
      .random = std::mt19937_64(seed), .locals = locals, .fresh_locals = {locals.begin(), locals.end()}};
  // Rare switches let a thread run far ahead, and frequent ones find narrow gaps.
  the->switch_one_in = std::uint64_t{4} << the->random() % 7;
  the->stall_one_in = std::uint64_t{64} << the->random() % 8;
  the->current = the->threads.emplace_back(new Thread{"main", {}, the->fresh_locals}).get();
  os::Mutex::observer = [] { pass(); };
}

std::uint64_t stop() {
  the->may_switch = false;
  the->stopped = true;
  return the->digest;
}

bool running() { return the != nullptr && !the->stopped; }
Time now() { return the->clock; }
void note(std::string_view activity) { the->current->activity = activity; }

void spawn(std::string name, std::function<void()> body) {
  Thread& thread =
      *the->threads.emplace_back(new Thread{std::move(name), std::move(body), the->fresh_locals,
                                            std::make_unique_for_overwrite<std::byte[]>(stack_size)});
  thread.stack = thread.own_stack.get();
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.own_stack.get(), .ss_size = stack_size};
  makecontext(&thread.context, run_thread, 0);
}

void pass(Duration cost) {
  if (the == nullptr || !the->may_switch) return;
  the->clock += cost;
  ++the->steps;
  if (the->random() % the->stall_one_in == 0)
    return sleep(std::chrono::microseconds(1 << the->random() % 13));
  if (the->random() % the->switch_one_in == 0) reschedule();
}

bool await(const std::function<bool()>& condition, Time limit) {
  if (condition()) return true;
  Thread& thread = *the->current;
  thread.condition = &condition;
  thread.limit = limit;
  reschedule();
  thread.condition = nullptr;
  thread.limit = dawn;
  return condition();
}

void sleep(Duration time) {
  await([] { return false; }, now() + time);
}

void fail(std::string_view reason) {
  the->may_switch = false;
  fmt::print(stderr, "at {:.6f} s, {}: {}\n", std::chrono::duration<double>(now() - dawn).count(),
             the->current->name, reason);
  for (const auto& thread : the->threads) {
    if (!thread->activity.empty() && !thread->ended)
      fmt::print(stderr, "  {}: {}\n", thread->name, thread->activity);
  }
  _exit(1);
}

}  // namespace hawser::machine
