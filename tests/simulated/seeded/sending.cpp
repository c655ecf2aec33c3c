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
      if (!(flow.is_stream ? write(item) : send(item))) return;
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
    const std::size_t way = random_.below(item.may_withdraw ? 2 : 8);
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
};

}  // namespace

void send_all(Party& party, Random random) { Sending(party, random).run(); }

}  // namespace hawser::seeded
