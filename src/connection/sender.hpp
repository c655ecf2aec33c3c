#pragma once

#include <optional>
#include <vector>

#include <hawser/connection.hpp>

#include "connection/delivery.hpp"
#include "connection/repeat_check.hpp"
#include "connection/transfer/bulk_sends.hpp"
#include "connection/transfer/fences.hpp"
#include "os/counter.hpp"

namespace hawser::core {

/// Turns messages and writes into records of the data lane. sender_buffers.cpp has the calls for Buffers.
class alignas(64) Sender final : public Side {
 public:
  /// Whether the peer is to see the bytes as one message.
  enum class Framing : std::uint8_t { message, stream };

  Sender(Session& session, std::uint64_t peer_max_message);

  /// The common case, on a sound connection. False leaves the message to `send`.
  bool send_small(ConstBytes message, bool more) {
    if (message.size() >= small_limit_ || fences_.started() != fenced_) return false;
    meet_control();
    if (!outlet_.send_whole(message, more)) return false;
    count_message(message.size());
    bell.settle();
    return true;
  }

  Result<void> send(std::span<const ConstBytes> list, Framing framing, Deadline deadline, bool more,
                    Header header = {});
  Result<void> send_some(std::span<const ConstBytes> list, Framing framing, Progress& progress,
                         Deadline deadline, bool more, Header header);
  void suspend(std::span<const ConstBytes> list);
  Result<std::size_t> write_some(std::span<const ConstBytes> list, Deadline deadline);
  Result<Bytes> reserve(std::size_t size, Deadline deadline);
  Result<void> commit(std::size_t used, bool more);
  Result<void> flush(Deadline deadline, Delivery::Until until = Delivery::Until::held);
  Result<void> half_close();

  Result<void> send(Header header, const Buffer& message, Deadline deadline);
  Result<void> send_some(Header header, const Buffer& message, Progress& progress, Deadline deadline);
  Result<void> start_send(Header header, const Buffer& message, std::uint64_t tag, Deadline deadline);
  Result<void> withdraw();
  Result<void> withdraw(std::uint64_t tag);

  bool ready() override;
  void arm_source() override;

  /// Settles what a call has left unfinished, ahead of closing. False if a message is cut short.
  bool wind_up();
  void stop_timer() { delivery_.stop(); }

  std::array<const void*, 4> lines_of_short_send() const { return {this, &fenced_, &fences_, &outlet_}; }
  std::size_t max_whole() const { return max_whole_; }
  std::uint64_t peer_max_message() const { return peer_max_message_; }
  std::uint64_t bytes() const { return bytes_.get(); }
  std::uint64_t messages() const { return messages_.get() + stream_parts_.get(); }
  /// Whole messages, offers and bytes of large writes: what a receiver must pass to have nothing left.
  std::uint64_t items() const { return messages_.get() + offers_ + stream_bytes_; }
  std::uint64_t stalls() const { return stalls_.get(); }

 private:
  bool may_nap() const override { return !delivery_.waiting(); }
  std::uint64_t short_cuts_taken() const override { return messages_.get(); }

  struct HalfDone {
    Framing framing;
    std::uint64_t size;
    std::vector<std::byte> header;
    std::uint64_t sent = 0;
    RepeatCheck check;
  };
  struct UnfinishedBulk {
    std::shared_ptr<BulkSend> send;
    Buffer message;  // Kept, so that a pool cannot hand its memory out for the next message.
    std::vector<std::byte> header;
    std::optional<os::Digest> digest;  // Of the message, once the program has had it back.
  };

  /// Leaves the fast path for the length of a call, and returns to it if nothing is left over.
  class Detour {
   public:
    explicit Detour(Sender& sender) : self_(sender) { self_.loan_.reset(); }
    ~Detour() {
      const bool plain = !self_.wanted_room_ && !self_.delivery_.waiting() && !self_.half_done_ &&
                         !self_.bulk_ && !self_.loan_ && !self_.ended_;
      self_.small_limit_ = plain ? self_.max_whole_ + 1 : 0;
    }

   private:
    Sender& self_;
  };

  void count_message(std::size_t size) {
    bytes_.add(size);
    messages_.add();
  }
  Result<void> check_message(std::uint64_t size, Header header) const;
  Result<void> usable();
  Result<void> begin_message(Deadline& deadline);
  Result<std::byte*> wait_for_room(std::size_t size, Deadline deadline);
  bool continues_half_done(std::span<const ConstBytes> list, Framing framing, const Progress& progress,
                           Header header) const;
  Result<void> send_large(std::span<const ConstBytes> list, Framing framing, Progress& progress,
                          Deadline deadline, bool more, Header header);
  Step pour(Parts<ConstBytes>& parts, Framing framing, bool more, std::size_t kept = 0);
  Result<Step> send_last_record(std::span<const ConstBytes> list, Parts<ConstBytes>& parts, bool more);
  void count_part(std::size_t size, Framing framing);
  bool needs_fence(std::uint64_t started) const { return started != fenced_ && fences_.settled() < started; }
  void send_fence(std::byte* room, std::uint64_t started);
  bool continues_bulk(Header header, const Buffer& message, const Progress& progress) const;
  Result<void> await_bulk(Progress& progress, Deadline deadline);
  Result<void> withdraw_half_done();
  Result<std::shared_ptr<BulkSend>> offer(Header header, const Buffer& message,
                                          std::optional<std::uint64_t> tag, Deadline deadline);
  void leave_bulk();
  Step stall(std::size_t size);
  Error abandon();

  // What a short message needs shares one cache line.
  alignas(64) link::Outlet& outlet_;
  const Fences& fences_;
  std::uint64_t fenced_ =
      os::first_count;  // The last remote operation that later messages are already kept behind.
  std::uint64_t peer_max_message_;
  std::size_t max_whole_;
  std::size_t small_limit_;  // 0 while any of the state below matters.
  os::Counter bytes_;
  os::Counter messages_;
  os::Counter stream_parts_;
  os::Counter stalls_;

  std::uint64_t bytes_withdrawn_ = 0;
  std::uint64_t stream_bytes_ = 0;
  std::uint64_t offers_ = 0;
  std::optional<std::size_t> wanted_room_;  // What the last call was left waiting for.
  std::optional<HalfDone> half_done_;
  std::optional<UnfinishedBulk> bulk_;
  std::optional<Bytes> loan_;
  bool ended_ = false;
  Delivery delivery_;
};

/// Writes the start of an opening or an offer and the header after it, and returns where they end.
inline std::byte* write_preface(std::byte* room, const auto& preface, Header header) {
  std::memcpy(room, &preface, sizeof preface);
  copy_bytes(room + sizeof preface, header.bytes.data(), header.bytes.size());
  return room + sizeof preface + header.bytes.size();
}

}  // namespace hawser::core
