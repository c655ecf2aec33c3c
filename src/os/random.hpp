#pragma once

#include <sys/random.h>

#include <string>

#include <hawser/result.hpp>

namespace hawser::os {

/// Up to 256 bytes that nobody can guess.
inline Result<std::string> random_bytes(std::size_t count) {
  std::string bytes(count, 0);
  if (getrandom(bytes.data(), count, 0) < 0) return Error::from_errno("cannot get random bytes");
  return bytes;
}

}  // namespace hawser::os
