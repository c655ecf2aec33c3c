#pragma once

#include <endian.h>
#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <hawser/deadline.hpp>
#include <hawser/result.hpp>
#include <hawser/verbs/device.hpp>
#include <hawser/verbs/handle.hpp>

namespace hawser::verbs {

/// What a status means, with its usual cause.
std::string_view to_string(ibv_wc_status status) noexcept;

/// The outcome of a request. A failed one has only `id`, `status`, `qp_num` and `vendor_err`.
struct Completion : ibv_wc {
  std::uint64_t id() const noexcept { return wr_id; }
  bool ok() const noexcept { return status == IBV_WC_SUCCESS; }
  /// The request was dropped because the queue pair had already failed.
  bool flushed() const noexcept { return status == IBV_WC_WR_FLUSH_ERR; }
  bool is_receive() const noexcept { return (opcode & IBV_WC_RECV) != 0; }
  std::optional<std::uint32_t> immediate() const noexcept {
    return (wc_flags & IBV_WC_WITH_IMM) != 0 ? std::optional(be32toh(imm_data)) : std::nullopt;
  }
  /// Success, or the status as an error.
  Result<void> result() const;
};

/// A descriptor through which any number of completion queues wake a sleeper.
class CompletionChannel : public Handle<ibv_comp_channel> {
 public:
  static Result<CompletionChannel> create(const Device& device);

  /// Readable once an armed queue has had a completion, until `take_event` has taken each event.
  int descriptor() const noexcept { return native()->fd; }
  /// The `tag` of a queue that woke, and is now no longer armed; or nothing.
  std::optional<std::uint64_t> take_event() const noexcept;
};

class CompletionQueue : public Handle<ibv_cq> {
 public:
  /// An overrun ruins the queue, and failed requests complete even if not signalled, so `capacity` must
  /// cover every slot of the queues that report here. Without a channel it can only be polled.
  static Result<CompletionQueue> create(const Device& device, std::uint32_t capacity,
                                        const CompletionChannel& channel = {}, std::uint64_t tag = 0);

  std::uint32_t capacity() const noexcept { return static_cast<std::uint32_t>(native()->cqe); }

  /// Takes what is there, perhaps nothing, and gives the count.
  Result<std::size_t> poll(std::span<Completion> room) const;
  /// Asks for one event at the next completion. Earlier ones raise none, so poll again before sleeping.
  Result<void> arm() const;
  /// Polls until there is at least one completion.
  Result<std::size_t> spin(std::span<Completion> room, Deadline deadline = forever) const;
  /// Sleeps until there is at least one. It takes the channel's events, so let no other thread wait there.
  Result<std::size_t> wait(std::span<Completion> room, Deadline deadline = forever) const;
};

}  // namespace hawser::verbs
