// librdmacm opens one context for each device and keeps it for the life of the process, across fork too. A
// queue pair made there would be shared with every child and with every other user of the library. So queue
// pairs live in contexts of our own, ids know them only by number, and their state changes are made here.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include <hawser/verbs/connection_manager.hpp>

#include "os/sigpipe.hpp"
#include "os/try.hpp"
#include "verbs/fork.hpp"
#include "verbs/ownership.hpp"

namespace hawser::verbs {
namespace {

using detail::Ownership;

struct IdState : detail::State {
  CmChannel channel;
  std::atomic<std::uint64_t> tag;
  QueuePair queue_pair;
  // What the peer's request allows, for `accept`.
  std::uint8_t reads_in = 0;
  std::uint8_t reads_out = 0;
  std::atomic<std::uint32_t> max_mtu = UINT32_MAX;
};

struct ContextState : detail::State {
  Device device;
};

// Reject reasons of InfiniBand and RoCE.
constexpr int no_listener = 8;
constexpr int stale_connection = 10;
constexpr int rejected_by_program = 28;

IdState& state_of(const rdma_cm_id* id) { return *static_cast<IdState*>(id->context); }

CmId own(rdma_cm_id* id, const CmChannel& channel, std::uint64_t tag) {
  auto* state = new IdState{{}, channel, tag};
  id->context = state;
  return Ownership::make<CmId>(id, state, [](rdma_cm_id* last) {
    const os::NoSigpipe guard;
    rdma_destroy_id(last);
  });
}

/// Runs a call of librdmacm, whose process-wide locks a child must not find held.
template <class Call>
Result<void> invoke(const CmId& id, std::string_view action, Call call) {
  HAWSER_TRY(detail::usable(id));
  const auto no_fork = os::delay_fork();
  const os::StandardDescriptorGuard standard;  // librdmacm opens a device when it first needs it.
  const os::NoSigpipe guard;                   // As in queue_pair.cpp.
  if (call(id.native()) != 0) return Error::from_errno(action);
  return {};
}

template <class Value>
Result<void> set_option(const CmId& id, std::string_view action, int name, Value value) {
  return invoke(id, action, [&](auto* native) {
    return rdma_set_option(native, RDMA_OPTION_ID, name, &value, sizeof value);
  });
}

bool is_iwarp(const rdma_cm_id* id) { return id->verbs->device->transport_type == IBV_TRANSPORT_IWARP; }

int to_milliseconds(std::chrono::milliseconds time) {
  return static_cast<int>(std::clamp<std::int64_t>(time.count(), 1, INT_MAX));
}

/// Takes the id's queue pair to `state` with what the connection manager has learnt of the path.
Result<void> advance(rdma_cm_id* id, ibv_qp_state state, const rdma_conn_param* accepted = nullptr) {
  ibv_qp_attr attributes{.qp_state = state};
  int mask = 0;
  if (rdma_init_qp_attr(id, &attributes, &mask) != 0)
    return Error::from_errno("cannot learn a queue pair's path");
  while (attributes.path_mtu > IBV_MTU_256 && 128U << attributes.path_mtu > state_of(id).max_mtu)
    attributes.path_mtu = static_cast<ibv_mtu>(attributes.path_mtu - 1);
  if (accepted != nullptr) {
    attributes.max_dest_rd_atomic = accepted->responder_resources;
    attributes.max_rd_atomic = accepted->initiator_depth;
  }
  return state_of(id).queue_pair.modify(attributes, mask);
}

// INIT comes again because the peer's rights are known only now.
Result<void> make_ready(rdma_cm_id* id, const rdma_conn_param* accepted = nullptr) {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
    HAWSER_TRY(advance(id, state, accepted));
  return {};
}

// InfiniBand and RoCE leave the last step of connecting to the owner of the queue pair; iWARP has none.
void finish_connecting(rdma_cm_id* id, CmEvent& event) {
  const Result<void> ready = make_ready(id);
  if (ready && rdma_establish(id) == 0) {
    event.type = RDMA_CM_EVENT_ESTABLISHED;
    return;
  }
  event.type = RDMA_CM_EVENT_CONNECT_ERROR;
  event.status = ready ? -errno : -ready.error().code().value();
}

Result<void> check_private_data(std::span<const std::byte> data, std::size_t most) {
  if (data.size() <= most) return {};
  return Error(Errc::invalid_argument,
               fmt::format("{} bytes of private data are more than the {} that fit", data.size(), most));
}

Result<rdma_conn_param> to_native(const CmId& id, const CmParameters& parameters,
                                  std::size_t most_private_data) {
  HAWSER_TRY(detail::usable(id));
  const QueuePair& pair = state_of(id.native()).queue_pair;
  if (!pair) return Error(Errc::invalid_argument, "attach a queue pair before connecting or accepting");
  HAWSER_TRY(
      check_private_data(parameters.private_data, is_iwarp(id.native()) ? UINT8_MAX : most_private_data));
  state_of(id.native()).max_mtu = parameters.max_mtu;
  return rdma_conn_param{.private_data = parameters.private_data.data(),
                         .private_data_len = static_cast<std::uint8_t>(parameters.private_data.size()),
                         .responder_resources = parameters.reads_in,
                         .initiator_depth = parameters.reads_out,
                         .flow_control = 1,
                         .retry_count = parameters.retries,
                         .rnr_retry_count = parameters.rnr_retries,
                         .qp_num = pair.number()};
}

// The numbers stay taken, because librdmacm may yet close them. Its calls then fail, as they do on a device
// whose driver cuts its users off.
void close_behind_librdmacm(const ibv_context& context) {
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (nothing < 0) return;
  for (const int descriptor : {context.cmd_fd, context.async_fd}) dup3(nothing, descriptor, O_CLOEXEC);
  close(nothing);
}

}  // namespace

Result<CmContext> CmContext::of(const Device& device) {
  HAWSER_TRY(detail::usable(device));
  const auto no_fork = os::delay_fork();
  const os::StandardDescriptorGuard guard;
  // The list keeps librdmacm from freeing its contexts.
  ibv_context** list = rdma_get_devices(nullptr);
  if (list == nullptr) return Error::from_errno("cannot list the connection manager's devices");
  for (ibv_context** each = list; *each != nullptr; ++each) {
    if ((*each)->device != device.native()->device) continue;
    auto* state = new ContextState{{}, device};
    return Ownership::make<CmContext>(*each, state, [state, list](ibv_context* context) {
      if (state->device.removed().value_or(false)) close_behind_librdmacm(*context);
      rdma_free_devices(list);
    });
  }
  rdma_free_devices(list);
  return Error(Errc::no_device, "the connection manager does not know " + device.name());
}

Result<CmChannel> CmChannel::create() {
  HAWSER_LET(names, Device::names());
  if (names.empty()) return Error(Errc::no_device, "this machine has no RDMA device");
  detail::prepare_for_forks();
  const auto no_fork = os::delay_fork();
  const os::StandardDescriptorGuard guard;
  rdma_event_channel* channel = rdma_create_event_channel();
  if (channel == nullptr) {
    return detail::allocation_failure("cannot open /dev/infiniband/rdma_cm, which needs the module rdma_ucm",
                                      errno);
  }
  detail::adopt_descriptor(channel->fd);
  return Ownership::make<CmChannel>(channel, new detail::State, [](rdma_event_channel* last) {
    os::forget_in_children(last->fd);
    rdma_destroy_event_channel(last);
  });
}

Result<CmEvent> CmChannel::next(Deadline deadline) const {
  HAWSER_TRY(detail::usable(*this));
  rdma_cm_event* taken = nullptr;
  HAWSER_TRY(detail::read_event(descriptor(), deadline, [&] {
    const auto no_fork = os::delay_fork();
    const os::StandardDescriptorGuard guard;
    return rdma_get_cm_event(native(), &taken);
  }));
  // The id cannot be destroyed before the acknowledgement, which also frees the private data.
  const bool is_request = taken->event == RDMA_CM_EVENT_CONNECT_REQUEST;
  const rdma_conn_param& peer = taken->param.conn;
  CmEvent event{taken->event, taken->status, state_of(is_request ? taken->listen_id : taken->id).tag};
  if (const auto* data = static_cast<const std::byte*>(peer.private_data)) {
    event.private_data.assign(data, data + peer.private_data_len);
  }
  if (is_request) {
    event.request = own(taken->id, *this, event.tag);
    state_of(taken->id).reads_in = peer.responder_resources;
    state_of(taken->id).reads_out = peer.initiator_depth;
  }
  if (event.type == RDMA_CM_EVENT_CONNECT_RESPONSE) finish_connecting(taken->id, event);
  rdma_ack_cm_event(taken);
  return event;
}

Result<CmEvent> CmChannel::expect(rdma_cm_event_type type, Deadline deadline) const {
  auto event = next(deadline);
  if (event && event->type != type) return event->error();
  if (event.is(Errc::timed_out))
    return event.error().within(fmt::format("waiting for {}", rdma_event_str(type)));
  return event;
}

Result<CmId> CmId::create(const CmChannel& channel, std::uint64_t tag) {
  HAWSER_TRY(detail::usable(channel));
  const auto no_fork = os::delay_fork();
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(channel.native(), &id, nullptr, RDMA_PS_TCP) != 0) {
    return Error::from_errno("cannot create a connection-manager id");
  }
  return own(id, channel, tag);
}

