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
  if (number == EAGAIN) return Error::would_block();
  Error error = Error::from_errno(action, number);
  if (number != EMFILE) return error;
  return {error.errc(), error.message() + "; raise the limit with ulimit -n"};
}

}  // namespace hawser::os
