#pragma once

#include <sched.h>

#include "perf/protocol/messages.hpp"

namespace hawser::cli::perf {

inline constexpr std::uint32_t ticks_per_second = 1'000'000;

Host describe_host();
/// In `ticks_per_second`.
Timers read_timers();

/// The CPUs that the calling thread may use. Threads that it starts inherit them.
cpu_set_t allowed_cpus();
void run_on(const cpu_set_t& cpus);
void run_on(std::uint64_t cpu);

/// Shares out `cpus` between client and server: `wanted` each if there are enough, and whole cores as far
/// as possible. With a single CPU both get it.
std::array<cpu_set_t, 2> divide_cpus(const cpu_set_t& cpus, std::size_t wanted);

}  // namespace hawser::cli::perf
