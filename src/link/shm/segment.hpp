#pragma once

#include <array>
#include <atomic>

#include "link/link.hpp"
#include "link/ring/ring.hpp"
#include "os/descriptor.hpp"
#include "os/mapping.hpp"

namespace hawser::link::shm {

/// The words that the two ends of a ring share. The peer can write anything into any of them.
struct Signals {
  /// Bits of `reader`. The first and the last also serve in `writer`, with the roles exchanged.
  static constexpr std::uint32_t asleep = 1;  ///< The writer is to clear it and ring the doorbell.
  static constexpr std::uint32_t unfenced =
      2;  ///< The reader will order the writer's stores before it sleeps.
  static constexpr std::uint32_t orderable = 4;  ///< The writer's process has enrolled for that.

  static constexpr std::uint32_t napping = 8;  ///< The writer is to clear it and wake the futex.

  // Apart by two cache lines, which processors fetch in pairs.
  alignas(128) std::atomic<std::uint64_t> released;
  alignas(128) std::atomic<std::uint32_t> reader;
  alignas(128) std::atomic<std::uint32_t> writer;
};

/// What one end writes for the other to read, outside the rings.
struct Desk {
  static constexpr std::size_t slots = 16384;

  struct alignas(128) Writing {
    std::atomic<std::uint64_t> ticket;
    /// Under this one the writer skips its fence, so whoever closes it must run that for the writer.
    std::atomic<std::uint64_t> unfenced;
  };

  alignas(128) std::atomic<std::uint32_t> shut;
  /// For each caller, the peer's ticket under which it is changing the peer's memory, or 0.
  std::array<Writing, 2> writing;
  /// Those that stand, each at its number modulo `slots`.
  std::array<std::atomic<std::uint64_t>, slots> tickets;
};

struct Ring {
  Signals* signals;
  std::byte* bytes;
  ring::Geometry geometry;
};

/// A connection's memory: a page of signals, four rings and two desks, in a file whose size is sealed.
class Segment {
 public:
  struct Windows {
    std::size_t client;
    std::size_t server;
  };

  static Result<os::Descriptor> create_file(Windows windows);
  /// Refuses a file that its sender could shrink, which would crash us.
  static Result<Segment> map(const os::Descriptor& file, Windows windows);

  Ring ring(bool to_client, Lane lane) const;
  Desk& desk(bool of_client) const;

 private:
  Segment(os::Mapping mapping, Windows windows) : mapping_(std::move(mapping)), windows_(windows) {}

  os::Mapping mapping_;
  Windows windows_;
};

}  // namespace hawser::link::shm
