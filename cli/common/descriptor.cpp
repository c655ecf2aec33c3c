#include "common/descriptor.hpp"

#include <algorithm>

#include "common/failure.hpp"

namespace hawser::cli {

bool wait_for(std::span<pollfd> events, Deadline deadline) {
  using Clock = Deadline::Clock;
  const Clock::time_point end = deadline.expiry();
  while (true) {
    const std::chrono::nanoseconds left = std::max(end - Clock::now(), Clock::duration::zero());
    const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
    const int ready = ppoll(events.data(), events.size(), &timeout, nullptr);
    if (ready >= 0 || errno != EINTR) return checked(ready, "cannot poll") > 0;
  }
}

bool wait_for(int descriptor, short events, Deadline deadline) {
  pollfd one{descriptor, events, 0};
  return wait_for({&one, 1}, deadline);
}

void write_all(int descriptor, ConstBytes bytes, std::string_view action) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
      wait_for(descriptor, POLLOUT);
    } else {
      bytes = bytes.after(checked(written, action));
    }
  }
}

}  // namespace hawser::cli
