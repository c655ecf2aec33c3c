#pragma once

#include <optional>

#include "connection/parts.hpp"
#include "connection/side.hpp"
#include "service/task.hpp"

namespace hawser::core {

/// Turns messages and writes into records of the data lane.
class alignas(64) Sender final : public Side {
 public:
  /// Whether the peer is to see the bytes as one message.
  enum class Framing : std::uint8_t { message, stream };
  enum class Until : std::uint8_t { delivered, peer_closes };

  Sender(Session& session, std::uint64_t peer_max_message);

  /// The common case, on a sound connection. False leaves the message to `send`.
  bool send_small(ConstBytes message, bool more) {
    if (message.size() >= small_limit_) return false;
    std::byte* room = outlet_.reserve(message.size());
    if (room == nullptr) return false;
    copy_bytes(room, message.data(), message.size());
    commit_whole(message.size(), more);
    bell.settle();
    return true;
  }

  Result<void> send(std::span<const ConstBytes> list, Framing framing, Deadline deadline, bool more);
  Result<std::size_t> write_some(std::span<const ConstBytes> list, Deadline deadline);
  Result<Bytes> reserve(std::size_t size, Deadline deadline);
  Result<void> commit(std::size_t used, bool more);
  Result<void> flush(Deadline deadline, Until until = Until::delivered);
  Result<void> half_close();

  bool ready() override;
  void arm_source() override;

  bool half_done() const { return half_done_.has_value(); }
  void stop_timer() { delivery_timer_.stop(); }

  std::size_t max_whole() const { return max_whole_; }
  std::uint64_t peer_max_message() const { return peer_max_message_; }
  std::uint64_t bytes() const { return bytes_.get(); }
  std::uint64_t messages() const { return messages_.get() + stream_parts_.get(); }
  std::uint64_t stalls() const { return stalls_.get(); }

 private:
  struct HalfDone {
    Framing framing;
    std::uint64_t fingerprint;
    std::uint64_t sent;
  };
  /// What the last call was left waiting for.
  enum class Want : std::uint8_t { nothing, room, delivery, goodbye };

  /// Leaves the fast path for the length of a call.
  class Detour;

  void commit_whole(std::size_t size, bool more) {
    outlet_.commit(size, link::Mark::whole, more);
    bytes_.add(size);
    messages_.add();
  }
  Result<void> usable();
  Result<void> ready_for_new_message();
  Result<std::byte*> wait_for_room(std::size_t size, Deadline deadline);
  Result<void> send_large(std::span<const ConstBytes> list, Framing framing, Deadline deadline, bool more);
  Step pour(Parts<ConstBytes>& parts, Framing framing, bool more);
  Result<Step> await(Until until);
  Step stall(std::size_t size);
  Error abandon();
  /// What the peer's goodbye must quote for it to have read everything.
  std::uint64_t tally() const { return bytes_.get() + messages_.get(); }

  link::Outlet& outlet_;
  std::uint64_t peer_max_message_;
  std::size_t max_whole_;
  std::size_t small_limit_;  // 0 while any of the state below matters.
  os::Counter bytes_;
  os::Counter messages_;
  os::Counter stream_parts_;
  os::Counter stalls_;

  Want want_ = Want::nothing;
  std::size_t wanted_room_ = 0;
  std::optional<HalfDone> half_done_;
  std::optional<std::size_t> loan_;
  bool ended_ = false;
  service::Clock::duration delivery_interval_{};
  service::Task delivery_timer_;
};

}  // namespace hawser::core
