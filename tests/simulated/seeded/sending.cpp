#include <algorithm>
#include <cstring>

#include "simulated/seeded/party.hpp"

namespace hawser::seeded {
namespace {

class Sending {
 public:
  Sending(Party& party, Random random) : party_(party), connection_(party.connection), random_(random) {}

  void run() {
    Flow& flow = party_.out;
    const std::size_t pause_one_in = 2 + random_.size(200);
    for (std::size_t index = 0; index < flow.items.size() && !party_.leaves_early; ++index) {
      Item& item = flow.items[index];
      item.puts_before = party_.puts.size();
      hold_ = one_in(random_, 4) ? more : More::no;
      next_refills_ = index + 1 < flow.items.size() && flow.items[index + 1].refills;
      if (!(item.careless ? come_back_changed(item) : flow.is_stream ? write(item) : send(item))) return;
      item.sent = true;
      if (!one_in(random_, pause_one_in)) continue;
      if (one_in(random_, 2) && !flush(index + 1)) return;
      if (hold_ == more || item.may_withdraw) continue;
      machine::note("sees whether a send goes out with no further call");
      machine::await([&] { return item.seen || !party_.peer->receiving || party_.leaves_early; });
    }
    if (flow.ends_by_close && !party_.leaves_early) return;
    flow.sender_ended = true;
    party_.sound(connection_.half_close());
  }

 private:
  bool flush(std::size_t items) {
    if (!party_.sound(caller_.persist("flush", [&](Deadline end) { return connection_.flush(end); })))
      return false;
    party_.out.flushed = items;
    return true;
  }

  /// From memory that is spoilt as soon as the call has returned.
  bool from_scratch(const Item& item, std::string_view activity, auto call) {
    Scratch copy(item.bytes.data(), item.bytes.data() + item.bytes.size());
    const std::size_t cut = random_.below(copy.size() + 1);
    const std::array parts{ConstBytes(copy).first(cut), ConstBytes(copy).after(cut)};
    const bool gathers = one_in(random_, 3);
    const auto outcome = caller_.persist(activity, [&](Deadline end) {
      return gathers ? call(std::span<const ConstBytes>(parts), end) : call(ConstBytes(copy), end);
    });
    scribble(copy);
    return party_.sound(outcome);
  }

  bool write(const Item& item) {
    if (one_in(random_, 2))
      return from_scratch(item, "write",
                          [&](auto bytes, Deadline end) { return connection_.write(bytes, end, hold_); });
    hold_ = More::no;
    for (ConstBytes rest = item.bytes; !rest.empty();) {
      const auto count =
          caller_.persist("write_some", [&](Deadline end) { return connection_.write_some(rest, end); });
      if (!party_.sound(count)) return false;
      rest = rest.after(*count);
    }
    return true;
  }

  bool send(Item& item) {
    if (next_refills_ || item.refills) return item.refills ? refill(item) : leave_unfinished(item);
    if (item.may_withdraw && one_in(random_, 3)) return withdraw_half_sent(item);
    const std::size_t way = random_.below(item.may_withdraw ? 2 : 9);
    if (way == 8) return send_with_progress(item);
    if (way < 2) {
      hold_ = More::no;
      const Buffer buffer = party_.make_buffer(random_, item.bytes.size());
      std::ranges::copy(item.bytes.span(), buffer.data());
      return way == 0 ? send_buffer(item, buffer) : start_send(item, buffer);
    }
    if (!item.header.empty()) {
      return party_.sound(caller_.persist("send with a header", [&](Deadline end) {
        return connection_.send(Header(item.header), item.bytes, end, hold_);
      }));
    }
    if (way == 2 && item.bytes.size() <= connection_.max_in_place()) {
      const auto room = caller_.persist(
          "reserve", [&](Deadline end) { return connection_.reserve(item.bytes.size(), end); });
      if (!party_.sound(room)) return false;
      std::ranges::copy(item.bytes.span(), room->data());
      machine::pass();
      return party_.sound(connection_.commit(room->size(), hold_));
    }
    return from_scratch(item, "send",
                        [&](auto bytes, Deadline end) { return connection_.send(bytes, end, hold_); });
  }

  /// Stops a call, and makes the next with other contents, another header or from other memory.
  bool come_back_changed(Item& item) {
    Scratch memory;
    const auto call = [&](Deadline end) {
      return party_.out.is_stream ? connection_.write(memory, end, hold_)
                                  : connection_.send(Header(item.header), ConstBytes(memory), end, hold_);
    };
    memory.assign(item.bytes.data(), item.bytes.data() + item.bytes.size());
    Result<void> outcome = call(one_in(random_, 2) ? no_wait : caller_.hasty());
    if (!unfinished(outcome)) return party_.sound(outcome);
    const std::size_t change = random_.below(4);
    if (change < 2) item.bytes = party_.altered(random_, item.bytes);
    if (change == 2 && !party_.out.is_stream)
      item.header = item.header.empty() ? "new" : party_.altered(random_, item.header);
    if (change < 3) party_.misbehave();
    if (change % 2 == 1) party_.retire(std::exchange(memory, Scratch(memory.size())));
    std::ranges::copy(item.bytes.span(), memory.begin());
    outcome = caller_.persist("a call that comes back changed", call);
    mark(outcome ? Mark::careless_send_passed : Mark::careless_send_refused);
    return party_.sound(outcome);
  }

