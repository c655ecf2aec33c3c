#include "os/readiness.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>

#include "os/interrupt.hpp"

namespace hawser::os {

Result<Descriptor> open_event() {
  return Descriptor::open("cannot create an eventfd", [] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); });
}

Result<Descriptor> open_epoll() {
  return Descriptor::open("cannot create an epoll set", [] { return epoll_create1(EPOLL_CLOEXEC); });
}

Result<void> watch_readable(const Descriptor& epoll, int descriptor) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = descriptor}};
  if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, descriptor, &event) == 0) return {};
  return Error::from_errno("cannot add a descriptor to an epoll set");
}

int await_readable(int first, int second, std::chrono::steady_clock::time_point expiry) {
  using Clock = std::chrono::steady_clock;
  const InterruptFlag* flag = InterruptFlag::of_this_thread();
  std::array<pollfd, 3> watched{
      {{first, POLLIN, 0}, {second, POLLIN, 0}, {flag != nullptr ? flag->event() : -1, POLLIN, 0}}};
  const bool limited = expiry != Clock::time_point::max();
  const std::int64_t left = limited ? std::max<std::int64_t>((expiry - Clock::now()).count(), 0) : 0;
  const timespec limit{left / 1'000'000'000, left % 1'000'000'000};
  ppoll(watched.data(), flag != nullptr ? 3 : 2, limited ? &limit : nullptr, nullptr);
  if (eventfd_t count = 0; watched[2].revents != 0) eventfd_read(watched[2].fd, &count);
  return watched[0].revents;
}

}  // namespace hawser::os