void CmId::set_tag(std::uint64_t tag) const noexcept { state_of(native()).tag = tag; }

Result<void> CmId::set_type_of_service(std::uint8_t value) const {
  return set_option(*this, "cannot set the type of service", RDMA_OPTION_ID_TOS, value);
}

Result<void> CmId::set_ack_timeout(std::uint8_t exponent) const {
  return set_option(*this, "cannot set the acknowledgement timeout", RDMA_OPTION_ID_ACK_TIMEOUT, exponent);
}

Result<void> CmId::listen(const Address& address) const {
  const std::string action = "cannot listen for RDMA connections on " + address.to_string();
  if (address.is_ipv6()) HAWSER_TRY(set_option(*this, action, RDMA_OPTION_ID_AFONLY, 1));
  return invoke(*this, action, [&](rdma_cm_id* id) {
    // A backlog of 0 asks for the system's largest.
    if (rdma_bind_addr(id, const_cast<sockaddr*>(address.native())) == 0) return rdma_listen(id, 0);
    if (errno == EADDRNOTAVAIL && address.is_wildcard()) errno = EADDRINUSE;
    return -1;
  });
}

Result<void> CmId::resolve_address(const Address& peer, std::chrono::milliseconds timeout,
                                   const Address& source) const {
  return invoke(*this, "cannot find an RDMA device that reaches " + peer.ip(), [&](rdma_cm_id* id) {
    return rdma_resolve_addr(id, source.empty() ? nullptr : const_cast<sockaddr*>(source.native()),
                             const_cast<sockaddr*>(peer.native()), to_milliseconds(timeout));
  });
}

