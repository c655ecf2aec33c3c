#include "link/tcp/outbound.hpp"

#include <cstring>

#include "os/copy.hpp"

namespace hawser::link::tcp {
namespace {

/// From this size on, a record is cheaper to hand to the kernel where it lies than to gather with others.
constexpr std::size_t least_direct = 16 << 10;
/// What the socket leaves of a frame has to be copied, which limits its size.
constexpr std::size_t longest_frame = 256 << 10;
constexpr std::size_t frames_per_write = 4;
constexpr std::size_t framing = frames_per_write * sizeof(Frame) + ring::kept_free;
constexpr std::size_t most_merged = 120 << 10;
static_assert(longest_frame + line_size <= LinkMemory::data_limit);
/// Long enough for the program's own answer to make an echo needless.
constexpr std::chrono::milliseconds echo_delay(100);

Frame record_frame(Lane lane, std::size_t size, Mark mark) {
  return {static_cast<std::uint32_t>(size), Kind::record, lane, static_cast<std::uint16_t>(mark)};
}

iovec part(ConstBytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

/// A record's header, behind as many empty frames as keep its bytes at their place in a line.
class Head {
 public:
  Head() = default;
  /// `offset` bytes of the same write go before it.
  Head(Frame frame, std::size_t offset, const std::byte* payload)
      : padding_((reinterpret_cast<std::uintptr_t>(payload) - offset - sizeof frame) % line_size /
                 sizeof frame) {
    frames_[padding_] = frame;
  }

  ConstBytes bytes() const { return bytes_of(frames_).first((padding_ + 1) * sizeof(Frame)); }
  std::size_t record_size() const { return frames_[padding_].value; }

 private:
  std::array<Frame, line_size / sizeof(Frame)> frames_;
  std::size_t padding_ = 0;
};

}  // namespace

Outbound::Outbound(const Socket& socket, WindowRange peer_window, LinkMemory::Unsent& buffer)
    : socket_(socket),
      most_credit_(credit_for(peer_window.largest)),
      credit_{credit_for(peer_window.initial), credit_for(peer_window.of(Lane::control).initial)},
      buffer_(buffer) {}

std::size_t Outbound::room(Lane lane) const {
  const std::size_t limit = lane == Lane::data ? LinkMemory::data_limit : LinkMemory::control_limit;
  return limit - std::min(limit, held());
}

void Outbound::send(Lane lane, ConstBytes record, Mark mark, bool more) {
  const std::lock_guard lock(mutex_);
  const bool hold = more || joins_burst(lane, mark);
  if (record.size() >= least_direct && !hold && write_records(lane, record, mark) > 0) [[unlikely]]
    return;
  buffer_record(lane, record, mark, hold);
}

bool Outbound::would_cut(Lane lane, std::size_t size) const {
  return credit(lane) >= least_direct &&
         credit(lane) < std::min(size, frames_per_write * longest_frame) + framing;
}

std::size_t Outbound::pour(Lane lane, ConstBytes bytes, Mark mark, bool more) {
  const std::lock_guard lock(mutex_);
  if (!has_credit(lane, 1) || broken()) return 0;
  const std::size_t usable = credit(lane) & ~std::size_t{7};
  if (bytes.size() >= least_direct && usable >= least_direct + framing) {
    const std::size_t size = std::min(bytes.size(), usable - framing);
    if (const std::size_t taken = write_records(lane, bytes.first(size), mark); taken > 0) {
      uncopied_.add(taken - std::min(taken, held()));
      return taken;
    }
  }
  const std::size_t space = std::min(usable - ring::kept_free, room(lane));
  if (space <= sizeof(Frame)) return 0;
  const std::size_t size = std::min(bytes.size(), space - sizeof(Frame));
  buffer_record(lane, bytes.first(size), mark, (more && size == bytes.size()) || joins_burst(lane, mark));
  return size;
}

[[gnu::noinline]] void Outbound::refuse(Lane lane, std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (!has_credit(lane, size) && !std::exchange(told_starved_[lane], true)) owed_.starved[lane] = true;
  write_held();
}

[[gnu::noinline]] void Outbound::flush() {
  const std::lock_guard lock(mutex_);
  if (!blocked_) write_held();
}

void Outbound::end_burst() {
  burst_.interrupt();
  if (merging_.load(std::memory_order_relaxed)) [[unlikely]]
    flush();
}

[[gnu::noinline]] void Outbound::send_receipt(std::uint32_t records) {
  const std::lock_guard lock(mutex_);
  owed_.receipt = records;
  write_held();
}

void Outbound::send_keepalive(std::uint32_t milliseconds) {
  const std::lock_guard lock(mutex_);
  owed_.keepalive = milliseconds;
  write_held();
}

[[gnu::noinline]] void Outbound::confirm_keepalive(std::uint32_t milliseconds) {
  const std::lock_guard lock(mutex_);
  owed_.keepalive_set = milliseconds;
  write_held();
}

[[gnu::noinline]] void Outbound::send_unless_busy(Kind kind) {
  const std::lock_guard lock(mutex_);
  if (blocked_ || broken()) return;
  append(Frame{0, kind});
  write_held();
}

[[gnu::noinline]] void Outbound::echo_soon() {
  if (echo_owed_.load(std::memory_order_relaxed)) return;
  echo_owed_ = true;
  if (!echo_timer_set_.exchange(true)) echo_task_.run_after(echo_delay);
}

void Outbound::echo() {
  echo_timer_set_ = false;
  if (echo_owed_.exchange(false)) send_unless_busy(Kind::nothing);
}

bool Outbound::take_credit(Lane lane, std::size_t credit) {
  // Credit can come back for a write that another thread is still in, and has yet to count.
  constexpr std::size_t uncounted = frames_per_write * ring::footprint(longest_frame);
  if (this->credit(lane) + credit > most_credit_ + uncounted) return false;
  credit_[lane].fetch_add(credit, std::memory_order_relaxed);
  return true;
}

bool Outbound::take_receipt(std::uint32_t records) {
  const std::lock_guard lock(mutex_);
  const std::uint32_t news = records - static_cast<std::uint32_t>(records_receipted_);
  if (news > records_ - records_receipted_) return false;
  records_receipted_ += news;
  return true;
}

bool Outbound::delivered(Lane lane, bool direct) {
  const std::lock_guard lock(mutex_);
  write_held();
  if (confirm(lane, direct)) return true;
  // On a direct path too, since the peer's kernel may put off its acknowledgement for 40 ms.
  if (records_asked_about_ < newest_[lane].number) {
    records_asked_about_ = records_;
    owed_.sync = true;
    write_held();
  }
  return false;
}

bool Outbound::stop(bool direct) {
  const std::lock_guard lock(mutex_);
  const bool data_arrived = confirm(Lane::data, direct);
  const bool control_arrived = confirm(Lane::control, direct);
  stopped_ = true;
  broken_.store(true, std::memory_order_relaxed);
  held_.store(0, std::memory_order_relaxed);
  return data_arrived && control_arrived;
}

bool Outbound::confirm(Lane lane, bool direct) {
  Newest& newest = newest_[lane];
  if (records_receipted_ >= newest.number) return true;
  if (!newest.arrived && direct && !stopped_ && written_ >= newest.end) {
    newest.arrived = socket_.unacknowledged() <= written_ - newest.end;
  }
  return newest.arrived;
}

void Outbound::append(ConstBytes bytes) {
  if (bytes.empty()) return;
  os::copy_bytes(buffer_.data() + held(), bytes.data(), bytes.size());
  held_.store(held() + bytes.size(), std::memory_order_relaxed);
}

bool Outbound::owes() const {
  return (unsent_grant(Lane::data) | unsent_grant(Lane::control)) != 0 || owed_.starved.data ||
         owed_.starved.control || owed_.sync || owed_.receipt || owed_.keepalive || owed_.keepalive_set;
}

// What does not fit stays owed: the buffer is then far from empty, so another write will follow.
[[gnu::noinline]] void Outbound::append_owed() {
  if (held() > LinkMemory::control_limit) return;
  for (const Lane lane : lanes) {
    if (unsent_grant(lane) > 0) {
      const std::size_t credit = grants_[lane].exchange(0, std::memory_order_relaxed);
      append(Frame{static_cast<std::uint32_t>(credit), Kind::credit, lane});
    }
    if (owed_.starved[lane]) append(Frame{0, Kind::starved, lane});
  }
  if (owed_.sync) append(Frame{0, Kind::sync});
  if (owed_.receipt) append(Frame{*owed_.receipt, Kind::receipt});
  if (owed_.keepalive) append(Frame{*owed_.keepalive, Kind::keepalive});
  if (owed_.keepalive_set) append(Frame{*owed_.keepalive_set, Kind::keepalive_set});
  owed_ = {};
}

// Comes once the record is written or held.
void Outbound::count_record(Lane lane, std::size_t size) {
  credit_[lane].fetch_sub(ring::footprint(size), std::memory_order_relaxed);
  told_starved_[lane] = false;
  newest_[lane] = {++records_, broken() ? UINT64_MAX : written_ + held(), false};
}

void Outbound::buffer_record(Lane lane, ConstBytes record, Mark mark, bool hold) {
  if (broken()) return count_record(lane, record.size());
  append(record_frame(lane, record.size(), mark));
  append(record);
  count_record(lane, record.size());
  if (!blocked_ && (!hold || held() >= most_merged)) write_held();
}

// If so, what is held from here on goes out by a timer at the latest.
bool Outbound::joins_burst(Lane lane, Mark mark) {
  if (blocked_ || lane == Lane::control || mark == Mark::end) return false;
  if (merging_.load(std::memory_order_relaxed)) return burst_.note_merged(), true;
  if (!burst_.continues()) return false;
  merging_.store(true, std::memory_order_relaxed);
  if (!std::exchange(timer_set_, true)) task_.run_after(Burst::longest_hold);
  return true;
}

// Offers the socket what is held and then `bytes`, as frames. Returns the length of the frames that it began.
[[gnu::noinline]] std::size_t Outbound::write_records(Lane lane, ConstBytes bytes, Mark mark) {
  if (broken()) return 0;
  append_owed();
  std::array<Head, frames_per_write> heads;
  std::array<iovec, 1 + 2 * frames_per_write> parts{part({buffer_.data(), held()})};
  std::size_t count = 0;
  std::size_t offset = held();
  for (ConstBytes rest = bytes; !rest.empty() && count < heads.size(); ++count) {
    const std::size_t size = std::min(rest.size(), longest_frame);
    heads[count] = {record_frame(lane, size, mark), offset, rest.data()};
    offset += heads[count].bytes().size() + size;
    parts[1 + 2 * count] = part(heads[count].bytes());
    parts[2 + 2 * count] = part(rest.first(size));
    rest = rest.after(size);
  }

  std::size_t sent = write(std::span(parts).first(1 + 2 * count));
  std::size_t taken = 0;
  for (const Head& head : std::span(heads).first(count)) {
    if (sent == 0) break;
    for (const ConstBytes piece : {head.bytes(), bytes.after(taken).first(head.record_size())}) {
      const std::size_t gone = std::min(sent, piece.size());
      append(piece.after(gone));
      sent -= gone;
    }
    count_record(lane, head.record_size());
    taken += head.record_size();
  }
  if (held() == 0) {
    write_held();  // What was owed and found no room.
  } else {
    set_blocked(true);
  }
  return taken;
}

// The first part is what is held. Returns how many bytes the socket took beyond that.
std::size_t Outbound::write(std::span<iovec> parts) {
  merging_.store(false, std::memory_order_relaxed);
  const ssize_t answer = socket_.send(parts);
  if (answer < 0 && errno != EAGAIN) {
    broken_.store(true, std::memory_order_relaxed);
    held_.store(0, std::memory_order_relaxed);
  }
  if (answer <= 0) return 0;
  burst_.note_written();
  echo_owed_.store(false, std::memory_order_relaxed);
  const auto sent = static_cast<std::size_t>(answer);
  written_ += sent;
  const std::size_t of_held = std::min(sent, held());
  held_.store(held() - of_held, std::memory_order_relaxed);
  if (held() > 0) std::memmove(buffer_.data(), buffer_.data() + of_held, held());
  if (blocked_) [[unlikely]] {
    host_->notify(Party::sender);
    host_->notify(Party::control);
  }
  return sent - of_held;
}

void Outbound::write_held() {
  // Frames may have come to be owed while the buffer was full, or during the write.
  while (!broken()) {
    if (owes()) [[unlikely]]
      append_owed();
    if (held() == 0) break;
    iovec whole = part({buffer_.data(), held()});
    write({&whole, 1});
    if (held() > 0) break;
  }
  set_blocked(held() > 0);
}

void Outbound::set_blocked(bool blocked) {
  if (blocked && !blocked_) task_.run_when_writable(socket_.descriptor());
  blocked_ = blocked;
}

void Outbound::on_service_thread() {
  const std::lock_guard lock(mutex_);
  timer_set_ = false;
  if (blocked_ || merging_.load(std::memory_order_relaxed)) write_held();
  if (blocked_) task_.run_when_writable(socket_.descriptor());
}

}  // namespace hawser::link::tcp
