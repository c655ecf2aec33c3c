#include "verbs/ownership.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>

#include <algorithm>

namespace hawser::verbs::detail {

Error unusable() { return {Errc::closed, "the RDMA object is empty, or was inherited over fork"}; }

void adopt_descriptor(int descriptor) {
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  os::close_in_children(descriptor);
}

Result<void> wait_readable(int descriptor, Deadline deadline) {
  using namespace std::chrono;
  if (!deadline.waits()) return Error::would_block();
  for (;;) {
    const auto now = Deadline::Clock::now();
    if (deadline.expiry() <= now) return Error::timed_out();
    const nanoseconds left = std::min<nanoseconds>(deadline.expiry() - now, hours(24));
    const timespec timeout{duration_cast<seconds>(left).count(), (left % seconds(1)).count()};
    pollfd wanted{descriptor, POLLIN, 0};
    const int ready = ppoll(&wanted, 1, &timeout, nullptr);
    if (ready > 0 && (wanted.revents & POLLIN) != 0) return {};
    if (ready > 0) return Error(Errc::no_device, "the RDMA device was removed");
    if (ready < 0 && errno != EINTR) return Error::from_errno("cannot wait for an RDMA event");
  }
}

Error allocation_failure(std::string_view action, int number) {
  Error error = Error::from_errno(action, number);
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  // A limit of zero gives EPERM.
  if ((number != ENOMEM && number != EPERM) || locked.rlim_cur == RLIM_INFINITY) return error;
  return {Errc::out_of_memory,
          fmt::format("{}; this process may lock only {} KiB, so raise that with ulimit -l or LimitMEMLOCK",
                      error.message(), locked.rlim_cur >> 10)};
}

}  // namespace hawser::verbs::detail
