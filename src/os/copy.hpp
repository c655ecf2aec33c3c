#pragma once

#include <cstddef>
#include <cstring>

namespace hawser::os {

/// A memcpy that makes no call for the sizes at which the call would be most of the cost.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  const auto both_ends = [&]<std::size_t width>() {
    std::memcpy(to, from, width);
    std::memcpy(to + size - width, from + size - width, width);
  };
  if (size >= 8 && size <= 16) {
    both_ends.operator()<8>();
  } else if (size > 16 && size <= 32) {
    both_ends.operator()<16>();
  } else if (size > 32 && size <= 64) {
    both_ends.operator()<32>();
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

}  // namespace hawser::os
