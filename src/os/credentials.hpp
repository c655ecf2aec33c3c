#pragma once

#include <sys/types.h>

namespace hawser::os {

/// Whether that process now runs as our user and no other, in our user and PID namespaces. False where /proc
/// cannot show that.
bool is_same_user(pid_t process);

}  // namespace hawser::os
