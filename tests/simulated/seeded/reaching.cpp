#include <algorithm>
#include <set>

#include "simulated/seeded/party.hpp"

namespace hawser::seeded {
namespace {

class Reaching {
 public:
  Reaching(Party& party, Random random) : party_(party), connection_(party.connection), random_(random) {}

  void run() {
    for (std::size_t left = party_.handle.size() == 0 ? 0 : random_.size(40);
         left > 0 && !party_.leaves_early; --left) {
      if (!operate()) break;
      if (one_in(random_, 4)) machine::sleep(std::chrono::microseconds(random_.size(500)));
      if (party_.outstanding > 0 && one_in(random_, 4)) take_completions();
    }
    for (;;) {
      party_.reaching = under_way_ > 0;
      machine::note("waits for a transfer to start");
      machine::await([&] { return party_.outstanding > 0 || (!party_.sending && !party_.receiving); });
      if (party_.outstanding == 0) break;
      take_completions();
      if (party_.outstanding == 0 && one_in(random_, 2)) look_for_the_end();
    }
    check(party_.pending.empty(), "every transfer completes");
    Completion extra;
    check(!connection_.completions({&extra, 1}, no_wait), "no transfer completes twice");
  }

 private:
  bool start(const auto& begin, auto ended) {
    const bool started = party_.start(begin, [this, ended](const Result<std::uint64_t>& result) {
      --under_way_;
      ended(result);
    });
    under_way_ += started ? 1 : 0;
    return started;
  }

  void take_completions() {
    std::array<Completion, 4> room;
    const auto taken =
        caller_.persist("completions", [&](Deadline end) { return connection_.completions(room, end); });
    check(taken.has_value(), "every transfer completes before the connection is said to have ended");
    dispatch(*taken);
  }

  void look_for_the_end() {
    Completion room;
    const auto taken = connection_.completions({&room, 1}, no_wait);
    if (taken) dispatch(*taken);
    party_.told_of_close |= taken.is(Errc::broken_pipe);
  }

  void dispatch(std::span<const Completion> completions) {
    for (const Completion& completion : completions) {
      const auto node = party_.pending.extract(completion.tag);
      check(!node.empty(), "no transfer completes twice");
      if (!completion.result) mark(Mark::failed_completion);
      node.mapped()(completion.result);
      --party_.outstanding;
    }
  }

  bool operate() {
    machine::note("reaches remote memory");
    const std::size_t way = random_.below(10);
    if (way < 4) return way < 2 ? start_gets() : get();
    if (way < 7) return put();
    if (way < 9) return add();
    return party_.sound(caller_.persist("check", [&](Deadline end) { return connection_.check(end); }));
  }

  Block block_to_get() {
    const std::size_t size = random_.size(Party::readable_size);
    return {&party_.handle, Party::counter_size + random_.below(Party::readable_size - size + 1),
            party_.make_buffer(random_, size)};
  }

  void check_got(ConstBytes got, std::size_t offset) const {
    check(same(got, party_.peer->exposed.bytes().after(offset).first(got.size())),
          "a get brings the owner's bytes");
  }

  /// False where it timed out, as it then may or may not take effect.
  bool concluded(const Result<void>& outcome) {
    party_.left_an_operation |= outcome.is(Errc::timed_out);
    if (outcome.is(Errc::timed_out)) return mark(Mark::remote_timed_out), false;
    alive_ = party_.sound(outcome);
    return alive_;
  }

  bool get() {
    const Block block = block_to_get();
    const Deadline end = one_in(random_, 3) ? caller_.hasty() : forever;
    Scratch memory(one_in(random_, 2) ? block.local.size() : 0);
    if (concluded(memory.empty() ? connection_.get(party_.handle, block.offset, block.local, end)
                                 : connection_.get(party_.handle, block.offset, Bytes(memory), end))) {
      check_got(memory.empty() ? block.local.bytes() : Bytes(memory), block.offset);
    }
    party_.retire(std::move(memory));
    return alive_;
  }

  bool start_gets() {
    std::vector<Block> batch(1 + random_.size(4));
    for (Block& block : batch) block = block_to_get();
    return start([&](std::uint64_t tag) { return connection_.start_get(batch, tag); },
                 [this, batch](const Result<std::uint64_t>& size) {
                   if (!party_.sound(size)) return;
                   for (const Block& block : batch) check_got(block.local.bytes(), block.offset);
                 });
  }

  bool put() {
    const Put put{next_put_, test::payload(random_.next(), random_.size(std::min<std::size_t>(
                                                               Party::exposed_size - next_put_, 40 << 10)))};
    next_put_ += put.bytes.size();
    const auto check_landed = [this, put] {
      check(same(party_.peer->exposed.bytes().after(put.offset).first(put.bytes.size()), put.bytes),
            "the bytes of a finished put are in the owner's memory");
    };
    if (one_in(random_, 2)) {
      Scratch memory(put.bytes.data(), put.bytes.data() + put.bytes.size());
      if (concluded(connection_.put(party_.handle, put.offset, ConstBytes(memory),
                                    one_in(random_, 3) ? caller_.hasty() : forever)))
        check_landed();
      party_.retire(std::move(memory));
      return alive_;
    }
    const Buffer buffer = party_.make_buffer(random_, put.bytes.size());
    std::ranges::copy(put.bytes.span(), buffer.data());
    const bool started = start(
        [&](std::uint64_t tag) { return connection_.start_put(party_.handle, put.offset, buffer, tag); },
        [this, check_landed](const Result<std::uint64_t>& size) {
          if (party_.sound(size)) check_landed();
        });
    if (started) party_.puts.push_back(put);
    return started;
  }

  bool add() {
    ++party_.possible_additions;
    const auto note_added = [this](const Result<std::uint64_t>& old) {
      if (!concluded(old ? Result<void>() : old.error())) return;
      check(*old < party_.possible_additions && olds_.insert(*old).second,
            "each addition sees another value");
      ++party_.sure_additions;
    };
    if (one_in(random_, 2))
      return start([&](std::uint64_t tag) { return connection_.start_fetch_add(party_.handle, 0, 1, tag); },
                   note_added);
    note_added(connection_.fetch_add(party_.handle, 0, 1, one_in(random_, 3) ? caller_.hasty() : forever));
    return alive_;
  }

  Party& party_;
  Connection& connection_;
  Random random_;
  Caller caller_{party_, Direction::completion, random_};
  std::size_t next_put_ = Party::counter_size + Party::readable_size;
  std::set<std::uint64_t> olds_;
  unsigned under_way_ = 0;
  bool alive_ = true;
};

}  // namespace

void reach_and_complete(Party& party, Random random) { Reaching(party, random).run(); }

}  // namespace hawser::seeded
