#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

/// A program linked with this folder has a simulated clock, and threads that take turns on one real thread in
/// an order that a seed decides. So the unchanged library runs the same way every time, and a wait costs
/// nothing.
namespace hawser::machine {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::nanoseconds;

/// The caller becomes the first thread. Once for each process.
void start(std::uint64_t seed);
/// No other thread runs again. Returns a digest of the order in which they did.
std::uint64_t stop();
bool running();

void spawn(std::string name, std::function<void()> body);
/// What the current thread is doing, for the report of a failure. The text must last.
void note(std::string_view activity);
Time now();

/// Takes a little time, in which other threads may run.
void pass(Duration cost = Duration(100));
/// Lets others run until `condition` holds, and says whether it did so by `limit`. It must not block.
bool await(const std::function<bool()>& condition, Time limit = Time::max());
void sleep(Duration time);

/// Prints the reason and what each thread was doing, and ends the process.
[[noreturn]] void fail(std::string_view reason);

}  // namespace hawser::machine
