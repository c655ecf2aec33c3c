#include "os/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace hawser::os {

Descriptor::~Descriptor() {
  if (number_ < 0 || birth_.inherited()) return;
  const auto no_fork = delay_fork();
  forget_in_children(number_);
  ::close(number_);
}

Descriptor Descriptor::own(int number, const std::shared_lock<std::shared_mutex>& /*no_fork*/) {
  if (number >= 0 && number < first_own_descriptor) {
    const int standard = std::exchange(number, fcntl(number, F_DUPFD_CLOEXEC, first_own_descriptor));
    ::close(standard);
  }
  if (number >= 0) close_in_children(number);
  return Descriptor(number);
}

Error Descriptor::failure_to_open(std::string_view action, int number) {
  return number == EAGAIN ? Error::would_block() : Error::from_errno(action, number);
}

}  // namespace hawser::os
