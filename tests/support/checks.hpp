#pragma once

#include <chrono>
#include <functional>
#include <source_location>
#include <string_view>

#include <hawser/hawser.hpp>

// Checks that throw, so that they also work in helpers, in threads and in a peer process.

namespace hawser::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Where = std::source_location;

[[noreturn]] void fail(std::string_view what, Where where = Where::current());
void require(bool holds, std::string_view what, Where where = Where::current());
void require_equal(std::uint64_t actual, std::uint64_t expected, Where where = Where::current());
void require_same(ConstBytes actual, ConstBytes expected, Where where = Where::current());
void require_mention(std::string_view text, std::string_view word, Where where = Where::current());
std::string require_error(const Error* actual, Errc expected, Where where);

/// The value of a call that has to succeed.
template <class T>
T must(Result<T> result, Where where = Where::current()) {
  if (!result) fail(result.error().message(), where);
  return std::move(result).value();
}

/// The sentence of a call that has to fail with that code.
template <class T>
std::string must_fail(const Result<T>& result, Errc code, Where where = Where::current()) {
  return require_error(result ? nullptr : &result.error(), code, where);
}

/// False for `would_block` and `timed_out`, true for success; any other answer fails the test.
template <class T>
bool finished(const Result<T>& result, Where where = Where::current()) {
  if (result.is(Errc::would_block) || result.is(Errc::timed_out)) return false;
  if (!result) fail(result.error().message(), where);
  return true;
}

/// Polls until the condition holds.
void eventually(const std::function<bool()>& condition, Where where = Where::current());
/// Gives whatever is under way the time to happen, before a test looks for what must not happen.
void settle();
/// Whether the descriptor is readable, or turns so within the time.
bool readable(int descriptor, std::chrono::milliseconds time = 0ms);

class Stopwatch {
 public:
  Clock::duration elapsed() const { return Clock::now() - start_; }
  /// Emulation is allowed two seconds more.
  void require_under(Clock::duration limit, Where where = Where::current()) const;
  void require_between(Clock::duration least, Clock::duration limit, Where where = Where::current()) const;

 private:
  Clock::time_point start_ = Clock::now();
};

}  // namespace hawser::test
