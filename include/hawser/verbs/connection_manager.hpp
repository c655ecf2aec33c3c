#pragma once

#include <rdma/rdma_cma.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <hawser/address.hpp>
#include <hawser/deadline.hpp>
#include <hawser/result.hpp>
#include <hawser/verbs/handle.hpp>
#include <hawser/verbs/queue_pair.hpp>

namespace hawser::verbs {

struct CmEvent;

/// Delivers the events of any number of connection-manager ids.
class CmChannel : public Handle<rdma_event_channel> {
 public:
  static Result<CmChannel> create();

  /// Readable while `next` has something.
  int descriptor() const noexcept { return native()->fd; }
  Result<CmEvent> next(Deadline deadline = no_wait) const;
  /// The next event, or an error that describes it if it is of another type.
  Result<CmEvent> expect(rdma_cm_event_type type, Deadline deadline = forever) const;
};

/// The context that librdmacm opens for the ids of a device. It never closes the one of a host's last device,
/// which can hold up that device's removal. Dropping this handle closes it if the device is `removed()`.
class CmContext : public Handle<ibv_context> {
 public:
  static Result<CmContext> of(const Device& device);
};

/// What `CmId::connect` and `CmId::accept` tell the peer. The numbers mean what they do in `Peering`.
struct CmParameters {
  /// InfiniBand and RoCE carry 56 bytes with a request and 196 with an answer, and pad them with zeros.
  std::span<const std::byte> private_data;
  std::uint8_t reads_in = 1;
  std::uint8_t reads_out = 1;
  std::uint8_t retries = 6;
  std::uint8_t rnr_retries = 7;  ///< Governs the peer's sends.
  /// Lowers the path's MTU, which on RoCE is otherwise the client's. Both ends must give the same.
  std::uint32_t max_mtu = 4096;
};

/// Connects an RC queue pair by IP address, or listens. Calls only start things; events say how they ended.
class CmId : public Handle<rdma_cm_id> {
 public:
  static Result<CmId> create(const CmChannel& channel, std::uint64_t tag = 0);

  /// Names this id in its events. One made by a request starts with its listener's tag.
  void set_tag(std::uint64_t tag) const noexcept;
  /// Set these two before `resolve_route`, `listen` or `accept`. iWARP has no use for the second.
  Result<void> set_type_of_service(std::uint8_t value) const;
  Result<void> set_ack_timeout(std::uint8_t exponent) const;

  /// Port 0 picks a port. An id takes one family, even with "::", because iWARP cannot mix them.
  Result<void> listen(const Address& address) const;

  /// Ends with ADDR_RESOLVED, after which the id has a device.
  Result<void> resolve_address(const Address& peer, std::chrono::milliseconds timeout,
                               const Address& source = {}) const;
  /// Ends with ROUTE_RESOLVED.
  Result<void> resolve_route(std::chrono::milliseconds timeout) const;

  /// Takes a new queue pair of the device `device_name()` to INIT, and keeps it. Post receives next.
  Result<void> attach(const QueuePair& queue_pair) const;
  /// Ends with ESTABLISHED, and the queue pair ready to send. On iWARP this side must send first.
  Result<void> connect(const CmParameters& parameters = {}) const;
  /// The same for the id of a request. The numbers of reads are lowered to what the peer asked for.
  Result<void> accept(const CmParameters& parameters = {}) const;
  Result<void> reject(std::span<const std::byte> private_data = {}) const;
  /// Call it on the device event COMM_EST: data has overtaken the last message of the exchange.
  Result<void> notify_established() const;
  /// Fails the queue pair and tells the peer. Call it on DISCONNECTED too.
  Result<void> disconnect() const;

  /// Empty, and 0, until the id has a device.
  std::string device_name() const;
  std::uint8_t port_number() const noexcept { return native()->port_num; }
  Address local_address() const noexcept { return Address(rdma_get_local_addr(native())); }
  Address peer_address() const noexcept { return Address(rdma_get_peer_addr(native())); }
};

/// A copy of an event that has already been acknowledged.
struct CmEvent {
  rdma_cm_event_type type{};
  int status = 0;         ///< A reject reason, or a negative errno.
  std::uint64_t tag = 0;  ///< Of the id; for a request, of the listener.
  std::vector<std::byte> private_data;
  CmId request;  ///< For CONNECT_REQUEST: accept it, reject it or drop it.

  /// The peer still remembers an earlier connection of this queue-pair number. Try again with a new one.
  bool is_stale_reject() const noexcept;
  /// The event as a failure, with its likely cause.
  Error error() const;
};

}  // namespace hawser::verbs
