#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hawser {

/// Counts since a connection began. A `write` counts as one message for each part that it is cut into.
struct Statistics {
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t messages_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t stalls = 0;                   ///< Times that sending found the window full.
  std::uint64_t sleeps = 0;                   ///< Times that a blocked call went to sleep.
  std::uint64_t work_requests = 0;            ///< Posted to an RDMA send queue.
  std::uint64_t bytes_sent_without_copy = 0;  ///< Payload that left your memory through no ring of ours.
  std::uint64_t remote_operations = 0;        ///< Gets, puts and atomics that this end has completed.
  std::uint64_t remote_bytes = 0;             ///< Moved by those.
  /// Bytes of bulk messages, gets and puts, of either end, that this end had to pass through a window.
  std::uint64_t bytes_relayed = 0;
  std::uint64_t pin_failures = 0;  ///< Uses of a Buffer that could not be pinned.
  std::uint64_t connections = 0;   ///< 1 for a connection; for a device, all that it has carried.
  std::uint64_t fallbacks = 0;     ///< Faster transports that were tried and did not work.
  std::uint64_t errors = 0;        ///< Connections that failed.

  Statistics& operator+=(const Statistics& other) noexcept;
};

struct DeviceStatistics {
  std::string device;  ///< An RDMA device's name, or "shm" or "tcp".
  std::uint64_t open_connections = 0;
  Statistics totals;  ///< Of open and closed connections.
};

/// One entry for each device that has carried a connection of this process.
std::vector<DeviceStatistics> device_statistics();

}  // namespace hawser
