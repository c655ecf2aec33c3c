#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <hawser/result.hpp>
#include <hawser/verbs/completion.hpp>
#include <hawser/verbs/domain.hpp>
#include <hawser/verbs/handle.hpp>
#include <hawser/verbs/request.hpp>
#include <hawser/verbs/route.hpp>

namespace hawser::verbs {

/// A received datagram starts this far into its buffer.
inline constexpr std::size_t datagram_header_size = 40;

struct QueuePairOptions {
  ibv_qp_type type = IBV_QPT_RC;  ///< Or IBV_QPT_UC or IBV_QPT_UD.
  std::uint32_t send_depth = 128;
  std::uint32_t receive_depth = 128;
  std::uint32_t send_slices = 1;
  std::uint32_t receive_slices = 1;
  /// A wish: devices do not tell their limit, so it is lowered until one agrees. See `QueuePair::limits`.
  std::uint32_t inline_size = 0;
};

/// What a queue pair must know to reach its peer without the connection manager.
struct Peering {
  Route route;
  std::optional<Route> alternate_route;  ///< Armed for automatic path migration.
  std::uint32_t queue_pair = 0;          ///< The peer's number.
  std::uint32_t mtu = 1024;              ///< In bytes: at most the smaller of the two ports'.
  std::uint32_t receive_sequence = 0;    ///< 24 bits; the peer's `send_sequence`.
  std::uint32_t send_sequence = 0;

  // The rest is for RC only.
  std::uint8_t reads_in = 1;      ///< Reads and atomics that the peer may have outstanding here.
  std::uint8_t reads_out = 1;     ///< The same for us; at most the peer's `reads_in`.
  std::uint8_t ack_timeout = 14;  ///< 4.096 us times two to this power.
  std::uint8_t retries = 6;       ///< At most 7, which Soft-RoCE takes as endless.
  std::uint8_t rnr_retries = 7;   ///< When the peer has no receive posted; 7 is endless.
  std::uint8_t rnr_delay = 12;    ///< The code for how long the peer then waits; 12 is 0.64 ms.
};

class QueuePair : public Handle<ibv_qp> {
 public:
  /// The two completion queues may be the same.
  static Result<QueuePair> create(const ProtectionDomain& domain, const CompletionQueue& sends,
                                  const CompletionQueue& receives, const QueuePairOptions& options = {});

  std::uint32_t number() const noexcept { return native()->qp_num; }
  /// What the device granted.
  const ibv_qp_cap& limits() const noexcept;

  /// RESET to INIT, after which receives can be posted. `queue_key` is for UD. The peer may do whatever the
  /// type, the device and each region allow.
  Result<void> initialize(const Port& port, std::uint32_t queue_key = 0) const;
  /// INIT to RTR, and RTR to RTS. UD uses only `send_sequence`.
  Result<void> ready_to_receive(const Peering& peering = {}) const;
  Result<void> ready_to_send(const Peering& peering = {}) const;
  /// Both of those.
  Result<void> connect(const Peering& peering = {}) const;
  /// To the error state: every outstanding request completes as flushed.
  Result<void> fail() const;
  Result<void> reset() const;
  /// Any other change; `mask` is made of `ibv_qp_attr_mask`.
  Result<void> modify(ibv_qp_attr attributes, int mask) const;

  Result<ibv_qp_attr> query(int mask) const;
  Result<ibv_qp_state> state() const;

  /// Posts a chain with one doorbell. A send slot is free only once its completion, or a later one, has been
  /// polled. On failure the requests before the one that the error names have been posted.
  Result<void> post(std::span<SendRequest> chain) const;
  Result<void> post(std::span<ReceiveRequest> chain) const;
  Result<void> post(SendRequest request) const { return post({&request, 1}); }
  Result<void> post(ReceiveRequest request) const { return post({&request, 1}); }

 private:
  template <class Chained>
  Result<void> post_chain(std::span<Chained> chain) const;
};

}  // namespace hawser::verbs
