#pragma once

#include <erl_driver.h>
#include <fcntl.h>
#include <unistd.h>

#include <hawser/result.hpp>

namespace rdma_drv {

/// Never gives 0 to 2, where a closed standard stream's output would land in the copy.
inline hawser::Result<int> duplicate(int descriptor) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (copy < 0) return hawser::Error::from_errno("cannot duplicate a descriptor");
  return copy;
}

/// Has the runtime wake a port while a descriptor of Hawser's is readable. It watches a duplicate, since the
/// runtime lets go of a descriptor in its own time, which may be after Hawser has closed it.
class Watch {
 public:
  explicit Watch(ErlDrvPort port) : port_(port) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() {
    if (is_open()) driver_select(port_, event(), ERL_DRV_READ | ERL_DRV_USE, 0);
  }

  /// The driver's `stop_select`.
  static void release(ErlDrvEvent event, void* /*reserved*/) {
    close(static_cast<int>(reinterpret_cast<std::intptr_t>(event)));
  }

  bool is_open() const { return descriptor_ >= 0; }

  hawser::Result<void> open(const hawser::Result<int>& original) {
    const auto copy = original ? duplicate(*original) : original;
    if (!copy) return copy.error();
    descriptor_ = *copy;
    set(true);
    return {};
  }

  void set(bool on) {
    if (!is_open() || std::exchange(on_, on) == on) return;
    driver_select(port_, event(), on ? ERL_DRV_READ | ERL_DRV_USE : ERL_DRV_READ, on ? 1 : 0);
  }

 private:
  ErlDrvEvent event() const { return reinterpret_cast<ErlDrvEvent>(static_cast<std::intptr_t>(descriptor_)); }

  ErlDrvPort port_;
  int descriptor_ = -1;
  bool on_ = false;
};

}  // namespace rdma_drv
