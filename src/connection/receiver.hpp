#pragma once

#include <vector>

#include <hawser/connection.hpp>

#include "connection/repeat_check.hpp"
#include "connection/side.hpp"
#include "connection/staging.hpp"
#include "connection/status.hpp"

namespace hawser::core {

/// Turns the records of the data lane into messages and bytes. receiver_buffers.cpp has what concerns
/// Buffers and bulk messages.
class alignas(64) Receiver final : public Side {
 public:
  explicit Receiver(Session& session);

  /// The common case, on a sound connection: a whole message that fits. Answers as `Inlet::take_whole`.
  [[gnu::always_inline]] std::ptrdiff_t take_small(Bytes buffer) {
    if (in_message_) [[unlikely]]
      return link::Inlet::other_record;
    const std::ptrdiff_t size = inlet_.take_whole(buffer.first(std::min(buffer.size(), max_message_)));
    if (size < 0) return size;
    meet_control();
    header_size_ = 0;
    bytes_.add(size);
    messages_.add();
    bell.settle();
    return size;
  }

  /// These two carry on from what `take_small` answered.
  Result<std::size_t> receive_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline);
  Result<std::size_t> read_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline);

  Result<std::size_t> receive(std::span<const Bytes> list, Deadline deadline);
  Result<std::size_t> receive_some(std::span<const Bytes> list, Progress& progress, Deadline deadline);
  void suspend(std::span<const Bytes> list);
  Result<std::vector<std::byte>> receive_vector(Deadline deadline);
  /// By a half-done `receive_vector`.
  std::size_t bytes_kept() const { return vector_.size(); }
  Result<Incoming> next(Deadline deadline);
  Result<Piece> receive_some(Bytes buffer, Deadline deadline);
  Result<void> discard(Deadline deadline);
  /// `looked` says that the link has just been found empty. On TCP each look is a system call.
  Result<std::size_t> read(std::span<const Bytes> list, Deadline deadline, bool looked = false);
  Result<Piece> peek(Deadline deadline);
  Result<void> consume(std::size_t count);

  Result<std::size_t> receive(const Buffer& buffer, Deadline deadline);
  Result<std::size_t> receive_some(const Buffer& buffer, Progress& progress, Deadline deadline);
  Result<Buffer> receive(const BufferPool& pool, Deadline deadline);
  Result<Incoming> start_receive(const Buffer& buffer, std::uint64_t tag, Deadline deadline);
  ConstBytes header() const { return {header_.data(), header_size_}; }

  bool ready() override { return ready_with(false); }
  bool ready_in_hand() override { return ready_with(true); }
  Footprint footprint() const override;
  /// Lets go of all Buffers, once the link is gone.
  void dismantle();

  std::uint64_t bytes() const { return bytes_.get(); }
  std::uint64_t messages() const { return messages_.get() + stream_parts_.get(); }
  /// Equals the sender's tally once everything is read, however a link has divided the writes.
  std::uint64_t tally() const {
    return bytes_.get() + messages_.get() - bytes_withdrawn_ - (in_message_ && !bulk_ ? size_ - left_ : 0);
  }
  /// Whether the sender was told that a bulk message is taken, which the program has not read to its end.
  /// Under `Control`'s lock.
  bool holds_unread_bulk() const { return bulk_ && bulk_->taken; }
  /// Once the peer has closed or the link has failed: whether a call could still find a message. Any thread.
  bool has_messages_left() const;

 private:
  static constexpr unsigned stopped = Status::halted | Status::closing;

  /// The call that is part-way through the current message.
  enum class Unfinished : std::uint8_t { none, receive, landing, vector, discard };

  /// What the program has seen of the current message, which decides what a withdrawal does.
  enum class Seen : std::uint8_t { nothing, description, bytes, stream };

  template <class Function>
  Result<void> run(Deadline deadline, Function step) {
    auto outcome = Side::run(deadline, step);
    if (!outcome && status_.has(Status::failed) && outcome.error() == status_.cause().errc())
      told_of_failure_ = true;
    return outcome;
  }
  std::uint64_t short_cuts_taken() const override { return messages_.get(); }
  void show(Seen seen) { seen_ = std::max(seen_, seen); }
  void forget_description() { seen_ = seen_ == Seen::description ? Seen::nothing : seen_; }

  std::ptrdiff_t take_if_sound(Bytes buffer) {
    return status_.has(Status::any) ? link::Inlet::other_record : take_small(buffer);
  }
  std::ptrdiff_t await_small(std::ptrdiff_t taken, Bytes buffer, Deadline deadline);
  [[gnu::noinline]] Result<std::size_t> receive_slowly(std::ptrdiff_t taken, Bytes buffer, Progress& progress,
                                                       Deadline deadline);

  bool ready_with(bool only_in_hand);

  class Filling;
  Result<Step> open(Bytes destination);
  Result<Step> open_record(link::Record record);
  Result<Step> pass_withdrawn();
  Result<Step> pass_fence(link::Record record);
  /// Reads the start of an opening or an offer, and the header. `unread_` is what follows them.
  bool read_preface(link::Record record, auto& preface, const Opening& opening) {
    if (record.size < sizeof preface) return false;
    std::memcpy(static_cast<void*>(&preface), record.data, sizeof preface);
    unread_ = record.bytes().after(sizeof preface);
    if (opening.header_size > std::min(unread_.size(), header_.size())) return false;
    header_size_ = opening.header_size;
    copy_bytes(header_.data(), unread_.data(), header_size_);
    unread_ = unread_.after(header_size_);
    return true;
  }
  Result<Step> fetch(Bytes destination);
  Result<link::Record> look(Bytes destination);
  Result<Step> drain(Parts<Bytes>* parts);
  Result<Step> read_what_is_there(Parts<Bytes>& parts);
  void take(std::size_t count);
  Result<void> refuse_if_unfinished();
  Error abandon();
  Error violation(std::string_view what);

  Result<Buffer> take_from(const BufferPool& pool, Deadline deadline);
  Result<Step> open_offer(link::Record record);
  Result<Step> fetch_staged(Bytes destination);
  void finish_bulk();
  void leave_message();
  bool bulk_is_ready();

  // What a short message needs shares one cache line, which counts where a Poller serves thousands.
  alignas(64) link::Inlet& inlet_;
  const Status& status_;
  std::uint64_t max_message_;
  os::Counter bytes_;
  os::Counter messages_;
  os::Counter stream_parts_;

  std::size_t header_size_ = 0;
  bool in_message_ = false;
  Seen seen_ = Seen::nothing;
  bool withdrawn_ = false;  // The current message has ended in a withdrawal record.
  bool in_stream_part_ = false;
  bool holding_ = false;  // A record is peeked and not released.
  ConstBytes unread_;     // What is left of it.
  std::uint64_t size_ = 0;
  std::uint64_t left_ = 0;  // Of the message, `unread_` included.
  std::uint64_t bytes_withdrawn_ = 0;
  os::Counter stream_bytes_;
  Unfinished unfinished_ = Unfinished::none;
  std::uint64_t received_ = 0;  // By the unfinished call.
  RepeatCheck check_;
  std::vector<std::byte> vector_;
  Buffer pooled_;
  Progress pooled_progress_;
  std::atomic<bool> told_of_failure_{false};

  std::shared_ptr<BulkReceive> bulk_;  // If the current message is one.
  std::shared_ptr<Landing> landing_;   // Into the user's Buffer.
  const std::byte* landing_place_ = nullptr;
  bool landing_suspended_ = false;
  std::atomic<bool> in_bulk_{false};  // `bulk_`, for other threads.
  Staging staging_;
  std::array<std::byte, Header::max_size> header_;
};

}  // namespace hawser::core
