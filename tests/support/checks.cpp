#include "support/checks.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "support/target.hpp"

namespace hawser::test {
namespace {

double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

void fail(std::string_view what, Where where) {
  const std::string_view path = where.file_name();
  throw std::runtime_error(fmt::format("{}:{}: {}", path.substr(path.rfind('/') + 1), where.line(), what));
}

void require(bool holds, std::string_view what, Where where) {
  if (!holds) fail(fmt::format("expected that {}", what), where);
}

void require_equal(std::uint64_t actual, std::uint64_t expected, Where where) {
  if (actual != expected) fail(fmt::format("got {}, expected {}", actual, expected), where);
}

void require_same(ConstBytes actual, ConstBytes expected, Where where) {
  if (actual.size() != expected.size()) {
    fail(fmt::format("got {} bytes, expected {}", actual.size(), expected.size()), where);
  }
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return;
  const auto* wrong = std::mismatch(actual.data(), actual.data() + actual.size(), expected.data()).first;
  fail(fmt::format("byte {} of {} is wrong", wrong - actual.data(), actual.size()), where);
}

void require_mention(std::string_view text, std::string_view word, Where where) {
  if (text.find(word) == std::string_view::npos) fail(fmt::format("no \"{}\" in \"{}\"", word, text), where);
}

std::string require_error(const Error* actual, Errc expected, Where where) {
  if (actual != nullptr && *actual == expected && !actual->message().empty()) return actual->message();
  const auto name = [](Errc code) { return strerrorname_np(static_cast<int>(code)); };
  if (actual == nullptr) fail(fmt::format("expected {}, got success", name(expected)), where);
  fail(fmt::format("expected {}, got {}: {}", name(expected), name(actual->errc()), actual->message()),
       where);
}

void eventually(const std::function<bool()>& condition, Where where) {
  for (const Stopwatch watch; !condition(); std::this_thread::sleep_for(1ms)) {
    if (watch.elapsed() > patience) fail("the condition never came to hold", where);
  }
}

void settle() { std::this_thread::sleep_for(target().emulated ? 100ms : 20ms); }

bool readable(int descriptor, std::chrono::milliseconds time) {
  pollfd watched{descriptor, POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(time.count())) == 1;
}

void Stopwatch::require_under(Clock::duration limit, Where where) const { require_between(0s, limit, where); }

void Stopwatch::require_between(Clock::duration least, Clock::duration limit, Where where) const {
  const auto taken = elapsed();
  if (taken >= least && taken < limit + (target().emulated ? 2s : 0s)) return;
  fail(fmt::format("took {:.3f} s, expected {} to {} s", seconds(taken), seconds(least), seconds(limit)),
       where);
}

}  // namespace hawser::test
