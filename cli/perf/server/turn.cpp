#include "perf/server/turn.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <future>
#include <thread>

#include "common/failure.hpp"

namespace hawser::cli::perf {
namespace {

int change_lock(int file, int command, short type) {
  struct flock whole {};
  whole.l_type = type;
  return fcntl(file, command, &whole);
}

}  // namespace

Turn::Turn() : file_(checked(memfd_create("turn", MFD_CLOEXEC), "cannot create a lock")) {}

void Turn::take(const std::function<void()>& while_waiting) const {
  if (change_lock(file_.get(), F_SETLK, F_WRLCK) == 0) return;
  // Blocking puts us in the kernel's queue, where a client that runs test after test cannot starve us.
  std::packaged_task<int()> queue([file = file_.get()] { return change_lock(file, F_SETLKW, F_WRLCK); });
  std::future<int> taken = queue.get_future();
  std::thread(std::move(queue)).detach();
  while (taken.wait_for(std::chrono::milliseconds(500)) != std::future_status::ready) while_waiting();
  if (taken.get() != 0) fail(Errc::out_of_memory, "cannot queue behind the other clients");
}

void Turn::release() const noexcept { change_lock(file_.get(), F_SETLK, F_UNLCK); }

pid_t Turn::holder() const noexcept {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return fcntl(file_.get(), F_GETLK, &whole) == 0 && whole.l_type != F_UNLCK ? whole.l_pid : 0;
}

}  // namespace hawser::cli::perf
