#include "os/standard_descriptors.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <utility>

#include "os/fork.hpp"

namespace hawser::os {
namespace {

struct Placeholders {
  std::mutex mutex;
  unsigned guards = 0;
  std::array<bool, first_own_descriptor> placed{};
};

bool any_is_closed() {
  std::array<pollfd, first_own_descriptor> standard{{{0}, {1}, {2}}};
  return poll(standard.data(), standard.size(), 0) < 0 ||
         std::ranges::any_of(standard, [](const pollfd& each) { return (each.revents & POLLNVAL) != 0; });
}

}  // namespace

StandardDescriptorGuard::StandardDescriptorGuard() {
  Placeholders& all = per_process<Placeholders>();
  const std::lock_guard lock(all.mutex);
  ++all.guards;
  if (!any_is_closed()) return;
  int number = -1;
  while ((number = ::open("/", O_PATH | O_CLOEXEC)) >= 0 && number < first_own_descriptor)
    all.placed[number] = true;
  if (number >= 0) ::close(number);
}

// They go again, since a program that has closed one may count on getting that number from its next open.
StandardDescriptorGuard::~StandardDescriptorGuard() {
  const int saved_errno = errno;
  Placeholders& all = per_process<Placeholders>();
  if (const std::lock_guard lock(all.mutex); --all.guards == 0) {
    for (int number = 0; number < first_own_descriptor; ++number) {
      // The program may have put a file of its own there with dup2.
      if (std::exchange(all.placed[number], false) && fcntl(number, F_GETFL) == O_PATH) ::close(number);
    }
  }
  errno = saved_errno;
}

}  // namespace hawser::os
