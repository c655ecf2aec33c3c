#pragma once

namespace hawser::os {

/// While one exists, a SIGPIPE that this thread causes is dropped. For calls that take no `MSG_NOSIGNAL`.
class NoSigpipe {
 public:
  NoSigpipe();
  NoSigpipe(const NoSigpipe&) = delete;
  NoSigpipe& operator=(const NoSigpipe&) = delete;
  /// Leaves errno as it is.
  ~NoSigpipe();

 private:
  bool was_blocked_;
  bool was_pending_ = false;  // Then it is the program's, and ours merges with it.
};

}  // namespace hawser::os
