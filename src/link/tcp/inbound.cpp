#include "link/tcp/inbound.hpp"

#include <cstring>

#include "os/copy.hpp"

namespace hawser::link::tcp {
namespace {

/// Among large records, only this much is read blind: enough to reach the next one's header.
constexpr std::size_t short_look = 512;
constexpr std::size_t least_large = 16 << 10;
/// A smaller destination is not worth a system call.
constexpr std::size_t least_destination = 4 << 10;
/// Keeps a peer that never pauses from holding a thread for ever.
constexpr int most_reads = 64;

}  // namespace

Inbound::Inbound(const Socket& socket, Outbound& outbound, WindowRange window,
                 std::chrono::nanoseconds keepalive, LinkMemory& memory)
    : socket_(socket),
      outbound_(outbound),
      lanes_{LaneState(window, std::move(memory.queues.data)),
             LaneState(window.of(Lane::control), std::move(memory.queues.control))},
      staging_(memory.buffers->staging),
      confirmed_keepalive_(keepalive) {}

Record Inbound::peek(Lane lane, Bytes destination) {
  const std::lock_guard lock(mutex_);
  return find(lane, destination);
}

Record Inbound::peek_in_hand(Lane lane) {
  const std::lock_guard lock(mutex_);
  LaneState& state = lanes_[lane];
  if (lend(state)) return state.lent.record;
  outbound_.end_burst();
  note_caught_up(state);
  return_credit(lane);
  return {};
}

Mark Inbound::oldest_mark(Lane lane) {
  const std::lock_guard lock(mutex_);
  lend(lanes_[lane]);
  return lanes_[lane].lent.record.mark;
}

void Inbound::release(Lane lane) {
  const std::lock_guard lock(mutex_);
  give_back(lane);
}

std::ptrdiff_t Inbound::take_whole(Lane lane, Bytes room) {
  const std::lock_guard lock(mutex_);
  LaneState& state = lanes_[lane];
  if (payload_left_ > 0 || header_bytes_ > 0 || ended_ || state.lent.record || !state.queue.empty())
      [[unlikely]]
    return take_found(lane, find(lane, {}), room);

  outbound_.end_burst();
  iovec staging{staging_.data(), look_ahead()};
  const std::size_t count = receive({&staging, 1});
  ConstBytes rest(staging_.data(), count);
  const std::ptrdiff_t taken = hand_over(lane, rest, room);
  const bool more = count > 0 && may_hold_more(count, staging.iov_len);
  if (!rest.empty() || more) [[unlikely]]
    return take_after_read(lane, taken, rest, more, room);
  state.more_in_hand = false;
  if (taken < 0) note_caught_up(state);
  spread_news(lane);
  return taken;
}

// Spares the queue the first record in `bytes`, if that is a whole message of the lane and is all there.
// Moves `bytes` past the frames that it has dealt with.
std::ptrdiff_t Inbound::hand_over(Lane lane, ConstBytes& bytes, Bytes room) {
  while (bytes.size() >= sizeof frame_ && !ended_) {
    std::memcpy(&frame_, bytes.data(), sizeof frame_);
    const ConstBytes payload = bytes.after(sizeof frame_);
    if (frame_.kind != Kind::record) [[unlikely]] {
      if (frame_.kind != Kind::nothing || frame_.lane != Lane::data) begin_frame();
      bytes = payload;
      continue;
    }
    const std::uint32_t size = frame_.value;
    if (frame_.lane != lane || mark() != Mark::whole || size > std::min(room.size(), payload.size()) ||
        !admit_record()) [[unlikely]]
      break;
    os::copy_bytes(room.data(), payload.data(), size);
    lanes_[lane].window.release(size + advance(size));
    bytes = payload.after(size);
    return size;
  }
  return Inlet::no_record;
}

[[gnu::noinline]] std::ptrdiff_t Inbound::take_after_read(Lane lane, std::ptrdiff_t taken, ConstBytes rest,
                                                          bool more, Bytes room) {
  parse(rest);
  if (taken < 0) return take_found(lane, read_on(lane, {}, more), room);
  lanes_[lane].more_in_hand = holds_more(lane);
  spread_news(lane);
  return taken;
}

[[gnu::noinline]] std::ptrdiff_t Inbound::take_found(Lane lane, Record record, Bytes room) {
  if (!record) return Inlet::no_record;
  if (record.mark != Mark::whole || record.size > room.size()) return Inlet::other_record;
  os::copy_bytes(room.data(), record.data, record.size);
  give_back(lane);
  return record.size;
}

[[gnu::noinline]] Record Inbound::find(Lane lane, Bytes destination) {
  if (lend(lanes_[lane])) return lanes_[lane].lent.record;
  outbound_.end_burst();
  return read_on(lane, destination, true);
}

// Until the lane has a record, or the socket holds no `more`.
Record Inbound::read_on(Lane lane, Bytes destination, bool more) {
  LaneState& state = lanes_[lane];
  for (int reads = 0; !lend(state) && more && reads < most_reads && !left_to_its_reader(lane); ++reads)
    more = read(lane, destination);
  if (!state.lent.record) note_caught_up(state);
  spread_news(lane);
  return state.lent.record;
}

void Inbound::note_caught_up(LaneState& lane) {
  lane.window.note_reader_starved();
  lane.caught_up = true;
}

void Inbound::give_back(Lane lane) {
  LaneState& state = lanes_[lane];
  if (state.lent_from_queue) state.queue.pop();
  if (state.queue.has_surplus() && !trim_due_) [[unlikely]]
    schedule_trim();
  state.window.release(std::exchange(state.lent, {}).credit);
  return_credit(lane);
  state.more_in_hand = holds_more(lane);
}

// Not at once: a flood fills and drains the queue many times a second, and would fault its pages in each
// time.
[[gnu::noinline]] void Inbound::schedule_trim() {
  trim_due_ = true;
  trimming_.run_after(std::chrono::milliseconds(200));
}

void Inbound::trim() {
  const std::lock_guard lock(mutex_);
  trim_due_ = false;
  for (const Lane lane : lanes) lanes_[lane].queue.trim();
  if (lanes_.data.queue.has_surplus() || lanes_.control.queue.has_surplus()) schedule_trim();
}

bool Inbound::holds_more(Lane lane) const {
  return !lanes_[lane].queue.empty() || (payload_left_ > 0 && frame_.lane == lane);
}

[[gnu::noinline]] void Inbound::take_in() {
  const std::lock_guard lock(mutex_);
  for (int reads = 0; reads < most_reads && !left_to_its_reader({}) && read({}, {}); ++reads) {
  }
  spread_news({});
}

bool Inbound::awaits_another_thread() {
  const std::lock_guard lock(mutex_);
  return payload_left_ >= least_large && frame_.lane == Lane::data &&
         lanes_.data.reader.is_awaited_elsewhere(Clock::now());
}

void Inbound::stop() {
  const std::lock_guard lock(mutex_);
  if (ended_) return;
  // Bounded by credit, but for frames that are not records.
  for (int reads = 0; reads < 1024 * most_reads && read({}, {}); ++reads) {
  }
  ended_ = true;
  news_.sync = true;
  spread_news({});
}

// True if the lane's reader now has a record.
bool Inbound::lend(LaneState& lane) {
  if (lane.lent.record) return true;
  lane.lent = lane.queue.front();
  lane.lent_from_queue = true;
  return static_cast<bool>(lane.lent.record);
}

bool Inbound::left_to_its_reader(std::optional<Lane> reader) {
  return payload_left_ >= least_large && reader != frame_.lane && !outbound_.broken() &&
         lanes_[frame_.lane].reader.worth_awaiting(Clock::now());
}

// One system call: the rest of the current record goes straight to its place, and what follows to staging.
// `reader` has no record in hand or in its queue. Returns whether the socket may hold more.
bool Inbound::read(std::optional<Lane> reader, Bytes destination) {
  if (ended_) return false;
  Bytes place;
  bool direct = false;
  if (payload_left_ > 0) {
    direct = reader == frame_.lane && divisible(mark()) &&
             destination.size() >= std::min(payload_left_, least_destination);
    place = direct ? destination.first(std::min(destination.size(), payload_left_))
                   : lanes_[frame_.lane].queue.room(payload_left_, mark());
  }
  const std::size_t look = place.size() < payload_left_ ? 0 : look_ahead();
  std::array parts{iovec{place.data(), place.size()}, iovec{staging_.data(), look}};
  const std::size_t count = receive(std::span(parts).last(place.empty() ? 1 : 2));
  if (count == 0) return false;

  const std::size_t placed = std::min(count, place.size());
  if (direct) {
    LaneState& lane = lanes_[frame_.lane];
    lane.lent = {{place.data(), static_cast<std::uint32_t>(placed), mark()}, placed + advance(placed)};
    lane.lent_from_queue = false;
    lane.reader.note_present(Clock::now());
  } else if (placed > 0) {
    queued(placed);
  }
  parse({staging_.data(), count - placed});
  return may_hold_more(count, place.size() + look);
}

std::size_t Inbound::look_ahead() const { return expect_large_ ? short_look : staging_.size(); }

// Once a write has failed, the end of the stream is there to be found.
bool Inbound::may_hold_more(std::size_t count, std::size_t asked) const {
  return count == asked || outbound_.broken();
}

// 0 if the socket is empty or lost.
std::size_t Inbound::receive(std::span<iovec> parts) {
  const ssize_t answer = socket_.receive(parts);
  if (answer > 0) [[likely]] {
    bytes_read_.add(static_cast<std::size_t>(answer));
    return static_cast<std::size_t>(answer);
  }
  if (answer == 0 || errno != EAGAIN) [[unlikely]]
    note_loss(answer == 0 ? 0 : errno);
  return 0;
}

[[gnu::cold, gnu::noinline]] void Inbound::note_loss(int error) {
  const std::string cause = error == 0 ? "the peer closed it" : std::generic_category().message(error);
  fail({Errc::connection_reset, "the TCP connection was lost: " + cause});
}

void Inbound::parse(ConstBytes bytes) {
  while (!bytes.empty() && !ended_) {
    const bool in_payload = payload_left_ > 0;
    const Bytes place = in_payload ? lanes_[frame_.lane].queue.room(payload_left_, mark())
                                   : bytes_of(frame_).after(header_bytes_);
    const std::size_t count = std::min(place.size(), bytes.size());
    os::copy_bytes(place.data(), bytes.data(), count);
    bytes = bytes.after(count);
    if (in_payload) {
      queued(count);
    } else if (header_bytes_ += count; header_bytes_ == sizeof frame_) {
      header_bytes_ = 0;
      begin_frame();
    }
  }
}

[[gnu::noinline]] void Inbound::begin_frame() {
  if (frame_.lane != Lane::data && frame_.lane != Lane::control) return reject("a frame for an unknown lane");
  switch (frame_.kind) {
    case Kind::record:
      return begin_record();
    case Kind::credit:
      if (!outbound_.take_credit(frame_.lane, frame_.value)) return reject("more credit than its window");
      news_.room[frame_.lane] = true;
      return;
    case Kind::starved:
      return note_sender_starved(lanes_[frame_.lane]);
    case Kind::sync:
      news_.sync = true;
      return;
    case Kind::receipt:
      if (!outbound_.take_receipt(frame_.value)) return reject("a receipt for records that were never sent");
      news_.room.data = true;
      return;
    case Kind::nothing:
      return;
    case Kind::keepalive:
      peer_keepalive_ = frame_.value;
      news_.keepalive = true;
      return;
    case Kind::keepalive_set:
      return confirmed_keepalive_.store(std::chrono::milliseconds(frame_.value), std::memory_order_relaxed);
    case Kind::echo:
      echoes_ = news_.echo = true;
      return;
  }
  reject("a frame of an unknown kind");
}

bool Inbound::admit_record() {
  LaneState& lane = lanes_[frame_.lane];
  if (!divisible(mark()) && frame_.value > lane.max_record) return reject("a record that is too long"), false;
  if (!lane.window.admit(ring::footprint(frame_.value))) return reject("more than the window holds"), false;
  payload_left_ = frame_.value;
  expect_large_ = divisible(mark()) && payload_left_ >= least_large;
  return true;
}

void Inbound::begin_record() {
  if (mark() == Mark::none) return reject("a record without a mark");
  if (!admit_record()) return;
  LaneState& lane = lanes_[frame_.lane];
  if (expect_large_ && frame_.lane == Lane::control && std::exchange(lane.caught_up, false)) {
    // Unlike the program, the control lane's reader comes as soon as it is told.
    lane.reader.note_called(Clock::now());
    news_.records.control = true;
  }
  if (payload_left_ > 0) return;
  lane.queue.room(0, mark());
  queued(0);
}

void Inbound::note_sender_starved(LaneState& lane) {
  lane.window.note_sender_starved();
  // A reader that has taken everything may be asleep, and would not look again.
  if (lane.queue.empty() && !lane.lent.record) lane.window.note_reader_starved();
}

void Inbound::queued(std::size_t count) {
  RecordQueue& queue = lanes_[frame_.lane].queue;
  queue.fill(count);
  const std::size_t overhead = advance(count);
  if (payload_left_ == 0) queue.seal(overhead);
  news_.records[frame_.lane] = true;
}

// Returns the credit that the record cost beyond its length, if these bytes complete it.
std::size_t Inbound::advance(std::size_t count) {
  if (echoes_) [[unlikely]]
    outbound_.echo_soon();
  payload_left_ -= count;
  if (payload_left_ > 0) return 0;
  ++records_;
  return ring::footprint(frame_.value) - frame_.value;
}

void Inbound::spread_news(std::optional<Lane> reader) {
  for (const Lane lane : lanes) return_credit(lane);
  if (news_ != News{}) [[unlikely]]
    tell(std::exchange(news_, {}), reader);
}

[[gnu::noinline]] void Inbound::tell(News news, std::optional<Lane> reader) {
  if (news.sync) outbound_.send_receipt(records_);
  if (news.echo) outbound_.send_unless_busy(Kind::nothing);
  if (news.keepalive) {
    socket_.set_keepalive(std::chrono::milliseconds(peer_keepalive_));
    outbound_.confirm_keepalive(peer_keepalive_);
  }
  if (news.records.data && reader != Lane::data) host_->notify(Party::receiver);
  if (news.room.data) host_->notify(Party::sender);
  if (news.room.control || (news.records.control && reader != Lane::control)) host_->notify(Party::control);
}

void Inbound::return_credit(Lane lane) {
  ReceiveWindow& window = lanes_[lane].window;
  if (window.grant_due()) [[unlikely]]
    outbound_.grant(lane, window.grant());
  if (window.urgent(outbound_.unsent_grant(lane)) && !outbound_.broken()) [[unlikely]]
    outbound_.flush();
}

void Inbound::fail(const Error& error) {
  ended_ = true;
  host_->fail(error);
}

[[gnu::cold, gnu::noinline]] void Inbound::reject(std::string_view what) {
  fail({Errc::protocol, "the peer sent " + std::string(what)});
}

}  // namespace hawser::link::tcp
