#pragma once

#include <sys/uio.h>

#include <chrono>
#include <cstdint>
#include <span>

#include "os/descriptor.hpp"

namespace hawser::link::tcp {

/// A connected socket, set up to carry a link. No call blocks.
class Socket {
 public:
  struct Activity {
    std::uint64_t bytes_acknowledged = 0;
    std::uint32_t empty_segments_received = 0;
    bool peer_is_full = false;  ///< Bytes wait for the peer's kernel to open its window.
    unsigned unanswered_probes = 0;
  };

  explicit Socket(os::Descriptor descriptor);

  /// `peer_keepalive` is how soon the peer wants to know that this host is dead; 0 for never.
  void set_keepalive(std::chrono::nanoseconds peer_keepalive) const;
  /// How often the kernel then sends a keepalive.
  static std::chrono::seconds keepalive_interval(std::chrono::nanoseconds peer_keepalive);

  int descriptor() const { return descriptor_.get(); }

  /// These two answer as the system calls do.
  ssize_t send(std::span<iovec> parts) const;
  ssize_t receive(std::span<iovec> parts) const;

  /// False in sandboxes whose kernel leaves `activity` at zero.
  bool has_statistics() const { return has_statistics_; }
  /// Bytes that were sent and that the other end's kernel has not acknowledged; `UINT64_MAX` if unknown.
  std::uint64_t unacknowledged() const;
  Activity activity() const;

  /// Ends the stream after what was sent. The descriptor stays open.
  void finish() const;
  /// Resets the connection and drops what is queued either way. The descriptor stays open.
  void reset() const;

 private:
  os::Descriptor descriptor_;
  bool has_statistics_;
};

}  // namespace hawser::link::tcp
