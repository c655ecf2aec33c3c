#include <fmt/format.h>

#include <hawser/verbs/completion.hpp>

#include "os/try.hpp"
#include "verbs/data_path.hpp"
#include "verbs/ownership.hpp"

namespace hawser::verbs {
namespace {

using detail::Ownership;

struct ChannelState : detail::State {
  Device device;
};

struct QueueState : detail::State {
  Device device;
  CompletionChannel channel;
  std::uint64_t tag = 0;
};

}  // namespace

std::string_view to_string(ibv_wc_status status) noexcept {
  switch (status) {
    case IBV_WC_LOC_LEN_ERR:
      return "local length error: the message is larger than the receive buffer or than the port allows";
    case IBV_WC_LOC_PROT_ERR:
      return "local protection error: a slice is outside its region, or the region lacks the right";
    case IBV_WC_WR_FLUSH_ERR:
      return "flushed: the queue pair had already failed or been disconnected";
    case IBV_WC_REM_INV_REQ_ERR:
      return "invalid request: the peer's buffer is too small, or it does not allow this operation";
    case IBV_WC_REM_ACCESS_ERR:
      return "remote access error: the key is wrong or revoked, or does not cover this range or operation";
    case IBV_WC_RETRY_EXC_ERR:
      return "retries exceeded: the peer is gone, or packets do not reach it";
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return "receiver not ready: the peer posted no receive";
    default:
      return ibv_wc_status_str(status);
  }
}

Result<void> Completion::result() const {
  if (ok()) return {};
  const std::string vendor = vendor_err == 0 ? "" : fmt::format(" (vendor error {:#x})", vendor_err);
  return Error(std::errc::io_error, fmt::format("{}{}", to_string(status), vendor));
}

Result<CompletionChannel> CompletionChannel::create(const Device& device) {
  HAWSER_TRY(detail::usable(device));
  const auto no_fork = os::delay_fork();
  const os::StandardDescriptorGuard guard;
  ibv_comp_channel* channel = ibv_create_comp_channel(device.native());
  if (channel == nullptr) return detail::allocation_failure("cannot create a completion channel", errno);
  detail::adopt_descriptor(channel->fd);
  return Ownership::make<CompletionChannel>(channel, new ChannelState{{}, device},
                                            [](ibv_comp_channel* last) {
                                              os::forget_in_children(last->fd);
                                              ibv_destroy_comp_channel(last);
                                            });
}

std::optional<std::uint64_t> CompletionChannel::take_event() const noexcept {
  ibv_cq* queue = nullptr;
  void* state = nullptr;
  if (!detail::usable(*this) || ibv_get_cq_event(native(), &queue, &state) != 0) return std::nullopt;
  // The queue cannot be destroyed before this acknowledgement, whose lock costs little beside the read.
  const std::uint64_t tag = static_cast<const QueueState*>(state)->tag;
  ibv_ack_cq_events(queue, 1);
  return tag;
}

Result<CompletionQueue> CompletionQueue::create(const Device& device, std::uint32_t capacity,
                                                const CompletionChannel& channel, std::uint64_t tag) {
  HAWSER_TRY(detail::usable(device));
  const auto most = static_cast<std::uint32_t>(device.attributes().max_cqe);
  if (capacity == 0 || capacity > most) {
    return Error(Errc::invalid_argument, fmt::format("a completion queue of {} holds 1 to {} entries, not {}",
                                                     device.name(), most, capacity));
  }
  if (channel && channel.native()->context != device.native()) {
    return Error(Errc::invalid_argument, "the completion channel belongs to another Device");
  }
  auto state = std::make_unique<QueueState>(QueueState{{}, device, channel, tag});
  // Taking the interrupt vectors in turn spreads wake-ups over the cores.
  static std::atomic<unsigned> turn;
  const auto vectors = static_cast<unsigned>(std::max(device.native()->num_comp_vectors, 1));
  const auto vector = static_cast<int>(turn.fetch_add(1, std::memory_order_relaxed) % vectors);
  ibv_cq* queue =
      ibv_create_cq(device.native(), static_cast<int>(capacity), state.get(), channel.native(), vector);
  if (queue == nullptr) return detail::allocation_failure("cannot create a completion queue", errno);
  return Ownership::make<CompletionQueue>(queue, state.release(), ibv_destroy_cq);
}

Error detail::poll_failure() {
  return {std::errc::io_error, "cannot poll a completion queue: it overran, or the device failed"};
}

Result<std::size_t> CompletionQueue::poll(std::span<Completion> room) const {
  HAWSER_TRY(detail::usable(*this));
  const int count = detail::poll_native(native(), room);
  if (count < 0) return detail::poll_failure();
  return static_cast<std::size_t>(count);
}

// Never for solicited completions only: Soft-iWARP would then not wake for receives, nor Soft-RoCE for
// failures.
Result<void> CompletionQueue::arm() const {
  HAWSER_TRY(detail::usable(*this));
  if (native()->channel == nullptr) {
    return Error(Errc::invalid_argument, "a completion queue needs a channel to be slept on");
  }
  const int failure = ibv_req_notify_cq(native(), 0);
  if (failure != 0) return Error::from_errno("cannot arm a completion queue", std::abs(failure));
  return {};
}

Result<std::size_t> CompletionQueue::spin(std::span<Completion> room, Deadline deadline) const {
  constexpr int polls_per_clock_reading = 64;
  for (std::optional<Deadline::Clock::time_point> end;;) {
    for (int turn = 0; turn < polls_per_clock_reading; ++turn) {
      if (auto count = poll(room); !count || *count != 0) return count;
      if (!deadline.waits()) return Error::would_block();
    }
    if (!end) end = deadline.expiry();
    if (Deadline::Clock::now() >= *end) return Error::timed_out();
  }
}

Result<std::size_t> CompletionQueue::wait(std::span<Completion> room, Deadline deadline) const {
  if (auto count = poll(room); !count || *count != 0) return count;
  const CompletionChannel& channel = Ownership::state<QueueState>(*this).channel;
  for (const Deadline end = Deadline::after(deadline);;) {
    HAWSER_TRY(arm());
    if (auto count = poll(room); !count || *count != 0) return count;
    HAWSER_TRY(detail::read_event(channel.descriptor(), end, [&] { return channel.take_event() ? 0 : -1; }));
    if (auto count = poll(room); !count || *count != 0) return count;
  }
}

}  // namespace hawser::verbs
