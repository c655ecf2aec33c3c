#include "verbs/ownership.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>

#include "os/interrupt.hpp"
#include "os/readiness.hpp"

namespace hawser::verbs::detail {

Error unusable() { return {Errc::closed, "the RDMA object is empty, or was inherited over fork"}; }

void adopt_descriptor(int descriptor) {
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  os::close_in_children(descriptor);
}

Result<void> wait_readable(int descriptor, Deadline deadline) {
  if (!deadline.waits()) return Error::would_block();
  for (;;) {
    if (os::take_interrupt()) return Error::interrupted();
    if (deadline.expiry() <= Deadline::Clock::now()) return Error::timed_out();
    const int events = os::await_readable(descriptor, -1, deadline.expiry());
    if ((events & POLLIN) != 0) return {};
    if (events != 0) return Error(Errc::no_device, "the RDMA device was removed");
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
