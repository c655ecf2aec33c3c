#include "link/rdma/managed.hpp"

#include <algorithm>

#include "link/rdma/receive_queue.hpp"
#include "os/thread.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

Result<verbs::CmId> create_id(const End& end, const Settings& settings) {
  HAWSER_LET(channel, shared_cm_channel());
  note_cm_use(end.port.device);
  HAWSER_LET(id, verbs::CmId::create(channel, end.inbox->tag()));
  if (settings.type_of_service) HAWSER_TRY(id.set_type_of_service(*settings.type_of_service));
  return id;
}

Result<void> attach(const End& end) {
  if (end.port.fabric != verbs::Fabric::iwarp) HAWSER_TRY(end.id.set_ack_timeout(ack_timeout));
  HAWSER_TRY(end.id.attach(end.queue_pair));
  return ReceiveQueue::fill(end);
}

std::span<const std::byte> as_bytes(const std::string& token) { return std::as_bytes(std::span(token)); }

verbs::CmParameters parameters(const End& end) {
  return {.reads_in = end.reads, .reads_out = end.reads, .retries = retries, .max_mtu = end.pairing.mtu()};
}

Result<void> connect_with(const verbs::CmId& id, verbs::CmParameters wanted, const std::string& token) {
  wanted.private_data = as_bytes(token);
  return id.connect(wanted);
}

}  // namespace

// On iWARP, destroying an id waits until its request is answered or times out.
Dialler::~Dialler() {
  if (established_ || !end_.id || end_.port.fabric != verbs::Fabric::iwarp) return;
  static_cast<void>(os::start_thread("hawser-iwarp", [id = std::move(end_.id)] {}));
}

Result<void> Dialler::start(std::uint16_t port, std::chrono::milliseconds timeout) {
  port_ = port;
  timeout_ = timeout;
  return resolve();
}

// The kernel can miss a neighbour's quick answer, and then looks again only when its time is up. So it gets
// little time, again and again.
Result<void> Dialler::resolve() {
  constexpr std::chrono::milliseconds one_try(200);
  HAWSER_LET(id, create_id(end_, meeting_.settings));
  end_.id = id;
  return id.resolve_address(end_.pairing.remote.address.with_port(port_), one_try,
                            end_.pairing.local.address);
}

Result<void> Dialler::handle(const Inbox::Event& event) {
  if (const auto* managed = std::get_if<verbs::CmEvent>(&event)) {
    if (managed->type == RDMA_CM_EVENT_ADDR_ERROR && managed->status == -ETIMEDOUT) return resolve();
    if (managed->type == RDMA_CM_EVENT_ADDR_RESOLVED) {
      HAWSER_TRY(attach(end_));
      return end_.id.resolve_route(timeout_);
    }
    if (managed->type == RDMA_CM_EVENT_ROUTE_RESOLVED) return request();
    if (managed->type == RDMA_CM_EVENT_ESTABLISHED) established_ = true;
  }
  return end_.judge(event);
}

Result<void> Dialler::request() {
  if (end_.port.fabric != verbs::Fabric::iwarp)
    return connect_with(end_.id, parameters(end_), meeting_.token);
  // Soft-iWARP makes its TCP connection within the call, which takes minutes if packets are dropped.
  return os::start_thread("hawser-iwarp", [id = end_.id, wanted = parameters(end_), token = meeting_.token,
                                           tag = end_.inbox->tag()] {
    if (const auto asked = connect_with(id, wanted, token); !asked) Inbox::deliver(tag, asked.error());
  });
}

Result<std::uint16_t> Answerer::listen() {
  // Soft-iWARP needs the TCP port of the same number too, which the connection manager does not check.
  for (int tries_left = 16;; --tries_left) {
    HAWSER_LET(id, create_id(end_, meeting_.settings));
    const auto listening = id.listen(end_.pairing.local.address);
    if (listening.is(Errc::address_in_use) && tries_left > 0) continue;
    HAWSER_TRY(listening);
    listener_ = id;
    return id.local_address().port();
  }
}

Result<void> Answerer::handle(const Inbox::Event& event) {
  const auto* asked = std::get_if<verbs::CmEvent>(&event);
  if (asked == nullptr || asked->type != RDMA_CM_EVENT_CONNECT_REQUEST) return end_.judge(event);
  const auto token = as_bytes(meeting_.token);
  if (end_.id || std::ranges::mismatch(token, asked->private_data).in1 != token.end()) {
    asked->request.set_tag(0);
    static_cast<void>(asked->request.reject());
    return {};
  }
  end_.id = asked->request;
  HAWSER_TRY(attach(end_));
  HAWSER_TRY(end_.id.accept(parameters(end_)));
  return end_.open_ring();
}

}  // namespace hawser::link::rdma
