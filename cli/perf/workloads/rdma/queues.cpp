#include "perf/workloads/rdma/queues.hpp"

#include <random>
#include <thread>

#include "common/failure.hpp"

namespace hawser::cli::perf::rdma {
namespace {

using namespace std::chrono_literals;
using namespace verbs;

// As in qperf. The timekeeper notices a dead path where a device would retry for ever.
constexpr std::uint8_t retries = 7;
constexpr std::uint8_t short_rnr_delay = 12;

constexpr ibv_qp_type native_type(Service service) {
  return service == Service::rc ? IBV_QPT_RC : service == Service::uc ? IBV_QPT_UC : IBV_QPT_UD;
}

/// A peer gets only the right that the test needs. iWARP also needs one where a read lands.
Access rights(const Session& session, Variant variant, bool iwarp) {
  if (variant.operation == Operation::send) return Access::local_write;
  if (variant.is_atomic()) return session.is_client() ? Access::local_write : Access::remote_atomic;
  if (variant.operation != Operation::read) return Access::remote_write;
  if (!session.is_client()) return Access::remote_read;
  return iwarp ? Access::remote_write : Access::local_write;
}

CmEvent await(Control& control, const CmChannel& events) {
  if (!control.watch(events.descriptor(), control.timeout())) {
    fail(Errc::timed_out, "the RDMA connection was not set up in time, though TCP reaches the peer");
  }
  return events.next().value();
}

CmEvent await(Control& control, const CmChannel& events, rdma_cm_event_type type) {
  CmEvent event = await(control, events);
  if (event.type != type) throw_error(event.error());
  return event;
}

}  // namespace

/// qperf's description of one end.
struct Queues::Node {
  static constexpr std::size_t size = 40;

