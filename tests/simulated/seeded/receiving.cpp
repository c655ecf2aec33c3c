#include <algorithm>

#include "os/try.hpp"
#include "simulated/seeded/party.hpp"

namespace hawser::seeded {
namespace {

class Receiving {
 public:
  Receiving(Party& party, Random random)
      : party_(party), connection_(party.connection), flow_(party.peer->out), random_(random) {
    for (const Item& item : flow_.items) largest_ = std::max(largest_, item.bytes.size());
    scratch_.resize(largest_);
  }

  void run() {
    const std::size_t pause_one_in = 2 + random_.size(500);
    while (!party_.leaves_early) {
      if (one_in(random_, pause_one_in)) machine::sleep(std::chrono::microseconds(random_.size(20'000)));
      flow_.flushed_before_last_answer = flow_.flushed;
      const bool was_told_of_close = party_.told_of_close;
      const Result<void> outcome = flow_.is_stream ? read() : receive();
      check(!outcome || !was_told_of_close, "completions announces the end only after the last message");
      if (outcome || outcome.is(Errc::withdrawn)) continue;
      if (!outcome.is(Errc::end_of_stream)) party_.bear(outcome.error());
      flow_.last_answer = outcome.error();
      break;
    }
    party_.retire(std::move(scratch_));
  }

 private:
  void see(Item& item) {
    item.seen = true;
    for (; puts_checked_ < item.puts_before; ++puts_checked_) {
      const Put& put = party_.peer->puts[puts_checked_];
      check(same(party_.exposed.bytes().after(put.offset).first(put.bytes.size()), put.bytes),
            "a message is seen after the puts that were started before it");
    }
  }

  static void check_piece(Item& item, std::size_t offset, ConstBytes piece) {
    if (!item.careless)
      return check(same(piece, item.bytes.after(offset).first(piece.size())),
                   "the pieces of a message or a write arrive unchanged");
    item.taken.insert(item.taken.end(), piece.data(), piece.data() + piece.size());
    if (item.taken.size() == item.bytes.size()) accept(item, item.taken).value();
  }

  Result<void> read() {
    const bool peeks = one_in(random_, 3);
    const Bytes room = Bytes(scratch_).first(1 + random_.size(largest_ - 1));
    const auto bytes = caller_.persist(peeks ? "peek" : "read", [&](Deadline end) -> Result<ConstBytes> {
      if (peeks) {
        HAWSER_LET(piece, connection_.peek(end));
        return piece.bytes.first(std::min(piece.bytes.size(), room.size()));
      }
      HAWSER_LET(count, connection_.read(room, end));
      if (count == 0) return Error(Errc::end_of_stream, "the end");
      return room.first(count);
    });
    HAWSER_TRY(bytes);
    for (ConstBytes rest = *bytes; !rest.empty();) {
      check(next_ < flow_.items.size(), "a stream holds only what was written");
      Item& item = flow_.items[next_];
      const std::size_t count = std::min(rest.size(), item.bytes.size() - read_of_next_);
      check_piece(item, read_of_next_, rest.first(count));
      rest = rest.after(count);
      read_of_next_ += count;
      if (read_of_next_ < item.bytes.size()) continue;
      see(item);
      item.delivered = true;
      read_of_next_ = 0;
      ++next_;
    }
    return peeks ? connection_.consume(bytes->size()) : Result<void>();
  }

  Item& identify(std::uint64_t size) {
    while (next_ < flow_.items.size() && flow_.items[next_].may_withdraw &&
           flow_.items[next_].bytes.size() != size)
      ++next_;
    check(next_ < flow_.items.size() && flow_.items[next_].bytes.size() == size,
          "messages keep their order and sizes");
    Item& item = flow_.items[next_++];
    const ConstBytes header = connection_.header();
    item.header_taken.assign(header.data(), header.data() + header.size());
    check(item.careless || same(header, item.header), "a header arrives with its message");
    see(item);
    return item;
  }

  static Result<void> accept(Item& item, ConstBytes bytes) {
    check(same(bytes, item.bytes), "a message arrives unchanged");
    check(same(item.header_taken, item.header), "a message has the header of the call that sent it");
    item.delivered = true;
    return {};
  }

  Result<void> accept(ConstBytes bytes) { return accept(identify(bytes.size()), bytes); }

  Result<void> receive() {
    const Bytes room = scratch_;
    const std::size_t cut = random_.below(room.size());
    switch (random_.below(11)) {
      case 0: {
        HAWSER_LET(bytes, caller_.persist("receive_vector",
                                          [&](Deadline end) { return connection_.receive_vector(end); }));
        return accept(bytes);
      }
      case 1: {
        HAWSER_LET(size, caller_.persist("receive into a list", [&](Deadline end) {
          return connection_.receive({room.first(cut), room.after(cut)}, end);
        }));
        return accept(room.first(size));
      }
      case 2: {
        if (!pool_)
          pool_ = BufferPool::over(party_.make_buffer(random_, 2 * largest_ + 8192), largest_).value();
        HAWSER_LET(buffer, caller_.persist("receive from a pool",
                                           [&](Deadline end) { return connection_.receive(*pool_, end); }));
        return accept(buffer.bytes());
      }
      case 3:
      case 4: {
        HAWSER_LET(size,
                   caller_.persist("receive", [&](Deadline end) { return connection_.receive(room, end); }));
        return accept(room.first(size));
      }
      case 5:
        return receive_with_progress();
      default: {
        HAWSER_LET(incoming, caller_.persist("next", [&](Deadline end) { return connection_.next(end); }));
        return take_known(identify(incoming.size));
      }
    }
  }

  /// Into memory that grows to fit, as a binding would.
  Result<void> receive_with_progress() {
    const bool into_buffer = one_in(random_, 2);
    Buffer room;
    for (Progress progress;; room = party_.make_buffer(random_, progress.needed)) {
      const std::array parts{room.bytes()};
      const auto size = caller_.persist("receive_some", [&](Deadline end) {
        if (progress.begun && one_in(random_, 4)) {
          connection_.suspend_receive(parts);
          progress = {};
        }
        return into_buffer ? connection_.receive_some(room, progress, end)
                           : connection_.receive_some(parts, progress, end);
      });
      if (size) return accept(room.bytes().first(*size));
      if (!size.is(Errc::buffer_too_small)) return size.error();
    }
  }

  /// Repeats a receive that has stopped, after changing its memory or with other memory.
  Result<void> come_back_changed(Item& item, Buffer room, bool into_buffer) {
    machine::sleep(std::chrono::microseconds(random_.size(2000)));
    party_.misbehave();
    if (one_in(random_, 4)) {
      room = party_.make_buffer(random_, room.size());
    } else {
      room.data()[random_.size(room.size() - 1)] ^= std::byte{1};
    }
    const auto size = caller_.persist("a receive that comes back changed", [&](Deadline end) {
      return into_buffer ? connection_.receive(room, end) : connection_.receive(room.bytes(), end);
    });
    if (size.is(Errc::aborted)) mark(Mark::careless_receive_refused);
    HAWSER_TRY(size);
    return accept(item, room.bytes());
  }

  Result<void> take_known(Item& item) {
    const std::size_t way = random_.below(9);
    if (way < 2) return take_in_pieces(item, way == 0);
    const Buffer buffer = party_.make_buffer(random_, item.bytes.size());
    if (way < 5) return start_receive(item, buffer);
    if (way < 8) {
      HAWSER_TRY(caller_.persist("receive into a Buffer",
                                 [&](Deadline end) { return connection_.receive(buffer, end); }));
      check(!buffer.busy(), "a Buffer is free once its receive has returned");
      return accept(item, buffer.bytes());
    }
    Scratch memory(item.bytes.size());
    machine::note("receive, in haste");
    const bool into_buffer = one_in(random_, 2);
    const auto size = into_buffer ? connection_.receive(buffer, caller_.hasty())
                                  : connection_.receive(memory, caller_.hasty());
    if (size) return accept(item, into_buffer ? buffer.bytes() : Bytes(memory));
    if (unfinished(size) && !memory.empty() && one_in(random_, 3))
      return come_back_changed(item, into_buffer ? buffer : Buffer::wrap(memory).value(), into_buffer);
    party_.retire(std::move(memory));
    if (!unfinished(size)) return size.error();
    mark(Mark::discarded_half_done);
    item.discarded = true;
    return caller_.persist("discard", [&](Deadline end) { return connection_.discard(end); });
  }

  Result<void> take_in_pieces(Item& item, bool peeks) {
    for (std::size_t left = item.bytes.size();;) {
      const Bytes room = Bytes(scratch_).first(1 + random_.below(largest_));
      HAWSER_LET(piece, caller_.persist(peeks ? "peek" : "receive_some", [&](Deadline end) {
        return peeks ? connection_.peek(end) : connection_.receive_some(room, end);
      }));
      check(piece.bytes.size() + piece.remaining == left, "the pieces of a message add up");
      check_piece(item, item.bytes.size() - left, piece.bytes);
      left = piece.remaining;
      if (peeks) HAWSER_TRY(connection_.consume(piece.bytes.size()));
      item.delivered = left == 0;
      if (item.delivered || party_.leaves_early) return {};
    }
  }

  Result<void> start_receive(Item& item, const Buffer& buffer) {
    Result<void> outcome;
    const auto start = [&](std::uint64_t tag) {
      const auto incoming = caller_.persist(
          "start_receive", [&](Deadline end) { return connection_.start_receive(buffer, tag, end); });
      return outcome = incoming ? Result<void>() : incoming.error();
    };
    party_.start(start, [&party = party_, &item, buffer](const Result<std::uint64_t>& size) {
      if (!size.is(Errc::withdrawn) && party.sound(size)) accept(item, buffer.bytes().first(*size)).value();
    });
    return outcome;
  }

  Party& party_;
  Connection& connection_;
  Flow& flow_;
  Random random_;
  Caller caller_{party_, Direction::receive, random_};
  std::size_t largest_ = 1;
  Scratch scratch_;
  std::optional<BufferPool> pool_;
  std::size_t next_ = 0;
  std::size_t read_of_next_ = 0;
  std::size_t puts_checked_ = 0;
};

}  // namespace

void receive_all(Party& party, Random random) { Receiving(party, random).run(); }

}  // namespace hawser::seeded
