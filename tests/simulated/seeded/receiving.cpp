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
      const Result<void> outcome = flow_.is_stream ? read() : receive();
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
      check(same(rest.first(count), item.bytes.after(read_of_next_).first(count)),
            "a stream arrives unchanged");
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
    check(same(connection_.header(), item.header), "a header arrives with its message");
    see(item);
    return item;
  }

  static Result<void> accept(Item& item, ConstBytes bytes) {
    check(same(bytes, item.bytes), "a message arrives unchanged");
    item.delivered = true;
    return {};
  }

  Result<void> accept(ConstBytes bytes) { return accept(identify(bytes.size()), bytes); }

  Result<void> receive() {
    const Bytes room = scratch_;
    const std::size_t cut = random_.below(room.size());
    switch (random_.below(10)) {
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
      default: {
        HAWSER_LET(incoming, caller_.persist("next", [&](Deadline end) { return connection_.next(end); }));
        return take_known(identify(incoming.size));
      }
    }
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
    party_.retire(std::move(memory));
    if (!unfinished(size)) return size.error();
    mark(Mark::discarded_half_done);
    item.discarded = true;
    return caller_.persist("discard", [&](Deadline end) { return connection_.discard(end); });
  }

  Result<void> take_in_pieces(Item& item, bool peeks) {
    for (ConstBytes rest = item.bytes;;) {
      const Bytes room = Bytes(scratch_).first(1 + random_.below(largest_));
      HAWSER_LET(piece, caller_.persist(peeks ? "peek" : "receive_some", [&](Deadline end) {
        return peeks ? connection_.peek(end) : connection_.receive_some(room, end);
      }));
      check(piece.bytes.size() + piece.remaining == rest.size() &&
                same(piece.bytes, rest.first(piece.bytes.size())),
            "the pieces of a message arrive unchanged");
      rest = rest.after(piece.bytes.size());
      if (peeks) HAWSER_TRY(connection_.consume(piece.bytes.size()));
      item.delivered = rest.empty();
      if (item.delivered) return {};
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
