#include "os/descriptor.hpp"

#include <unistd.h>

namespace hawser::os {

Descriptor::~Descriptor() {
  if (number_ < 0 || birth_.inherited()) return;
  const auto no_fork = delay_fork();
  forget_in_children(number_);
  ::close(number_);
}

Error Descriptor::failure_to_open(std::string_view action, int number) {
  return number == EAGAIN ? Error::would_block() : Error::from_errno(action, number);
}

}  // namespace hawser::os
