#pragma once

#include <functional>

#include "fuzz/target.hpp"
#include "link/link.hpp"

namespace hawser::fuzz {

/// Two joined links with the smallest window. A connection runs on ours, and the input speaks through theirs.
struct Wire {
  std::unique_ptr<link::Link> ours;
  std::unique_ptr<link::Link> theirs;
  /// Does something beneath the records, which no link would.
  std::function<void(Input&)> garble;
};

/// Each record is an allocation of its own, so that reading beyond it or after its release is seen.
Wire memory_wire();
Wire tcp_wire();
Wire shm_wire();

}  // namespace hawser::fuzz
