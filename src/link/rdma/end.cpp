#include "link/rdma/end.hpp"

#include <fmt/format.h>

#include <random>

#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

enum class Tag {
  send_window = 1,
  receive_window,
  depth,
  address,
  key,
  queue_pair,
  sequence,
  reads,
  max_message
};

constexpr std::uint32_t min_depth = 8;
constexpr std::uint32_t max_depth = 16384;
constexpr int max_reads = 16;
constexpr std::uint32_t least_max_message = 128 << 10;
// On mlx5 this much fills a 256-byte request, which the processor can push with the doorbell.
constexpr std::uint32_t wanted_inline = 220;
// The send window is mirrored in pinned memory here, so a peer cannot have it at any size that it likes.
constexpr std::size_t max_unasked_window = 16 << 20;

// A device may refuse a depth that it advertises, as when requests are large or lockable memory is short.
Result<void> create_queues(End& end, const verbs::ProtectionDomain& domain, std::uint32_t wanted) {
  const ibv_device_attr& limits = domain.device().attributes();
  end.depth = std::max(min_depth, std::min<std::uint32_t>(
                                      wanted, std::min(limits.max_qp_wr, (limits.max_cqe - max_reads) / 2)));
  for (;; end.depth = std::max(end.depth / 2, min_depth)) {
    // On iWARP a read may still be under way when a later write has freed its slot.
    const auto queue =
        verbs::CompletionQueue::create(domain.device(), 2 * end.depth + max_reads, end.channel);
    const auto pair =
        queue ? verbs::QueuePair::create(
                    domain, *queue, *queue,
                    {.send_depth = end.depth, .receive_depth = end.depth, .inline_size = wanted_inline})
              : queue.error();
    if (pair) {
      end.completions = *queue;
      end.queue_pair = *pair;
      return queue->arm();
    }
    if (end.depth == min_depth) return pair.error();
  }
}

}  // namespace

os::Fields Details::encode() const {
  os::Fields fields;
  fields.add_number(Tag::send_window, windows.send).add_number(Tag::receive_window, windows.receive);
  fields.add_number(Tag::depth, depth)
      .add_number(Tag::address, inbound.address)
      .add_number(Tag::key, inbound.key);
  fields.add_number(Tag::reads, reads).add_number(Tag::max_message, max_message);
  return fields.add_number(Tag::queue_pair, queue_pair).add_number(Tag::sequence, sequence);
}

Result<Details> Details::decode(const os::Fields& fields) {
  bool sound = true;
  const auto within = [&]<class Number>(Tag tag, Number least, Number most) {
    const auto value = fields.number(tag);
    sound = sound && value && *value >= least && *value <= most;
    return static_cast<Number>(value.value_or(0));
  };
  const Details details{
      {within(Tag::send_window, min_window, max_window), within(Tag::receive_window, min_window, max_window)},
      within(Tag::depth, min_depth, max_depth),
      {within(Tag::address, std::uint64_t{0}, UINT64_MAX), within(Tag::key, 0U, UINT32_MAX)},
      within(Tag::queue_pair, 0U, UINT32_MAX),
      within(Tag::sequence, 0U, UINT32_MAX),
      within(Tag::reads, std::uint8_t{1}, std::uint8_t{UINT8_MAX}),
      within(Tag::max_message, least_max_message, UINT32_MAX)};
  if (!sound) return Error(Errc::protocol, "the peer's queue-pair details are incomplete or out of range");
  return details;
}

Result<std::unique_ptr<End>> End::create(const verbs::Port& port, const Pairing& pairing, Windows wanted,
                                         const Settings& settings) {
  HAWSER_LET(shared, registrar_for(port.device, settings));
  const verbs::ProtectionDomain& domain = shared->domain();
  const verbs::Device& device = domain.device();
  HAWSER_LET(wakeups, verbs::CompletionChannel::create(device));
  auto end = std::make_unique<End>(End{.port = port,
                                       .pairing = pairing,
                                       .sequence = std::random_device()(),
                                       .registrar = shared,
                                       .channel = wakeups});
  const ibv_device_attr& limits = device.attributes();
  end->reads = static_cast<std::uint8_t>(
      std::clamp(std::min(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom), 1, max_reads));
  HAWSER_TRY(create_queues(*end, domain, settings.queue_depth));

  const std::size_t own_window = settings.window.value_or(default_window);
  wanted = {std::min(wanted.send, std::max(own_window, max_unasked_window)),
            std::min(wanted.receive, own_window)};
  HAWSER_LET(pinned, Rings::allocate(*shared, wanted, 2 * end->depth, !settings.window));
  end->rings = pinned;
  if (shared->isolation() == Isolation::windows) {
    HAWSER_LET(window, verbs::MemoryWindow::create(domain));
    end->ring_bind = window
                         .bind(pinned.inbound, 0, pinned.inbound.bytes().size(),
                               verbs::Access::remote_read | verbs::Access::remote_write)
                         .signalled();
    end->ring_window = window;
  }
  end->inbox = std::make_unique<Inbox>(device, end->queue_pair);
  return end;
}

Details End::details() const {
  return {rings.windows,
          depth,
          ring_window ? ring_window.remote() : rings.inbound.remote(),
          queue_pair.number(),
          sequence,
          reads,
          port.attributes.max_msg_sz};
}

void End::meet(const Details& theirs) {
  peer = theirs;
  reads = std::min(reads, theirs.reads);
  rings.windows = {std::min(rings.windows.send, theirs.windows.receive),
                   std::min(rings.windows.receive, theirs.windows.send)};
}

Result<void> End::open_ring() {
  if (ring_bind) bind_brake.queue_pair = queue_pair;
  auto posted = ring_bind ? queue_pair.post(*ring_bind) : Result<void>();
  if (!posted) registrar->windows_failed = true;
  return posted;
}

Result<bool> End::ring_is_open() {
  if (!ring_bind) return true;
  HAWSER_LET(completion, take_completion());
  if (!completion) return false;
  if (!completion->ok() && !completion->flushed()) registrar->windows_failed = true;
  HAWSER_TRY(completion->result());
  ring_bind.reset();
  bind_brake.queue_pair = {};
  return true;
}

Result<std::optional<verbs::Completion>> End::take_completion() const {
  if (channel.take_event()) HAWSER_TRY(completions.arm());
  verbs::Completion completion{};
  HAWSER_LET(count, completions.poll({&completion, 1}));
  return count == 0 ? std::nullopt : std::optional(completion);
}

Result<void> End::judge(const Inbox::Event& event) const {
  if (const auto* error = std::get_if<Error>(&event)) return *error;
  if (const auto* managed = std::get_if<verbs::CmEvent>(&event)) {
    const bool harmless =
        managed->type == RDMA_CM_EVENT_ESTABLISHED || managed->type == RDMA_CM_EVENT_ADDR_CHANGE ||
        managed->type == RDMA_CM_EVENT_TIMEWAIT_EXIT || managed->type == RDMA_CM_EVENT_CONNECT_REQUEST;
    return harmless ? Result<void>() : managed->error();
  }
  switch (const auto& reported = std::get<verbs::DeviceEvent>(event); reported.type) {
    case IBV_EVENT_COMM_EST:
      return id ? id.notify_established() : Result<void>();
    case IBV_EVENT_QP_ACCESS_ERR:
      return Error(Errc::connection_reset,
                   "the peer used a revoked handle or a wrong key, which fails the connection");
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
      return Error(Errc::connection_reset, fmt::format("{} reports: {}", port.device, reported.text()));
    default:
      return {};
  }
}

}  // namespace hawser::link::rdma