  RemoteAddress memory;
  std::uint32_t lid = 0;
  std::uint32_t pair = 0;
  std::uint32_t sequence = 0;
  std::uint32_t alternate_lid = 0;
  std::uint32_t reads_in = 0;
};

Queues::Queues(Session& session, Variant variant)
    : choice_(choose(session, variant)), layout(session, variant, choice_.port.fabric == Fabric::iwarp) {
  if (!choice_.use_cm) {
    connect_by_hand(session, variant);
  } else {
    events_ = CmChannel::create().value();
    session.is_client() ? connect_to_listener(session, variant) : accept_request(session, variant);
    // The connection manager's own delay is 655 ms. A device that refuses the change is only slower.
    if (choice_.port.fabric != Fabric::iwarp) {
      static_cast<void>(pair.modify({.min_rnr_timer = short_rnr_delay}, IBV_QP_MIN_RNR_TIMER));
    }
    exchange(session.control, {});
  }
  if (layout.credits) {
    const Note theirs = session.control.exchange(Note().set("receives", layout.receives), "the queue depth");
    peer_receives = static_cast<std::uint32_t>(theirs.number("receives"));
  }
  session.medium = {"rdma", choice_.port.device};
}

void Queues::create(const Session& session, Variant variant) {
  const Port& port = choice_.port;
  if (layout.message > port.attributes.max_msg_sz) {
    fail(Errc::message_too_large, "{} carries at most {} bytes in a message: {} given", port.name(),
         port.attributes.max_msg_sz, layout.message);
  }
  const Device device = Device::open(port.device).value();
  const ibv_device_attr& limits = device.attributes();
  const auto wanted_reads = static_cast<int>(session.settings.rd_atomic);
  if (wanted_reads > limits.max_qp_rd_atom) {
    fail(Errc::invalid_argument, "{} allows {} outstanding reads and atomics: {} given", port.device,
         limits.max_qp_rd_atom, wanted_reads);
  }
  const int most_reads = wanted_reads != 0 ? wanted_reads : UINT8_MAX;
  reads_in_ = static_cast<std::uint8_t>(std::min(most_reads, limits.max_qp_rd_atom));
  reads_out_ = static_cast<std::uint8_t>(std::min(most_reads, limits.max_qp_init_rd_atom));

  domain_ = ProtectionDomain::create(device).value();
  memory =
      MemoryRegion::allocate(domain_, layout.size(), rights(session, variant, device.is_iwarp())).value();
  const CompletionChannel channel = CompletionChannel::create(device).value();
  const bool may_inline = variant.operation <= Operation::write_poll && layout.message <= 256;
  // How deep a queue can be depends on more than devices tell, so ask for less until one agrees.
  while (true) {
    const QueuePairOptions options{
        .type = native_type(variant.service),
        .send_depth = layout.send_queue_depth(),
        .receive_depth = std::max(layout.receive_queue_depth(), 1U),
        .inline_size = may_inline ? static_cast<std::uint32_t>(layout.message) : 0};
    const auto queue = CompletionQueue::create(device, options.send_depth + options.receive_depth, channel);
    const auto made = queue ? QueuePair::create(domain_, *queue, *queue, options) : queue.error();
    if (made || std::max(layout.sends, layout.receives) <= 16) {
      pair = made.value();
      completions = *queue;
      return;
    }
    for (std::uint32_t* depth : {&layout.sends, &layout.receives}) *depth /= *depth > 16 ? 2 : 1;
  }
}

Queues::Node Queues::exchange(Control& control, Node ours) {
  Packer out;
  out.put(memory.remote().address);
  for (const std::uint32_t number : {ours.lid, ours.pair, ours.sequence, 0U, memory.remote().key,
                                     ours.alternate_lid, std::uint32_t{reads_in_}}) {
    out.put(number);
  }
  control.send(std::move(out).padded_to(Node::size), "node information");

  const std::string bytes = control.receive(Node::size, "node information");
  Unpacker in(bytes);
  Node theirs{{in.take<std::uint64_t>()}};
  std::uint32_t unused = 0;
  for (std::uint32_t* number : {&theirs.lid, &theirs.pair, &theirs.sequence, &unused, &theirs.memory.key,
                                &theirs.alternate_lid, &theirs.reads_in}) {
    *number = in.take<std::uint32_t>();
  }
  peer_memory = theirs.memory;
  peer_pair = theirs.pair;
  return theirs;
}

void Queues::connect_by_hand(Session& session, Variant variant) {
  const Settings& settings = session.settings;
  create(session, variant);
  pair.initialize(choice_.port, queue_key).value();
  Node ours{.lid = lid_of(choice_.port, settings),
            .pair = pair.number(),
            .sequence = std::random_device()() & 0xffffff};
  Choice alternate = choice_;
  if (settings.alt_port != 0 && session.uses(Parameter::alt_port)) {
    if (choice_.port.fabric != Fabric::infiniband) fail(Errc::not_supported, "--alt_port needs InfiniBand");
    alternate.port = domain_.device().port(static_cast<std::uint8_t>(settings.alt_port)).value();
    ours.alternate_lid = lid_of(alternate.port, settings);
  }
  const Node theirs = exchange(session.control, ours);

  Peering peering{
      .route = route_to(choice_, settings, static_cast<std::uint16_t>(theirs.lid)),
      .queue_pair = theirs.pair,
      .mtu = static_cast<std::uint32_t>(settings.mtu_size),
      .receive_sequence = theirs.sequence,
      .send_sequence = ours.sequence,
      .reads_in = reads_in_,
      .reads_out = static_cast<std::uint8_t>(std::min<std::uint32_t>(reads_out_, theirs.reads_in)),
      .retries = retries};
  if (variant.service == Service::ud) {
    peer_handle = AddressHandle::create(domain_, peering.route).value();
  } else if (theirs.alternate_lid != 0) {
    peering.alternate_route = route_to(alternate, settings, static_cast<std::uint16_t>(theirs.alternate_lid));
  }
  pair.connect(peering).value();
}

void Queues::adopt_port_of_id() {
  if (id_.device_name() == choice_.port.device && id_.port_number() == choice_.port.number) return;
  const Port port = Device::open(id_.device_name()).value().port(id_.port_number()).value();
  if ((port.fabric == Fabric::iwarp) != (choice_.port.fabric == Fabric::iwarp)) {
    fail(Errc::no_transport, "the route leads through {}, not {}; name the device with -i", port.name(),
         choice_.port.name());
  }
  choice_.port = port;
}

CmParameters Queues::cm_parameters(const Session& session) const {
  // qperf answers for one read at a time, whatever it is asked.
  if (!session.extended) return {.retries = retries};
  return {.reads_in = reads_in_, .reads_out = reads_out_, .retries = retries};
}

void Queues::connect_to_listener(Session& session, Variant variant) {
  Control& control = session.control;
  const Address server = choice_.server.with_port(control.receive_port());
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(control.timeout());
  // qperf names its port before it listens there, so a rejection may only mean that we were early.
  for (const Clock::time_point end = Clock::now() + timeout;; std::this_thread::sleep_for(20ms)) {
    id_ = CmId::create(events_).value();
    id_.resolve_address(server, timeout).value();
    await(control, events_, RDMA_CM_EVENT_ADDR_RESOLVED);
    id_.resolve_route(timeout).value();
    await(control, events_, RDMA_CM_EVENT_ROUTE_RESOLVED);
    adopt_port_of_id();
    create(session, variant);
    id_.attach(pair).value();
    id_.connect(cm_parameters(session)).value();
    const CmEvent answer = await(control, events_);
    if (answer.type == RDMA_CM_EVENT_ESTABLISHED) return;
    if (answer.type != RDMA_CM_EVENT_REJECTED || Clock::now() >= end) throw_error(answer.error());
  }
}

void Queues::accept_request(Session& session, Variant variant) {
  Control& control = session.control;
  const CmId listener = CmId::create(events_).value();
  listener.listen(choice_.server.with_port(0)).value();
  control.send_port(listener.local_address().port());
  id_ = await(control, events_, RDMA_CM_EVENT_CONNECT_REQUEST).request;
  adopt_port_of_id();
  create(session, variant);
  id_.attach(pair).value();
  id_.accept(cm_parameters(session)).value();
  await(control, events_, RDMA_CM_EVENT_ESTABLISHED);
}

// The results are in by now, so nothing here is worth failing for.
void Queues::disconnect(Side side) {
  if (!id_) return;
  if (side == Side::server) static_cast<void>(events_.next(1s));
  static_cast<void>(id_.disconnect());
  if (side == Side::client) static_cast<void>(events_.next(1s));
}

}  // namespace hawser::cli::perf::rdma
