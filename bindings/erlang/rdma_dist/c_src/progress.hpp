#pragma once

#include <cstddef>

#include <hawser/result.hpp>

namespace rdma_drv {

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

  void call_again() { call_again_ = true; }
  /// False unless the error is `would_block`.
  bool note_wait(const hawser::Error& error) {
    call_again_ |= error.call_again();
    return error == hawser::Errc::would_block;
  }

  bool exhausted() const { return spent_ >= limit; }
  /// Otherwise the direction is idle, or its descriptor will wake the port.
  bool wants_another_turn() const { return call_again_ || exhausted(); }
  /// False if there were only ticks.
  bool moved_data() const { return bytes_ > 0; }

 private:
  std::size_t bytes_ = 0;
  std::size_t spent_ = 0;
  bool call_again_ = false;
};

}  // namespace rdma_drv