Result<void> CmId::resolve_route(std::chrono::milliseconds timeout) const {
  return invoke(*this, "cannot resolve an RDMA route",
                [&](rdma_cm_id* id) { return rdma_resolve_route(id, to_milliseconds(timeout)); });
}

Result<void> CmId::attach(const QueuePair& queue_pair) const {
  HAWSER_TRY(detail::usable(*this));
  HAWSER_TRY(detail::usable(queue_pair));
  if (device_name() != queue_pair.native()->context->device->name ||
      queue_pair.native()->qp_type != IBV_QPT_RC) {
    return Error(Errc::invalid_argument,
                 "an id takes an RC queue pair of the device that its address resolved to");
  }
  state_of(native()).queue_pair = queue_pair;
  return advance(native(), IBV_QPS_INIT);
}

Result<void> CmId::connect(const CmParameters& parameters) const {
  HAWSER_LET(wanted, to_native(*this, parameters, 56));
  const os::NoSigpipe guard;
  if (rdma_connect(native(), &wanted) != 0) return Error::from_errno("cannot request an RDMA connection");
  return {};
}

Result<void> CmId::accept(const CmParameters& parameters) const {
  HAWSER_LET(granted, to_native(*this, parameters, 196));
  granted.responder_resources = std::min(granted.responder_resources, state_of(native()).reads_in);
  granted.initiator_depth = std::min(granted.initiator_depth, state_of(native()).reads_out);
  if (!is_iwarp(native())) HAWSER_TRY(make_ready(native(), &granted));
  return invoke(*this, "cannot accept an RDMA connection",
                [&](rdma_cm_id* id) { return rdma_accept(id, &granted); });
}

