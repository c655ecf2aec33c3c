#include "simulated/seeded/conversation.hpp"

#include <algorithm>
#include <cstring>

namespace hawser::seeded {
namespace {

void verify_flow(const Party& sender) {
  const Flow& flow = sender.out;
  const bool ended = flow.last_answer && *flow.last_answer == Errc::end_of_stream;
  const bool was_reset = flow.last_answer && *flow.last_answer == Errc::connection_reset;
  check(!ended || flow.sender_ended, "only a close or a half-close gives a clean end");
  if (was_reset && flow.flushed > 0) mark(Mark::reset_after_flush);
  // A revoked handle fails one end first, and for a moment its host still takes what the other sends.
  const bool failed_first = was_reset && flow.last_answer->message().find("revoked") != std::string::npos;
  const std::size_t flushed = failed_first ? flow.flushed_before_last_answer : flow.flushed;
  for (std::size_t index = 0; index < flow.items.size(); ++index) {
    const Item& item = flow.items[index];
    check(!item.withdrawn || !item.delivered, "a withdrawn message is never delivered");
    if (item.withdrawn || item.delivered || item.discarded) continue;
    const std::string missing = fmt::format(
        "misses item {} of {}, of {} bytes, {}; {}", index, sender.name, item.bytes.size(),
        item.seen ? "seen" : "unseen", flow.last_answer ? flow.last_answer->message() : "its receiver left");
    machine::note(missing);
    check(!flow.confirmed || !item.sent, "close_together succeeds only if the peer has read everything");
    check(sender.harmed, "every message is delivered");
    check(index >= flushed || !(ended || was_reset), "what was flushed is delivered, whatever happens next");
    // The call that took a bulk message may have been told of the fault, or a withdrawal may have met it.
    check(!ended || !item.sent || item.seen || item.may_withdraw,
          "a clean end follows everything that was sent");
    machine::note("");
  }
}

}  // namespace

Conversation::Conversation(Connection client, Connection server, bool harmed, Random random)
    : ends{Party{"the client", std::move(client), &ends[1], harmed},
           Party{"the server", std::move(server), ends.data(), harmed}},
      random_(random) {
  for (Party& party : ends) plan(party);
  ends[random_.below(2)].out.ends_by_close = one_in(random_, 2);
  for (Party& party : ends) expose(party);
  for (Party& party : ends) {
    machine::spawn(party.name + "'s sender", [&party, seed = random_.next()] {
      send_all(party, Random(seed));
      party.sending = false;
    });
    machine::spawn(party.name + "'s receiver", [&party, seed = random_.next()] {
      receive_all(party, Random(seed));
      party.receiving = false;
    });
    machine::spawn(party.name, [this, &party, seed = random_.next()] {
      reach_and_complete(party, Random(seed));
      close(party, Random(seed));
      ++closed_;
    });
  }
}

void Conversation::plan(Party& party) {
  Flow& flow = party.out;
  const std::size_t window = party.connection.path().send_window;
  const bool floods = one_in(random_, 4);
  flow.is_stream = one_in(random_, 4);
  flow.items.resize(random_.size(floods ? 500 : 30));
  for (std::size_t extra = 0; Item & item : flow.items) {
    item.may_withdraw = !flow.is_stream && !floods && one_in(random_, 5);
    std::size_t size = floods ? random_.size(64)
                       : one_in(random_, 300)
                           ? (1 << 20) + 4096 + random_.size(100'000)
                           : random_.below(1 + (one_in(random_, 2) ? 2 * window : random_.size(window)));
    if (item.may_withdraw) size = 2 * window + ++extra;
    item.bytes = test::payload(random_.next(), flow.is_stream ? size + 1 : size);
    if (!flow.is_stream && one_in(random_, 5))
      item.header = test::payload(random_.next(), random_.size(Header::max_size));
  }
  if (floods || flow.items.size() < 2 || !one_in(random_, 3)) return;
  // Mostly near the end, since the connection may not outlive it.
  const auto chosen = flow.items.end() - 1 - static_cast<std::ptrdiff_t>(random_.size(flow.items.size() - 2));
  if (chosen->may_withdraw) return;
  Item& before = chosen[-1];
  chosen->refills = !flow.is_stream && !before.may_withdraw && one_in(random_, 3);
  chosen->careless = !chosen->refills;
  chosen->bytes = test::payload(random_.next(), window + 1 + random_.below(window - 1));
  if (!chosen->refills) return;
  before.bytes = party.altered(random_, chosen->bytes);
  before.header = chosen->header;
}

void Conversation::expose(Party& party) {
  if (one_in(random_, 3)) return;
  party.exposed = party.make_buffer(random_, Party::exposed_size);
  std::memcpy(party.exposed.data() + Party::counter_size,
              test::payload(random_.next(), Party::readable_size).data(), Party::readable_size);
  auto grant = party.connection.expose(
      party.exposed,
      Access::read | Access::write | (one_in(random_, 2) ? Access::atomic : Access::device_atomic));
  if (!party.sound(grant)) return;
  party.grant = std::move(*grant);
  party.peer->handle = RemoteHandle::parse(party.grant.handle().bytes()).value();
}

void Conversation::revoke(Party& owner) {
  Grant grant = std::move(owner.grant);
  if (grant.handle().size() == 0 || !grant.revoke(owner.harmed ? Deadline(1s) : forever)) return;
  at_revocation_[&owner].assign(owner.exposed.data(), owner.exposed.data() + owner.exposed.size());
}

void Conversation::close(Party& party, Random random) {
  machine::note("waits until the peer has done with its memory");
  machine::await([&] { return party.harmed || !party.peer->reaching; });
  if (one_in(random, 2) && (party.harmed || !party.peer->left_an_operation)) revoke(party);
  machine::await([&] { return !party.closing; });
  party.closing = party.out.sender_ended = true;
  if (party.connection.statistics().pin_failures > 0) mark(Mark::relayed);

  if (one_in(random, 6)) return close_in_background(party);
  const bool together = one_in(random, 3);
  const auto outcome =
      Caller(party, Direction::send, random).persist("close", [&](Deadline end) -> Result<void> {
        const auto closed = together ? party.connection.close_together(end) : party.connection.close(end);
        const bool lingered = !end.waits() && closed.is(Errc::timed_out);
        return lingered ? Error(Errc::aborted, closed.error().message()) : closed;
      });
  const auto unsent = std::ranges::find(party.out.items, false, &Item::sent);
  if (party.sound(outcome)) party.out.flushed = unsent - party.out.items.begin();
  party.out.confirmed = together && outcome;
  party.connection = {};
  party.grant = {};
}

void Conversation::close_in_background(Party& party) {
  const auto outcome = party.connection.close_in_background();
  party.connection = {};
  // The link lives on, so revoking under an operation that the peer gave up on would rightly fail it.
  const Grant kept = party.peer->left_an_operation ? std::move(party.grant) : Grant();
  party.grant = {};
  if (!outcome.is(Errc::would_block)) return static_cast<void>(party.sound(outcome));
  mark(Mark::closed_in_background);
  machine::sleep(11s);  // Past linger.
}

void Conversation::verify() {
  for (Party& party : ends) {
    verify_flow(party);
    for (const Scratch& memory : party.retired) {
      Scratch spoilt(memory.size());
      scribble(spoilt);
      check(same(memory, spoilt), "memory that was handed back is left alone");
    }
    if (const auto known = at_revocation_.find(&party); known != at_revocation_.end())
      check(same(party.exposed.bytes(), known->second), "nothing touches a range once it is revoked");
    if (!party.exposed.empty()) {
      std::uint64_t counter = 0;
      std::memcpy(&counter, party.exposed.data(), sizeof counter);
      check(counter >= party.peer->sure_additions && counter <= party.peer->possible_additions,
            "each addition counts once");
    }
    check(!std::exchange(party.exposed, {}).busy(), "a Buffer is free once its connection is gone");
    check(std::ranges::all_of(party.owners, &std::weak_ptr<const void>::expired), "no Buffer is kept");
  }
}

}  // namespace hawser::seeded
