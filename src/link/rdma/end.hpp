#pragma once

#include <cstdint>
#include <memory>

#include <hawser/verbs.hpp>

#include "link/rdma/devices.hpp"
#include "link/rdma/pairing.hpp"
#include "link/rdma/rings.hpp"

namespace hawser::link::rdma {

/// 4.096 us times two to this power is half a second, which rides out a congested fabric. Eight tries take
/// about four seconds; a peer that was killed is noticed sooner by other means.
inline constexpr std::uint8_t ack_timeout = 17;
/// The most there is. Soft-RoCE takes it as endless and needs that: it counts each lost packet of a long
/// write as a retry, though the write advances.
inline constexpr std::uint8_t retries = 7;

/// What an end must know of the other, beyond its port.
struct Details {
  static Result<Details> decode(const os::Fields& fields);
  os::Fields encode() const;

  Windows windows;
  std::uint32_t depth = 0;  ///< The receives that it has posted.
  verbs::RemoteAddress inbound;
  std::uint32_t queue_pair = 0;
  std::uint32_t sequence = 0;  ///< Of its first packet.
  std::uint8_t reads = 1;      ///< Reads and atomics that may be under way in each direction.
  std::uint32_t max_message = 0;
};

/// Fails a queue pair when it is destroyed, so that the device carries out nothing more that was posted.
struct Brake {
  Brake() = default;
  Brake(Brake&&) = default;
  ~Brake() {
    if (queue_pair) static_cast<void>(queue_pair.fail());
  }

  verbs::QueuePair queue_pair;  ///< Empty while there is nothing to stop.
};

/// The device's objects behind one end of a link.
struct End {
  static Result<std::unique_ptr<End>> create(const verbs::Port& port, const Pairing& pairing, Windows wanted,
                                             const Settings& settings);

  Details details() const;
  /// Takes the peer's details, and the smaller of each window and of the reads.
  void meet(const Details& theirs);
  /// iWARP has no immediate data, so there a notice is a send.
  bool has_immediates() const { return port.fabric != verbs::Fabric::iwarp; }
  /// The failure that an event means, if any.
  Result<void> judge(const Inbox::Event& event) const;

  /// Once connected: lets the peer reach our rings. `ring_is_open` is then asked until it says so.
  Result<void> open_ring();
  Result<bool> ring_is_open();
  /// While setting up: the outcome of the one signalled request, once the channel has announced it.
  Result<std::optional<verbs::Completion>> take_completion() const;
  /// After a failure: whether a new end would do without the window that failed this one.
  bool window_failed() const { return ring_window && registrar->windows_failed; }

  verbs::Port port;
  Pairing pairing;
  std::uint32_t depth = 0;  ///< Of each of the two queues.
  std::uint32_t sequence = 0;
  std::uint8_t reads = 1;
  Details peer;

  // The queue pair goes before the memory that it uses.
  std::shared_ptr<Registrar> registrar;
  Rings rings;
  verbs::CompletionChannel channel;
  verbs::CompletionQueue completions;
  verbs::QueuePair queue_pair;
  verbs::CmId id;                               ///< Empty unless the pairing uses the connection manager.
  verbs::MemoryWindow ring_window;              ///< Empty unless the domain is shared through windows.
  std::optional<verbs::SendRequest> ring_bind;  ///< Until it has completed.
  Brake bind_brake;  ///< Or a bind could outlive its window, and meet the next with that number.
  std::unique_ptr<Inbox> inbox;
};

}  // namespace hawser::link::rdma
