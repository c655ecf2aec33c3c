#pragma once

#include <chrono>
#include <ctime>

namespace hawser::machine {

inline std::chrono::nanoseconds to_duration(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace hawser::machine
