#pragma once

#include <atomic>
#include <optional>

#include "link/tcp/burst.hpp"
#include "link/tcp/fair_mutex.hpp"
#include "link/tcp/frame.hpp"
#include "link/tcp/link_memory.hpp"
#include "link/tcp/socket.hpp"
#include "os/counter.hpp"
#include "service/task.hpp"

namespace hawser::link::tcp {

/// Everything that is written to the socket. What the socket does not take waits in a bounded buffer, which
/// always ends on a frame's boundary, and the service thread sends it later. Any thread may call.
///
/// A failed write only makes it `broken`: the reading side reports the failure, after what had arrived.
class Outbound {
 public:
  Outbound(const Socket& socket, WindowRange peer_window, LinkMemory::Unsent& buffer);
  void start(Host& host) { host_ = &host; }

  /// Whether credit and buffer allow a record of `size` bytes.
  bool fits(Lane lane, std::size_t size) const {
    return has_credit(lane, size) && sizeof(Frame) + size <= room(lane);
  }
  /// Sends a record that fits, or an `end` or a `withdrawal`.
  void send(Lane lane, ConstBytes record, Mark mark, bool more);
  /// Whether the credit in hand would make `pour` stop short of what one system call can take.
  bool would_cut(Lane lane, std::size_t size) const;
  /// As `Outlet::pour`, with the credit in hand.
  std::size_t pour(Lane lane, ConstBytes bytes, Mark mark, bool more);
  /// A record of `size` bytes does not fit: sends what is held, and tells the peer if credit is what it
  /// lacks.
  void refuse(Lane lane, std::size_t size);

  void flush();
  /// Sends what was held only in the hope of company.
  void end_burst();

  /// Credit for the peer, which leaves with the next write.
  void grant(Lane lane, std::size_t credit) { grants_[lane].fetch_add(credit, std::memory_order_relaxed); }
  std::size_t unsent_grant(Lane lane) const { return grants_[lane].load(std::memory_order_relaxed); }
  void send_receipt(std::uint32_t records);
  void send_keepalive(std::uint32_t milliseconds);
  void confirm_keepalive(std::uint32_t milliseconds);
  /// Sends a frame without a value, unless bytes already wait for the socket.
  void send_unless_busy(Kind kind);
  /// Sees to it that the peer gets some frame soon.
  void echo_soon();

  /// What the peer says. False if no honest peer would.
  [[nodiscard]] bool take_credit(Lane lane, std::size_t credit);
  [[nodiscard]] bool take_receipt(std::uint32_t records);

  /// Whether the peer has every record of the lane; if that is not known, it asks. `direct` says that the
  /// socket's other end is the peer's own, so that the kernel's acknowledgement will do.
  bool delivered(Lane lane, bool direct);
  /// Writes nothing from here on. True if every record was delivered.
  bool stop(bool direct);

  bool broken() const { return broken_.load(std::memory_order_relaxed); }
  std::uint64_t bytes_sent_without_copy() const { return uncopied_.get(); }

 private:
  /// Frames other than records. Each stands for all earlier ones of its kind, so they cannot pile up.
  struct Owed {
    PerLane<bool> starved{};
    bool sync = false;
    std::optional<std::uint32_t> receipt;
    std::optional<std::uint32_t> keepalive;
    std::optional<std::uint32_t> keepalive_set;
  };

  /// A lane's last record.
  struct Newest {
    std::uint64_t number = 0;  ///< In the same count as `records_`.
    std::uint64_t end = 0;     ///< In the same count as `written_`.
    bool arrived = true;
  };

  std::size_t credit(Lane lane) const { return credit_[lane].load(std::memory_order_relaxed); }
  bool has_credit(Lane lane, std::size_t size) const {
    return ring::footprint(size) + ring::kept_free <= credit(lane);
  }
  std::size_t held() const { return held_.load(std::memory_order_relaxed); }
  std::size_t room(Lane lane) const;

  // These need the lock.
  void append(ConstBytes bytes);
  void append(const Frame& frame) { append(bytes_of(frame)); }
  bool owes() const;
  void append_owed();
  void count_record(Lane lane, std::size_t size);
  bool joins_burst(Lane lane, Mark mark);
  void buffer_record(Lane lane, ConstBytes record, Mark mark, bool hold);
  std::size_t write_records(Lane lane, ConstBytes bytes, Mark mark);
  std::size_t write(std::span<iovec> parts);
  void write_held();
  void set_blocked(bool blocked);
  bool confirm(Lane lane, bool direct);

  void on_service_thread();
  void echo();

  const Socket& socket_;
  Host* host_ = nullptr;
  const std::size_t most_credit_;
  PerLane<std::atomic<std::size_t>> credit_;
  PerLane<std::atomic<std::size_t>> grants_{};
  os::Counter uncopied_;

  FairMutex mutex_;
  // Changed under the lock, and read without it as hints.
  std::atomic<std::size_t> held_{0};
  std::atomic<bool> merging_{false};
  std::atomic<bool> broken_{false};

  std::atomic<bool> echo_owed_{false};  // Any write settles it.
  std::atomic<bool> echo_timer_set_{false};

  LinkMemory::Unsent& buffer_;
  Owed owed_;
  Burst burst_;
  PerLane<bool> told_starved_{};
  bool blocked_ = false;  // The socket is full, and the service thread watches it.
  bool timer_set_ = false;
  bool stopped_ = false;
  std::uint64_t written_ = os::first_count;
  std::uint64_t records_ = os::first_count;
  std::uint64_t records_asked_about_ = os::first_count;
  std::uint64_t records_receipted_ = os::first_count;
  PerLane<Newest> newest_;

  // Last, so that they stop first.
  service::Task task_{[this] { on_service_thread(); }};
  service::Task echo_task_{[this] { echo(); }};
};

}  // namespace hawser::link::tcp
