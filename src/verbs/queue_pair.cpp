// Soft-iWARP writes to its TCP socket on the calling thread, and raises SIGPIPE there if the peer has gone.
// So whatever can make it write runs under `os::NoSigpipe`.

#include <fmt/format.h>

#include <bit>
#include <optional>

#include <hawser/verbs/queue_pair.hpp>

#include "os/sigpipe.hpp"
#include "os/try.hpp"
#include "verbs/data_path.hpp"
#include "verbs/ownership.hpp"

namespace hawser::verbs {
namespace {

using detail::Ownership;

struct QueuePairState : detail::State {
  ProtectionDomain domain;
  CompletionQueue sends;
  CompletionQueue receives;
  ibv_qp_cap limits;
  bool is_soft_iwarp = domain.device().is_software() && domain.device().is_iwarp();
};

constexpr std::uint32_t sequence_mask = 0xffffff;

Result<void> check(const Device& device, const QueuePairOptions& options) {
  if (device.is_iwarp() && options.type != IBV_QPT_RC) {
    return Error(Errc::not_supported, device.name() + " is iWARP, which has only RC queue pairs");
  }
  const auto within = [&](std::uint32_t wanted, int most, std::string_view what) -> Result<void> {
    if (wanted <= static_cast<std::uint32_t>(most)) return {};
    return Error(Errc::invalid_argument,
                 fmt::format("{} allows {} {}, not {}", device.name(), most, what, wanted));
  };
  const ibv_device_attr& limits = device.attributes();
  HAWSER_TRY(
      within(std::max(options.send_depth, options.receive_depth), limits.max_qp_wr, "requests in a queue"));
  return within(std::max(options.send_slices, options.receive_slices), limits.max_sge, "slices in a request");
}

std::string_view state_name(ibv_qp_state state) {
  constexpr std::array names{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return state < names.size() ? names[state] : "an unknown state";
}

template <class Native>
Error describe_refusal(const Native& first, const Native* refused, int failure) {
  std::size_t length = 0;
  std::size_t place = 0;
  for (const Native* request = &first; request != nullptr; request = request->next) {
    ++length;
    if (request == refused) place = length;
  }
  const std::string action = fmt::format("cannot post request {} of {}", place == 0 ? length : place, length);
  // Soft-iWARP returns negative numbers.
  const int number = failure == 0 ? EINVAL : std::abs(failure);
  if (number == ENOMEM || number == ENOSPC)
    return {std::errc::no_buffer_space, action + ": the queue is full"};
  return Error::from_errno(action, number);
}

}  // namespace

Error detail::refusal(const ibv_send_wr& first, const ibv_send_wr* refused, int failure) {
  return describe_refusal(first, refused, failure);
}

Error detail::refusal(const ibv_recv_wr& first, const ibv_recv_wr* refused, int failure) {
  return describe_refusal(first, refused, failure);
}

Result<QueuePair> QueuePair::create(const ProtectionDomain& domain, const CompletionQueue& sends,
                                    const CompletionQueue& receives, const QueuePairOptions& options) {
  HAWSER_TRY(detail::usable(domain));
  for (const CompletionQueue* queue : {&sends, &receives}) {
    HAWSER_TRY(detail::usable(*queue));
    if (queue->native()->context != domain.native()->context) {
      return Error(Errc::invalid_argument, "the completion queue and the domain belong to different Devices");
    }
  }
  HAWSER_TRY(check(domain.device(), options));
  constexpr std::uint32_t largest_inline = 1024;
  constexpr std::uint32_t inline_step = 16;
  for (std::uint32_t size = std::min(options.inline_size, largest_inline);;
       size = (size - 1) / inline_step * inline_step) {
    ibv_qp_init_attr wanted{
        .send_cq = sends.native(),
        .recv_cq = receives.native(),
        .cap = {options.send_depth, options.receive_depth, options.send_slices, options.receive_slices, size},
        .qp_type = options.type};
    if (ibv_qp* pair = ibv_create_qp(domain.native(), &wanted)) {
      return Ownership::make<QueuePair>(pair, new QueuePairState{{}, domain, sends, receives, wanted.cap},
                                        [](ibv_qp* last) {
                                          const os::NoSigpipe guard;
                                          ibv_destroy_qp(last);
                                        });
    }
    const int number = errno;
    if (size == 0)
      return detail::allocation_failure("cannot create a queue pair on " + domain.device().name(), number);
  }
}

const ibv_qp_cap& QueuePair::limits() const noexcept {
  return Ownership::state<QueuePairState>(*this).limits;
}

Result<void> QueuePair::initialize(const Port& port, std::uint32_t queue_key) const {
  HAWSER_TRY(detail::usable(*this));
  const ibv_qp_type type = native()->qp_type;
  unsigned access = IBV_ACCESS_REMOTE_WRITE;
  if (type == IBV_QPT_RC) {
    access |= IBV_ACCESS_REMOTE_READ;
    if (Ownership::state<QueuePairState>(*this).domain.device().has_atomics())
      access |= IBV_ACCESS_REMOTE_ATOMIC;
  }
  return modify({.qp_state = IBV_QPS_INIT,
                 .qkey = queue_key,
                 .qp_access_flags = access,
                 .pkey_index = port.partition_index,
                 .port_num = port.number},
                IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                    (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
}

Result<void> QueuePair::ready_to_receive(const Peering& peering) const {
  HAWSER_TRY(detail::usable(*this));
  if (native()->qp_type == IBV_QPT_UD) return modify({.qp_state = IBV_QPS_RTR}, IBV_QP_STATE);
  if (!std::has_single_bit(peering.mtu) || peering.mtu < 256 || peering.mtu > 4096) {
    return Error(Errc::invalid_argument,
                 fmt::format("an MTU is 256, 512, 1024, 2048 or 4096, not {}", peering.mtu));
  }
  int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  if (native()->qp_type == IBV_QPT_RC) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  return modify({.qp_state = IBV_QPS_RTR,
                 .path_mtu = static_cast<ibv_mtu>(std::countr_zero(peering.mtu / 128)),
                 .rq_psn = peering.receive_sequence & sequence_mask,
                 .dest_qp_num = peering.queue_pair,
                 .ah_attr = peering.route.native(),
                 .max_dest_rd_atomic = peering.reads_in,
                 .min_rnr_timer = peering.rnr_delay},
                mask);
}

Result<void> QueuePair::ready_to_send(const Peering& peering) const {
  HAWSER_TRY(detail::usable(*this));
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
                         .sq_psn = peering.send_sequence & sequence_mask,
                         .max_rd_atomic = peering.reads_out,
                         .timeout = peering.ack_timeout,
                         .retry_cnt = peering.retries,
                         .rnr_retry = peering.rnr_retries};
  int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
  if (native()->qp_type == IBV_QPT_RC)
    mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  if (peering.alternate_route) {
    HAWSER_LET(current, query(IBV_QP_PKEY_INDEX));
    attributes.alt_ah_attr = peering.alternate_route->native();
    attributes.alt_port_num = peering.alternate_route->port;
    attributes.alt_pkey_index = current.pkey_index;
    attributes.alt_timeout = peering.ack_timeout;
    attributes.path_mig_state = IBV_MIG_REARM;
    mask |= IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE;
  }
  return modify(attributes, mask);
}

Result<void> QueuePair::connect(const Peering& peering) const {
  HAWSER_TRY(ready_to_receive(peering));
  return ready_to_send(peering);
}

Result<void> QueuePair::fail() const { return modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE); }

Result<void> QueuePair::reset() const { return modify({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE); }

Result<void> QueuePair::modify(ibv_qp_attr attributes, int mask) const {
  HAWSER_TRY(detail::usable(*this));
  const os::NoSigpipe guard;
  const int failure = ibv_modify_qp(native(), &attributes, mask);
  if (failure == 0) return {};
  if ((mask & IBV_QP_STATE) == 0) return Error::from_errno("cannot change a queue pair", std::abs(failure));
  return Error::from_errno(
      fmt::format("cannot take a queue pair from {} to {}", state_name(state().value_or(IBV_QPS_UNKNOWN)),
                  state_name(attributes.qp_state)),
      std::abs(failure));
}

Result<ibv_qp_attr> QueuePair::query(int mask) const {
  HAWSER_TRY(detail::usable(*this));
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  const int failure = ibv_query_qp(native(), &attributes, mask, &initial);
  if (failure != 0) return Error::from_errno("cannot query a queue pair", std::abs(failure));
  return attributes;
}

Result<ibv_qp_state> QueuePair::state() const {
  HAWSER_LET(attributes, query(IBV_QP_STATE));
  return attributes.qp_state;
}

// Inlined, so that the shared library exports no instance of it.
template <class Chained>
[[gnu::always_inline]] inline Result<void> QueuePair::post_chain(std::span<Chained> chain) const {
  HAWSER_TRY(detail::usable(*this));
  if (chain.empty()) return {};
  decltype(&chain[0].native()) first = nullptr;
  for (auto request = chain.rbegin(); request != chain.rend(); ++request) first = request->link(first);
  Result<void> outcome;
  detail::post_linked(native(), *first, [&](const Error& error) { outcome = error; });
  return outcome;
}

Result<void> QueuePair::post(std::span<SendRequest> chain) const {
  std::optional<os::NoSigpipe> guard;
  if (*this && Ownership::state<QueuePairState>(*this).is_soft_iwarp) guard.emplace();
  return post_chain(chain);
}

Result<void> QueuePair::post(std::span<ReceiveRequest> chain) const { return post_chain(chain); }

}  // namespace hawser::verbs