Result<void> CmId::reject(std::span<const std::byte> private_data) const {
  HAWSER_TRY(check_private_data(private_data, 148));
  return invoke(*this, "cannot reject an RDMA connection", [&](rdma_cm_id* id) {
    return rdma_reject(id, private_data.data(), static_cast<std::uint8_t>(private_data.size()));
  });
}

Result<void> CmId::notify_established() const {
  return invoke(*this, "cannot establish an RDMA connection", [](rdma_cm_id* id) {
    return rdma_notify(id, IBV_EVENT_COMM_EST) == 0 || errno == EISCONN ? 0 : -1;
  });
}

Result<void> CmId::disconnect() const {
  HAWSER_TRY(detail::usable(*this));
  const QueuePair& pair = state_of(native()).queue_pair;
  if (!pair) return Error(std::errc::not_connected, "the id has no connection to end");
  // On iWARP the disconnect itself closes the stream and fails the queue pair.
  if (!is_iwarp(native())) HAWSER_TRY(pair.fail());
  // EINVAL: the peer has already ended it.
  return invoke(*this, "cannot end an RDMA connection",
                [](rdma_cm_id* id) { return rdma_disconnect(id) == 0 || errno == EINVAL ? 0 : -1; });
}

std::string CmId::device_name() const {
  return native()->verbs == nullptr ? "" : native()->verbs->device->name;
}

bool CmEvent::is_stale_reject() const noexcept {
  return type == RDMA_CM_EVENT_REJECTED && status == stale_connection;
}

Error CmEvent::error() const {
  const auto because = [this](Errc code, std::string_view what) -> Error {
    if (status == 0) return {code, std::string(what)};
    return {code, status < 0 ? Error::from_errno(what, -status).message()
                             : fmt::format("{} (reason {})", what, status)};
  };
  switch (type) {
    case RDMA_CM_EVENT_ADDR_ERROR:
      return because(Errc::no_transport, "no RDMA device reaches that address");
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return because(Errc::no_transport, "there is no RDMA route to that address");
    case RDMA_CM_EVENT_UNREACHABLE:
      return because(Errc::no_transport, "the peer's connection manager does not answer");
    case RDMA_CM_EVENT_CONNECT_ERROR:
      return because(Errc::connection_reset, "the RDMA connection could not be set up");
    case RDMA_CM_EVENT_REJECTED:
      return because(Errc::connection_refused,
                     status == no_listener        ? "nothing listens for RDMA connections there"
                     : status == stale_connection ? "the peer still holds an earlier RDMA connection of ours"
                     : status == rejected_by_program ? "the peer's program rejected the RDMA connection"
                                                     : "the RDMA connection was rejected");
    case RDMA_CM_EVENT_DISCONNECTED:
      return because(Errc::connection_reset, "the RDMA connection was ended");
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return because(Errc::no_device, "the RDMA device was removed");
    default:
      return because(Errc::protocol, fmt::format("unexpected event {}", rdma_event_str(type)));
  }
}

}  // namespace hawser::verbs
