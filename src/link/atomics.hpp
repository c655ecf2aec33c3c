#pragma once

#include <atomic>

#include "link/remote.hpp"

namespace hawser::link {

/// An atomic operation by this processor on an aligned word. Returns what the word held.
inline std::uint64_t apply_atomic(Verb verb, std::byte* word, std::uint64_t operand, std::uint64_t desired) {
  const std::atomic_ref value(*reinterpret_cast<std::uint64_t*>(word));
  if (verb == Verb::fetch_add) return value.fetch_add(operand);
  value.compare_exchange_strong(operand, desired);
  return operand;
}

constexpr bool is_atomic(Verb verb) { return verb == Verb::fetch_add || verb == Verb::compare_swap; }

}  // namespace hawser::link
