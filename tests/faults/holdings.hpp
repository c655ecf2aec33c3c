#pragma once

#include "support/suite.hpp"

namespace hawser::test {

/// What this process holds, of all that a connection could leave behind.
struct Holdings {
  static Holdings now();
  /// Waits until the process holds no more than this. The heap may differ by the caches of the allocator.
  void expect_no_growth(Where where = Where::current()) const;

  std::size_t descriptors = 0;
  std::size_t mappings = 0;  ///< Shared ones, and those that a child would not inherit.
  std::size_t pinned = 0;
  std::size_t queue_pairs = 0;
  std::size_t heap = 0;  ///< 0 under a sanitizer.
};

/// `in_long` or `in_short` as the form says: a fifth of that under a sanitizer, and a tenth under emulation.
inline std::size_t scaled_rounds(std::size_t in_short, std::size_t in_long) {
  return scaled(rounds(in_short, in_long) / (sanitized ? 5 : 1));
}

}  // namespace hawser::test
