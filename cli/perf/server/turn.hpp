#pragma once

#include <functional>

#include "common/descriptor.hpp"

namespace hawser::cli::perf {

/// The right to measure, which one of a server's processes has at a time so that tests do not disturb each
/// other. It is a file lock, so a process gives it up however it ends.
class Turn {
 public:
  Turn();

  /// Calls `while_waiting` a few times a second, which may throw.
  void take(const std::function<void()>& while_waiting) const;
  void release() const noexcept;
  /// The other process that has it, or 0.
  pid_t holder() const noexcept;

 private:
  Descriptor file_;
};

}  // namespace hawser::cli::perf
