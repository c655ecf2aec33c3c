#pragma once

#include <erl_driver.h>

#include <deque>
#include <optional>
#include <vector>

#include <hawser/connection.hpp>

#include "progress.hpp"
#include "traffic.hpp"

namespace rdma_drv {

/// Sends packets, and keeps those that must wait for room. They wait, by reference, in the port's driver
/// queue, and make the port busy when they are many, which suspends the senders.
///
/// The runtime lets a port finish its work, when it is closed or the node halts, only while that queue is not
/// empty. Hawser may hold undelivered bytes at any time, so a placeholder stands in the queue of an empty
/// outbox.
class Outbox {
 public:
  /// The port turns busy above `high` queued bytes, and free again at `low`.
  struct Watermarks {
    std::size_t high = 256 << 10;
    std::size_t low = 128 << 10;
  };

  Outbox(ErlDrvPort port, hawser::Connection& connection);

  /// Whether a packet of that size would be taken.
  hawser::Result<void> admits(std::uint64_t size);
  /// Sends it if that can be done at once, and queues it otherwise.
  void send(ErlIOVec& packet, hawser::More hold);
  void queue(ErlIOVec& packet);
  Effort drain();
  /// Drops what waits, and all that comes later.
  void fail(const hawser::Error& error);
  /// Lets the port end.
  void release();

  bool empty() const { return sizes_.empty(); }
  std::size_t queued() const { return sizes_.size(); }
  std::size_t queued_bytes() const { return bytes_; }
  const Traffic& sent() const { return sent_; }
  Watermarks& watermarks() { return watermarks_; }

 private:
  std::span<const hawser::ConstBytes> gather(const SysIOVec* vector, std::size_t size);
  void pop();
  void place_holder();
  void update_busy();

  ErlDrvPort port_;
  hawser::Connection& connection_;
  std::deque<std::size_t> sizes_;
  std::size_t bytes_ = 0;
  std::vector<hawser::ConstBytes> parts_;
  bool parts_are_the_front_ = false;
  hawser::Progress progress_;  // Of the first packet.
  Traffic sent_;
  Watermarks watermarks_;
  bool busy_ = false;
  std::optional<hawser::Error> failure_;
};

}  // namespace rdma_drv
