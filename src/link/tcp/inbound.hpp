#pragma once

#include <atomic>
#include <optional>

#include "link/tcp/link_memory.hpp"
#include "link/tcp/outbound.hpp"
#include "link/tcp/reader_watch.hpp"
#include "link/tcp/receive_window.hpp"
#include "link/tcp/record_queue.hpp"
#include "os/counter.hpp"

namespace hawser::link::tcp {

/// Everything that is read from the socket. Whichever thread reads does so for all: credit guarantees every
/// record a place, so the stream never stalls behind one that nobody wants yet. Any thread may call.
class Inbound {
 public:
  /// Takes the queues out of `memory`, and borrows a buffer.
  Inbound(const Socket& socket, Outbound& outbound, WindowRange window, std::chrono::nanoseconds keepalive,
          LinkMemory& memory);
  void start(Host& host) { host_ = &host; }

  /// As in `Inlet`.
  Record peek(Lane lane, Bytes destination);
  Record peek_in_hand(Lane lane);
  void release(Lane lane);
  std::ptrdiff_t take_whole(Lane lane, Bytes room);
  Mark oldest_mark(Lane lane);
  bool more_in_hand(Lane lane) const { return lanes_[lane].more_in_hand; }

  /// Empties the socket, but for a large record that its own reader is busy taking.
  void take_in();
  /// Whether the data lane has such a record, which has been left to another thread.
  bool awaits_another_thread();
  /// Empties the socket for the last time, and tells the peer how much has arrived.
  void stop();

  std::uint64_t bytes_read() const { return bytes_read_.get(); }
  /// Our `keepalive` as the peer last confirmed it.
  std::chrono::nanoseconds confirmed_keepalive() const {
    return confirmed_keepalive_.load(std::memory_order_relaxed);
  }

 private:
  using Clock = ReaderWatch::Clock;

  struct LaneState {
    LaneState(WindowRange range, RecordQueue reserved)
        : queue(std::move(reserved)), window(range, queue), max_record(range.max_record()) {}

    RecordQueue queue;
    ReceiveWindow window;
    std::size_t max_record;
    RecordQueue::Entry lent;
    bool lent_from_queue = false;
    bool more_in_hand = false;  // As of its last read or release. Only its reader touches this.
    bool caught_up = true;      // Its reader found nothing, and no large record has begun since.
    ReaderWatch reader;
  };

  /// What a read has found that somebody must hear of.
  struct News {
    PerLane<bool> records{};
    PerLane<bool> room{};
    bool sync = false;
    bool echo = false;
    bool keepalive = false;

    bool operator==(const News&) const = default;
  };

  // These need the lock.
  std::ptrdiff_t hand_over(Lane lane, ConstBytes& bytes, Bytes room);
  std::ptrdiff_t take_after_read(Lane lane, std::ptrdiff_t taken, ConstBytes rest, bool more, Bytes room);
  std::ptrdiff_t take_found(Lane lane, Record record, Bytes room);
  Record find(Lane lane, Bytes destination);
  Record read_on(Lane lane, Bytes destination, bool more);
  static void note_caught_up(LaneState& lane);
  void give_back(Lane lane);
  void schedule_trim();
  bool holds_more(Lane lane) const;
  static bool lend(LaneState& lane);
  bool left_to_its_reader(std::optional<Lane> reader);

  bool read(std::optional<Lane> reader, Bytes destination);
  std::size_t look_ahead() const;
  bool may_hold_more(std::size_t count, std::size_t asked) const;
  std::size_t receive(std::span<iovec> parts);
  void note_loss(int error);

  void parse(ConstBytes bytes);
  void begin_frame();
  bool admit_record();
  void begin_record();
  static void note_sender_starved(LaneState& lane);
  void queued(std::size_t count);
  std::size_t advance(std::size_t count);

  void spread_news(std::optional<Lane> reader);
  void tell(News news, std::optional<Lane> reader);
  void return_credit(Lane lane);
  void fail(const Error& error);
  void reject(std::string_view what);

  void trim();

  Mark mark() const { return static_cast<Mark>(frame_.mark); }

  const Socket& socket_;
  Host* host_ = nullptr;
  Outbound& outbound_;

  FairMutex mutex_;
  PerLane<LaneState> lanes_;
  LinkMemory::Staging& staging_;
  Frame frame_;
  std::size_t header_bytes_ = 0;  // Of `frame_`, while it is incomplete.
  std::size_t payload_left_ = 0;
  std::uint32_t records_ = os::first_count;
  bool expect_large_ = false;
  bool ended_ = false;
  bool trim_due_ = false;
  bool echoes_ = false;               // The peer has asked for that.
  std::uint32_t peer_keepalive_ = 0;  // The value of its last `keepalive` frame.
  News news_;
  os::Counter bytes_read_;
  std::atomic<std::chrono::nanoseconds> confirmed_keepalive_;

  service::Task trimming_{[this] { trim(); }};  // Last, so that it stops first.
};

}  // namespace hawser::link::tcp