  /// Lets a bulk send end in the background, and never asks how.
  bool leave_unfinished(const Item& item) {
    hold_ = More::no;
    reused_ = party_.make_buffer(random_, item.bytes.size());
    std::ranges::copy(item.bytes.span(), reused_.data());
    machine::note("send of a Buffer, left unfinished");
    Result<void> outcome;
    do {
      outcome = connection_.send(Header(item.header), reused_, caller_.hasty());
      if (unfinished(outcome) && !reused_.busy()) machine::sleep(1ms);
    } while (unfinished(outcome) && !reused_.busy());
    machine::await([&] { return !reused_.busy(); });
    if (unfinished(outcome)) mark(Mark::refilled);
    return unfinished(outcome) || party_.sound(outcome);
  }

  bool refill(Item& item) {
    hold_ = More::no;
    std::ranges::copy(item.bytes.span(), reused_.data());
    return send_buffer(item, std::exchange(reused_, {}));
  }

  bool withdraw_half_sent(Item& item) {
    machine::note("send, in haste");
    const auto outcome = connection_.send(Header(item.header), item.bytes, caller_.hasty(), hold_);
    if (!unfinished(outcome)) return party_.sound(outcome);
    item.withdrawn = true;
    const auto withdrawal = connection_.withdraw();
    if (withdrawal) mark(Mark::half_sent_withdrawn);
    return withdrawal.is(Errc::invalid_argument) || party_.sound(withdrawal);
  }

  bool send_with_progress(const Item& item) {
    const bool from_buffer = one_in(random_, 3);
    if (from_buffer) hold_ = More::no;
    const Buffer buffer = party_.make_buffer(random_, item.bytes.size());
    std::ranges::copy(item.bytes.span(), buffer.data());
    const std::array<ConstBytes, 1> parts{buffer.bytes()};
    Progress progress;
    return party_.sound(caller_.persist("send_some", [&](Deadline end) {
      if (progress.begun && one_in(random_, 4)) {
        mark(Mark::suspended);
        connection_.suspend_send(parts);
        progress = {};
      }
      return from_buffer ? connection_.send_some(Header(item.header), buffer, progress, end)
                         : connection_.send_some(Header(item.header), parts, progress, end, hold_);
    }));
  }

  bool send_buffer(Item& item, const Buffer& buffer) {
    const auto call = [&](Deadline end) { return connection_.send(Header(item.header), buffer, end); };
    machine::note("send of a Buffer, in haste");
    auto outcome = item.may_withdraw ? call(caller_.hasty()) : Error::would_block();
    if (item.may_withdraw && unfinished(outcome)) {
      const auto withdrawal = connection_.withdraw();
      // There is nothing to withdraw if the call found no room for its offer.
      if (withdrawal.is(Errc::invalid_argument)) return item.withdrawn = true;
      if (!withdrawal.is(Errc::too_late)) return item.withdrawn = party_.sound(withdrawal);
      mark(Mark::too_late);
    }
    if (unfinished(outcome)) outcome = caller_.persist("send of a Buffer", call);
    check(!outcome || !buffer.busy(), "a Buffer is free once its send has returned");
    if (outcome) scribble(buffer.bytes());
    return party_.sound(outcome);
  }

  bool start_send(Item& item, const Buffer& buffer) {
    std::uint64_t own_tag = 0;
    const auto start = [&](std::uint64_t tag) {
      own_tag = tag;
      return caller_.persist("start_send", [&](Deadline end) {
        return connection_.start_send(Header(item.header), buffer, tag, end);
      });
    };
    const auto ended = [&party = party_, &item, buffer](const Result<std::uint64_t>& size) {
      item.withdrawn = size.is(Errc::withdrawn);
      if (!item.withdrawn && party.sound(size))
        check(*size == buffer.size(), "a completion has its message's size");
      if (!buffer.busy()) scribble(buffer.bytes());
    };
    if (!party_.start(start, ended)) return false;
    if (!item.may_withdraw) return true;
    machine::sleep(std::chrono::microseconds(random_.size(300)));
    if (connection_.withdraw(own_tag)) mark(Mark::withdrawn);
    return true;
  }

  Party& party_;
  Connection& connection_;
  Random random_;
  Caller caller_{party_, Direction::send, random_};
  More hold_ = More::no;
  bool next_refills_ = false;
  Buffer reused_;
};

}  // namespace

void send_all(Party& party, Random random) { Sending(party, random).run(); }

}  // namespace hawser::seeded
