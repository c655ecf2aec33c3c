#pragma once

#include <cstddef>

#include <hawser/deadline.hpp>
#include <hawser/result.hpp>

namespace rdma_drv {

/// A deadline that has passed. Unlike `no_wait` it does not ask the peer to wake us, which costs both ends
/// system calls, and it ends a long copy after one step.
inline constexpr hawser::Deadline at_once{hawser::Deadline::Clock::time_point()};

inline bool must_wait(const hawser::Error& error) {
  return error == hawser::Errc::would_block || error == hawser::Errc::timed_out;
}

/// The work that one direction has done in one callback. The limit keeps a callback to some tens of
/// microseconds, after which the scheduler gets on with other things.
class Effort {
 public:
  static constexpr std::size_t limit = 256 << 10;
  static constexpr std::size_t per_packet = 2 << 10;

  void add(std::size_t bytes) {
    bytes_ += bytes;
    spent_ += bytes + per_packet;
  }

  bool exhausted() const { return spent_ >= limit; }
  /// False if there were only ticks.
  bool moved_data() const { return bytes_ > 0; }

 private:
  std::size_t bytes_ = 0;
  std::size_t spent_ = 0;
};

}  // namespace rdma_drv
