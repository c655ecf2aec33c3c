#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "link/rdma/send_queue.hpp"

namespace hawser::link::rdma {

/// The share of the send queue that is not for the rings: operations on the peer's memory, and the binding
/// and invalidating of our windows. One thread at a time uses it.
class OneSided {
 public:
  OneSided(const End& end, SendQueue& queue) : end_(end), queue_(queue) {}

  /// If there is none, the next `complete` asks for attention, and `awaits_room` holds until there is.
  bool has_room();
  bool awaits_room() const { return awaits_room_; }
  /// Both need room. `old_value` is where the result of an atomic operation goes, from `result_word`.
  verbs::Slice result_word() { return queue_.stage(std::uint64_t{0}); }
  void add(verbs::SendRequest request, verbs::Slice local, std::byte* old_value = nullptr);
  /// In the order of `add`.
  std::uint64_t finished() const { return finished_; }
  bool idle() const { return operations_.empty(); }

  /// Never refused: it goes ahead of all later records. Gives a ticket, which is `done` once a signalled
  /// request, or a later one, has completed.
  std::uint64_t queue_chore(const verbs::SendRequest& request);
  bool done(std::uint64_t ticket) const { return ticket <= chores_done_; }

  /// There is no room from here on.
  void stop() { stopped_ = true; }
  /// Due before anything else is added to the queue.
  void pump();
  /// iWARP completes a write once TCP has taken it, so a read must follow.
  bool needs_probe() const { return !end_.has_immediates() && last_write_ > std::max(last_read_, proved_); }
  /// Takes a successful completion of the send queue. True if somebody waits for what it brought.
  bool complete(const verbs::Completion& completion);
  /// Takes every completion of the send queue, for `quiet`.
  void note_ended(std::uint64_t id);
  /// Whether the device is through with every operation, for good or ill.
  bool quiet() const { return ended_ >= last_write_ && read_ended_ >= last_read_; }

 private:
  struct Operation {
    std::uint64_t id;
    verbs::Slice local;
    std::byte* old_value;
  };

  const End& end_;
  SendQueue& queue_;
  std::deque<Operation> operations_;
  std::size_t bytes_in_flight_ = 0;
  std::uint64_t finished_ = 0;
  bool awaits_room_ = false;
  bool owes_notice_ = false;
  bool stopped_ = false;

  // Ids of requests.
  std::uint64_t last_write_ = 0;
  std::uint64_t last_read_ = 0;
  std::uint64_t proved_ = 0;
  std::uint64_t ended_ = 0;
  std::uint64_t read_ended_ = 0;

  std::deque<verbs::SendRequest> chores_waiting_;
  std::deque<std::uint64_t> chores_posted_;
  std::uint64_t chores_done_ = 0;
};

}  // namespace hawser::link::rdma
