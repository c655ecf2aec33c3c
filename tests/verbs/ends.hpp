#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <hawser/verbs.hpp>

namespace hawser::verbs::test {

using namespace std::chrono_literals;

inline constexpr auto patience = 30s;
inline constexpr Access everything = Access::remote_read | Access::remote_write | Access::remote_atomic;

/// The port under test: the one that HAWSER_DEVICE names, or the fastest. Having none is a failure.
inline Port the_port() {
  const char* name = std::getenv("HAWSER_DEVICE");
  return find_port(name == nullptr ? "" : name).value();
}

inline Address address_of(const Port& port, bool ipv6 = false) {
  for (const Address& address : port.addresses) {
    if (address.is_ipv6() == ipv6 && !address.is_link_local()) return address;
  }
  return {};
}

/// One end of a connection, with a page of memory that its peer may use in every way.
struct End {
  explicit End(ibv_qp_type type = IBV_QPT_RC)
      : pair(QueuePair::create(
                 domain, queue, queue,
                 {.type = type, .send_depth = 16, .receive_depth = 16, .send_slices = 2, .inline_size = 64})
                 .value()) {}

  Completion next() const {
    Completion completion{};
    queue.wait({&completion, 1}, patience).value();
    return completion;
  }
  Completion run(SendRequest request) const {
    pair.post(request.signalled()).value();
    return next();
  }
  Slice put(std::size_t offset, std::string_view text) const {
    std::memcpy(&memory.bytes()[offset], text.data(), text.size());
    return memory.slice(offset, text.size());
  }
  std::string_view text(std::size_t offset, std::size_t length) const {
    return {reinterpret_cast<const char*>(&memory.bytes()[offset]), length};
  }

  Port port = the_port();
  Device device = Device::open(port.device).value();
  ProtectionDomain domain = ProtectionDomain::create(device).value();
  MemoryRegion memory = MemoryRegion::allocate(domain, 4096, everything).value();
  CompletionQueue queue =
      CompletionQueue::create(device, 32, CompletionChannel::create(device).value()).value();
  QueuePair pair;
  CmChannel events;
  CmId id;
};

/// Starts to connect `client` through the connection manager.
inline void request(End& client, const Address& server, const CmParameters& parameters = {}) {
  client.events = CmChannel::create().value();
  client.id = CmId::create(client.events).value();
  client.id.resolve_address(server, patience).value();
  client.events.expect(RDMA_CM_EVENT_ADDR_RESOLVED, patience).value();
  client.id.resolve_route(patience).value();
  client.events.expect(RDMA_CM_EVENT_ROUTE_RESOLVED, patience).value();
  client.id.attach(client.pair).value();
  client.id.connect(parameters).value();
}

/// Leaves the listener in `server.id`, and gives the address to dial.
inline Address listen(End& server, bool ipv6 = false) {
  server.events = CmChannel::create().value();
  server.id = CmId::create(server.events, 7).value();
  server.id.listen(Address::from_ip(ipv6 ? "::" : "0.0.0.0").value()).value();
  return address_of(server.port, ipv6).with_port(server.id.local_address().port());
}

inline void accept(End& server) {
  server.id = server.events.expect(RDMA_CM_EVENT_CONNECT_REQUEST, patience).value().request;
  server.id.attach(server.pair).value();
  server.id.accept().value();
}

inline void connect(End& client, End& server, bool ipv6 = false) {
  request(client, listen(server, ipv6));
  accept(server);
  client.events.expect(RDMA_CM_EVENT_ESTABLISHED, patience).value();
  server.events.expect(RDMA_CM_EVENT_ESTABLISHED, patience).value();
}

}  // namespace hawser::verbs::test
