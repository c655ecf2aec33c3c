#pragma once

#include <array>
#include <cstdint>

#include "link/rdma/lane.hpp"
#include "link/rdma/lone_write.hpp"
#include "link/rdma/one_sided.hpp"
#include "link/rdma/send_queue.hpp"
#include "os/counter.hpp"

namespace hawser::link::rdma {

/// Decides what to post: records, credit and probes, within three separate bounds. Ring credit is the
/// outlets' affair; here are the send slots and the peer's receives. One thread at a time uses it.
class Transmitter {
 public:
  Transmitter(const End& end, LaneState& data, LaneState& control);

  /// Posts all that is due and can go. What cannot is retried after the completion that it waits for.
  Result<void> pump();
  /// A short cut for a conversation. True if the newest data record, which begins at `position`, is all that
  /// `pump` would post, and needs neither credit in its notice nor a completion.
  bool goes_alone(std::uint64_t position) const {
    const Progress& data = lanes_[0];
    return lone_writes_ != 0 && unanswered_ < flood - 1 && data.written.position() == position &&
           data.shared.unreported() < credit_worth_a_ride_;
  }
  /// Posts that record, of `size` bytes, or calls `fail`.
  [[gnu::always_inline]] void send_alone(std::size_t size, auto fail) {
    Progress& data = lanes_[0];
    const std::size_t offset = data.written.offset();
    data.written.advance(size);
    data.announced = data.written.position();
    --lone_writes_;
    --peer_receives_;
    ++unanswered_;
    lone_write_.post(offset, {.length = static_cast<std::uint32_t>(ring::footprint(size))}, fail);
  }
  /// Closes the short cut until the next `pump`.
  void require_pump() { lone_writes_ = 0; }

  /// Whether small data records should wait, and share a request with those that follow. If so, a
  /// completion is on its way.
  bool busy() const;
  /// Whether `pump` left data records behind.
  bool stalled() const {
    return lanes_[0].announced < lanes_[0].shared.committed.load(std::memory_order_relaxed);
  }

  /// Takes the credit in a notice. False if no honest peer could have sent it.
  [[nodiscard]] bool take_credit(const Notice& notice);
  void note_answer() { unanswered_ = 0; }
  void receives_replenished(std::uint32_t count) { receives_owed_ += count; }
  /// True if that was a probe: the peer's host has answered, and holds all that was posted before it.
  bool complete(std::uint64_t id);

  void want_probe() { probe_wanted_ = probe_id_ == 0; }
  /// Whether the peer's host holds every record of the lane. If not, `pump` works towards that.
  bool seek_delivery(Lane which);
  OneSided& one_sided() { return one_sided_; }
  std::uint64_t work_requests() const { return queue_.posted(); }

 private:
  // So many writes with no reply are a flood, not a conversation.
  static constexpr std::uint64_t flood = 8;

  struct Progress {
    explicit Progress(LaneState& state) : shared(state), written(state.out.geometry) {}
    LaneState& shared;
    ring::Cursor written;
    std::uint64_t announced = os::first_count;
    std::uint64_t deposited = os::first_count;
    std::uint64_t sought = os::first_count;  // Somebody waits for the delivery of this much.
    std::uint64_t probed = os::first_count;  // What the outstanding probe will prove.
    std::uint64_t confirmed = os::first_count;

    /// What the peer can find once all that is posted has arrived.
    std::uint64_t discoverable() const { return std::max(announced, deposited); }
  };

  std::uint64_t count_lone_writes() const;
  void send(Progress& lane);
  void deposit(Progress& lane);
  void probe();
  verbs::SendRequest write_next(Progress& lane, std::uint64_t committed);
  void announce(Progress& lane, verbs::SendRequest&& write, bool has_bytes);
  /// The rings leave a slot to an operation that waits for one.
  bool has_slots(std::uint64_t count) const { return queue_.has_slots(count + slots_left_aside()); }
  std::uint64_t slots_left_aside() const { return one_sided_.awaits_room() ? 1 : 0; }

  const End& end_;
  SendQueue queue_;
  OneSided one_sided_{end_, queue_};
  std::array<Progress, 2> lanes_;
  LoneWrite lone_write_{end_, lanes_[0].shared.out, queue_};
  std::uint64_t lone_writes_ = 0;  // How many may go before the next `pump`.
  const std::uint64_t credit_worth_a_ride_ = lanes_[0].shared.in.geometry.report_every / 8;
  std::uint32_t peer_receives_;
  std::uint32_t receives_owed_ = 0;
  std::uint64_t unanswered_ = 0;  // Writes since the peer last sent data.
  std::uint64_t probe_id_ = 0;    // 0 unless one is outstanding.
  bool probe_wanted_ = false;
};

}  // namespace hawser::link::rdma
