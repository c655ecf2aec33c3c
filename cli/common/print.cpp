#include "common/print.hpp"

#include <sys/ioctl.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>

#include "common/descriptor.hpp"

namespace hawser::cli {
namespace {

std::mutex terminal_mutex;
bool status_shown = false;

void write_error_stream(std::string text) {
  if (std::exchange(status_shown, false)) text.insert(0, "\r\x1b[K");
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

void print(std::string_view text) {
  wipe_status();
  write_all(STDOUT_FILENO, text, "cannot write the output");
}

void note(std::string_view line) noexcept {
  const std::lock_guard lock(terminal_mutex);
  write_error_stream(std::string(line) + (line.ends_with('\n') ? "" : "\n"));
}

bool can_show_status() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void show_status(std::string_view text) noexcept {
  // A line that wraps could not be wiped.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    text = text.substr(0, window.ws_col - 1);
  }
  const std::lock_guard lock(terminal_mutex);
  write_error_stream(std::string(text));
  status_shown = true;
}

void wipe_status() noexcept {
  const std::lock_guard lock(terminal_mutex);
  write_error_stream("");
}

}  // namespace hawser::cli
