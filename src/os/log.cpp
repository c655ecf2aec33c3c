#include "os/log.hpp"

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <hawser/log.hpp>

#include "os/fork.hpp"
#include "os/strings.hpp"

namespace hawser {
namespace {

using Handler = std::function<void(std::string_view)>;

// A child keeps the handler but gets a new lock, as the thread that held the old one is gone.
struct Lock : std::mutex {};

Handler& current_handler() {
  static auto* const handler = new Handler;
  return *handler;
}

}  // namespace

void set_log_handler(Handler handler) {
  const std::lock_guard lock(os::per_process<Lock>());
  current_handler() = std::move(handler);
}

void os::log(std::string_view line) {
  const std::lock_guard lock(per_process<Lock>());
  if (current_handler()) return current_handler()(line);
  const char* wanted = std::getenv("HAWSER_LOG");
  if (wanted != nullptr && *wanted != 0 && parse_switch(wanted).value_or(true)) {
    std::fprintf(stderr, "hawser: %.*s\n", static_cast<int>(line.size()), line.data());
  }
}

}  // namespace hawser
