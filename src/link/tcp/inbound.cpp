#include "link/tcp/inbound.hpp"

#include "os/copy.hpp"

namespace hawser::link::tcp {
namespace {

using namespace std::chrono_literals;

/// Among large records, only this much is read blind: enough to reach the next one's header.
constexpr std::size_t short_look = 512;
constexpr std::size_t least_large = 16 << 10;
/// A smaller destination is not worth a system call.
constexpr std::size_t least_destination = 4 << 10;
/// A reader that has been away for longer is no longer waited for.
constexpr auto reader_absence = 500us;
/// Keeps a peer that never pauses from holding a thread for ever.
constexpr int most_reads = 64;

}  // namespace

Inbound::Inbound(const Socket& socket, Outbound& outbound, WindowRange window)
    : socket_(socket),
      outbound_(outbound),
      lanes_{LaneState(window), LaneState(window.of(Lane::control))},
      staging_(std::make_unique_for_overwrite<Lines<staging_size>>()) {}

Record Inbound::peek(Lane lane, Bytes destination) {
  const std::lock_guard lock(mutex_);
  return find(lane, destination);
}

Record Inbound::peek_in_hand(Lane lane) {
  const std::lock_guard lock(mutex_);
  LaneState& state = lanes_[lane];
  if (state.lent.record || lend_from_queue(state)) return state.lent.record;
  outbound_.end_burst();
  note_caught_up(state);
  return_credit(lane);
  return {};
}

void Inbound::release(Lane lane) {
  const std::lock_guard lock(mutex_);
  give_back(lane);
}

std::ptrdiff_t Inbound::take_whole(Lane lane, Bytes room) {
  const std::lock_guard lock(mutex_);
  lanes_[lane].whole_room = room;
  const Record record = find(lane, {});
  lanes_[lane].whole_room = {};
  if (!record) return Inlet::no_record;
  if (record.mark != Mark::whole || record.size > room.size()) return Inlet::other_record;
  if (record.data != room.data()) os::copy_bytes(room.data(), record.data, record.size);
  give_back(lane);
  return record.size;
}

Record Inbound::find(Lane lane, Bytes destination) {
  LaneState& state = lanes_[lane];
  if (state.lent.record || lend_from_queue(state)) return state.lent.record;

  outbound_.end_burst();
  bool more = true;
  for (int reads = 0; more && reads < most_reads && !left_to_its_reader(lane); ++reads) {
    more = read(lane, destination);
    if (state.lent.record || lend_from_queue(state)) break;
  }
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
  state.window.release(std::exchange(state.lent, {}).credit);
  return_credit(lane);
  state.more_in_hand = !state.queue.empty() || (payload_left_ > 0 && frame_.lane == lane);
}

void Inbound::take_in() {
  const std::lock_guard lock(mutex_);
  for (int reads = 0; reads < most_reads && !left_to_its_reader({}) && read({}, {}); ++reads) {
  }
  spread_news({});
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

bool Inbound::lend_from_queue(LaneState& lane) {
  lane.lent = lane.queue.front();
  lane.lent_from_queue = true;
  return static_cast<bool>(lane.lent.record);
}

// Anyone else would have to copy it through the queue.
bool Inbound::left_to_its_reader(std::optional<Lane> reader) const {
  return payload_left_ >= least_large && reader != frame_.lane && !outbound_.broken() &&
         Clock::now() - lanes_[frame_.lane].reader_seen < reader_absence;
}

bool Inbound::read(std::optional<Lane> reader, Bytes destination) {
  if (ended_) return false;
  try {
    return read_once(reader, destination);
  } catch (const std::bad_alloc&) {
    fail({Errc::out_of_memory, "no memory for what has arrived; narrow the window or raise ulimit -v"});
    return false;
  }
}

// One system call: the rest of the current record goes straight to its place, and what follows to staging.
// `reader` has no record in hand or in its queue. Returns whether the socket may hold more.
bool Inbound::read_once(std::optional<Lane> reader, Bytes destination) {
  Bytes place;
  bool direct = false;
  if (payload_left_ > 0) {
    direct = reader == frame_.lane && divisible(mark()) &&
             destination.size() >= std::min(payload_left_, least_destination);
    place = direct ? destination.first(std::min(destination.size(), payload_left_))
                   : lanes_[frame_.lane].queue.room(payload_left_, mark());
  }
  const std::size_t look = place.size() < payload_left_ ? 0 : expect_large_ ? short_look : staging_size;
  std::array parts{iovec{place.data(), place.size()}, iovec{staging_->data(), look}};
  const ssize_t answer = socket_.receive(std::span(parts).last(place.empty() ? 1 : 2));
  if (answer < 0 && errno == EAGAIN) return false;
  if (answer <= 0) {
    const std::string cause = answer == 0 ? "the peer closed it" : std::generic_category().message(errno);
    fail({Errc::connection_reset, "the TCP connection was lost: " + cause});
    return false;
  }

  const auto count = static_cast<std::size_t>(answer);
  const std::size_t placed = std::min(count, place.size());
  if (direct) {
    LaneState& lane = lanes_[frame_.lane];
    lane.lent = {{place.data(), static_cast<std::uint32_t>(placed), mark()}, placed + advance(placed)};
    lane.lent_from_queue = false;
    lane.reader_seen = Clock::now();
  } else if (placed > 0) {
    queued(placed);
  }
  parse({staging_->data(), count - placed});
  // Once a write has failed, the end of the stream is there to be found.
  return count == place.size() + look || outbound_.broken();
}

void Inbound::parse(ConstBytes bytes) {
  while (!bytes.empty() && !ended_) {
    const bool in_payload = payload_left_ > 0;
    if (in_payload && hand_over(bytes)) {
      bytes = bytes.after(frame_.value);
      continue;
    }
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

// Spares the queue a whole message that is all in `bytes`, if it is the one that its reader is here for.
bool Inbound::hand_over(ConstBytes bytes) {
  LaneState& lane = lanes_[frame_.lane];
  const std::uint32_t size = frame_.value;
  if (size > lane.whole_room.size() || mark() != Mark::whole || payload_left_ < size || bytes.size() < size ||
      lane.lent.record || !lane.queue.empty()) {
    return false;
  }
  os::copy_bytes(lane.whole_room.data(), bytes.data(), size);
  lane.lent = {{lane.whole_room.data(), size, Mark::whole}, size + advance(size)};
  lane.lent_from_queue = false;
  return true;
}

void Inbound::begin_frame() {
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
  }
  reject("a frame of an unknown kind");
}

void Inbound::begin_record() {
  LaneState& lane = lanes_[frame_.lane];
  if (mark() == Mark::none) return reject("a record without a mark");
  if (!divisible(mark()) && frame_.value > lane.max_record) return reject("a record that is too long");
  if (!lane.window.admit(ring::footprint(frame_.value))) return reject("more than the window holds");
  payload_left_ = frame_.value;
  expect_large_ = divisible(mark()) && payload_left_ >= least_large;
  if (expect_large_ && frame_.lane == Lane::control && std::exchange(lane.caught_up, false)) {
    // Unlike the program, the control lane's reader comes as soon as it is told.
    lane.reader_seen = Clock::now();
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
  payload_left_ -= count;
  if (payload_left_ > 0) return 0;
  ++records_;
  return ring::footprint(frame_.value) - frame_.value;
}

void Inbound::spread_news(std::optional<Lane> reader) {
  const News news = std::exchange(news_, {});
  if (news.sync) outbound_.send_receipt(records_);
  for (const Lane lane : lanes) return_credit(lane);
  if (news.records.data && reader != Lane::data) host_->notify(Party::receiver);
  if (news.room.data) host_->notify(Party::sender);
  if (news.room.control || (news.records.control && reader != Lane::control)) host_->notify(Party::control);
}

void Inbound::return_credit(Lane lane) {
  ReceiveWindow& window = lanes_[lane].window;
  if (const std::size_t credit = window.grant(); credit > 0) outbound_.grant(lane, credit);
  if (window.urgent(outbound_.unsent_grant(lane)) && !outbound_.broken()) outbound_.flush();
}

void Inbound::fail(const Error& error) {
  ended_ = true;
  host_->fail(error);
}

void Inbound::reject(std::string_view what) { fail({Errc::protocol, "the peer sent " + std::string(what)}); }

}  // namespace hawser::link::tcp
