#pragma once

namespace hawser::verbs::detail {

/// Makes fork() safe for this process's devices. Call it before opening one, but not under `os::delay_fork`.
void prepare_for_forks();

}  // namespace hawser::verbs::detail
