// A connection whose peer sends whatever the input says, between calls that the input also picks.

#include "connection/transfer/notice.hpp"
#include "fuzz/program.hpp"
#include "fuzz/wire.hpp"
#include "link/tcp/frame.hpp"
#include "memory/lease.hpp"
#include "service/task.hpp"

namespace hawser::fuzz {
namespace {

using link::Lane;
using link::Mark;

/// What the peer does next. The numbers follow those of `Call`.
enum class Move : std::uint8_t {
  notice = std::uint8_t(Call::count),
  record,
  offer,
  drain,
  garble,
  revoke,
  count
};

class ScriptedPeer final : link::Host {
 public:
  explicit ScriptedPeer(Wire& wire) : link_(std::move(wire.theirs)), garble_(std::move(wire.garble)) {
    link_->start(*this);
    if (link_->remote() == nullptr) return;
    static const Buffer memory = Buffer::allocate(Program::range_size).value();
    opening_ =
        link_->remote()->open(*memory::Inside::region(memory), memory.bytes(), Access::read | Access::write);
  }

  link::Key key() const { return opening_ ? opening_->key() : link::Key(); }

  void move(Move what, Input& input) {
    std::vector<std::uint64_t> words;
    const auto take_words = [&](std::size_t count) {
      while (words.size() < count) words.push_back(input.number());
    };
    switch (what) {
      case Move::notice:
      case Move::offer:
        take_words(what == Move::notice ? 6 : 4);
        append_key(words, input);
        return what == Move::notice ? put(Lane::control, Mark::notice, words, 0)
                                    : put(Lane::data, Mark::offer, words, 0);
      case Move::record: {
        const auto lane = static_cast<Lane>(input.number() % 2);
        const auto mark =
            static_cast<Mark>(std::max<std::uint16_t>(static_cast<std::uint16_t>(input.number()), 1));
        take_words(input.number() % 12);
        return put(lane, mark, words, input.number());
      }
      case Move::drain:
        return drain();
      case Move::garble:
        garbled_ = true;
        return garble_(input);
      default:
        if (opening_) opening_->close();
    }
  }

 private:
  void notify(link::Party /*party*/) override {}
  void fail(const Error& /*error*/) override {}

  /// None, the real one, or the real one with a word changed.
  void append_key(std::vector<std::uint64_t>& words, Input& input) const {
    const std::uint64_t choice = input.number();
    link::Key sent = choice == 0 ? link::Key() : key();
    if (choice > 1) sent.words[choice % sent.words.size()] = input.number();
    words.insert(words.end(), sent.words.begin(), sent.words.end());
  }

  void put(Lane lane, Mark mark, ConstBytes start, std::size_t filler) {
    link::Outlet& outlet = link_->outlet(lane);
    const std::size_t size = start.size() + std::min(filler, outlet.max_record() - start.size());
    std::byte* room = outlet.reserve(size);
    if (room == nullptr) return;
    std::memset(room, 'f', size);
    std::ranges::copy(start.span(), room);
    outlet.commit(size, mark, false);
    link_->arm(link::Party::control);
  }

  void drain() {
    for (const Lane lane : {Lane::data, Lane::control}) {
      link::Inlet& inlet = link_->inlet(lane);
      for (link::Record record; (record = inlet.peek({})); inlet.release()) {
        const auto is_public = [](std::byte byte) { return byte == Program::public_byte; };
        insist(
            garbled_ || record.mark != Mark::piece || std::ranges::all_of(record.bytes().span(), is_public),
            "nothing is read without the right");
      }
    }
  }

  std::unique_ptr<link::Link> link_;
  std::unique_ptr<link::Opening> opening_;
  std::function<void(Input&)> garble_;
  bool garbled_ = false;
};

// On the service thread, which so does nothing meanwhile: an input always takes the same course.
template <Wire (*make_wire)()>
void play(Input& input) {
  service::call([&] {
    Wire wire = make_wire();
    ScriptedPeer peer(wire);
    Program program(std::move(wire.ours), peer.key());
    for (int steps = 0; steps < 600 && !input.empty() && !program.closed(); ++steps) {
      const auto step = static_cast<std::uint8_t>(input.fixed() % unsigned(Move::count));
      step < unsigned(Call::count) ? program.call(Call{step}, input) : peer.move(Move{step}, input);
    }
    peer.move(Move::drain, input);
  });
}

constexpr std::uint64_t nth(unsigned count) { return os::first_count + count; }

struct Scene : Seed {
  template <class... Numbers>
  Scene& then(Numbers... values) {
    numbers(values...);
    return *this;
  }
  Scene& notice(core::Kind kind, std::uint64_t id = 0, int offset = 0, int size = 0, int first = 0,
                int second = 0) {
    return then(Move::notice, kind, id, offset, size, first, second, kind == core::Kind::want, Call::serve);
  }
  Scene& piece(Lane lane, int size) { return then(Move::record, lane, Mark::piece, 0, size); }
};

std::vector<Seed> record_seeds() {
  using enum core::Kind;
  constexpr int all = Program::range_size;
  std::vector<Seed> seeds{
      Scene().then(Move::record, 0, Mark::whole, 0, 20, Move::record, 0, Mark::stream, 0, 9, Call::peek, 5,
                   Call::read, 99),
      Scene()
          .then(Move::record, 0, Mark::opening, 2, 30, 4, 14, Call::next, Call::receive, 50)
          .piece(Lane::data, 20)
          .then(Call::receive, 50),
      Scene()
          .then(Move::record, 0, Mark::opening, 2, 30, 0, 14, Call::receive_some, 5)
          .then(Move::record, 0, Mark::withdrawal, 0, 0, Call::receive, 50, Call::receive_vector),
      Scene()
          .then(Move::record, 0, Mark::fence, 1, nth(1), 0, Move::record, 0, Mark::end, 0, 0, Call::discard)
          .notice(settled, nth(1))
          .notice(goodbye)
          .then(Call::receive_vector, Call::close, 1),
      Scene()
          .notice(get, nth(1), all - 100, 100)
          .notice(put, nth(2), all - 9, 9)
          .piece(Lane::control, 9)
          .then(Call::revoke, 0),
      Scene()
          .notice(fetch_add, nth(3), all - 8, 8, 1)
          .notice(compare_swap, nth(3), 0, 8, 1, 2)
          .notice(ping)
          .then(Call::check)
          .notice(pong),
      Scene()
          .then(Call::start_get, 10, Call::get, 10, Call::start_put, 10, Call::start_atomic, Move::drain)
          .notice(data, 0, 0, 10)
          .piece(Lane::control, 10)
          .notice(data, 0, 0, 10)
          .piece(Lane::control, 10)
          .notice(answer)
          .notice(answer)
          .then(Call::completions),
      Scene()
          .then(Call::start_send, 2000, Call::send_buffer, all, Move::drain)
          .notice(want, nth(1), 0, 2000, 1, 1)
          .then(Move::drain)
          .notice(answer)
          .notice(want_digest, nth(1), 0, 0, 1)
          .notice(digest, nth(1))
          .notice(taken, nth(1))
          .then(Call::withdraw, 0, Call::send, 3000),
      Scene()
          .notice(permit, nth(1))
          .notice(unpermit, nth(1))
          .notice(unpermitted, nth(1))
          .notice(withdraw, nth(1))
          .then(Move::offer, 50, 0, nth(1), 1, 0, Call::next)};
  // Just beyond each range, which mutation is slow to find.
  seeds.push_back(Scene().notice(get, nth(1), all - 8, 9));
  seeds.push_back(Scene().notice(put, nth(2), all - 8, 9).piece(Lane::control, 9).then(Call::serve));
  seeds.push_back(Scene().notice(fetch_add, nth(3), all, 8, 1));
  for (const Call call : {Call::receive, Call::receive_buffer, Call::start_receive, Call::receive_some}) {
    seeds.push_back(Scene()
                        .then(Move::offer, 50, 0, nth(1), 1, 0, call, 50)
                        .notice(put, nth(4), 0, 50)
                        .piece(Lane::control, 50)
                        .notice(pushed, nth(1))
                        .then(call, 50));
    seeds.push_back(
        Scene().then(Move::offer, all, 0, nth(1), 1, 1, call, all).notice(pushed, nth(1)).then(call, all));
  }
  return seeds;
}

std::vector<Seed> frame_seeds() {
  using link::tcp::Frame;
  using Frames = link::tcp::Kind;
  const auto raw = [](Scene& scene, const Frame& frame, std::size_t filler) -> Scene& {
    scene.then(Move::garble).text({reinterpret_cast<const char*>(&frame), sizeof frame}).numbers(filler);
    return scene.then(Call::read, Program::range_size);
  };
  std::vector<Seed> seeds = record_seeds();
  for (const auto kind : {Frames::credit, Frames::starved, Frames::sync, Frames::receipt, Frames::nothing}) {
    Scene scene;
    seeds.push_back(raw(scene.then(Call::send, 10), {1, kind}, 0));
  }
  Scene grown;
  for (int doublings = 0; doublings < 5; ++doublings) raw(grown, {0, Frames::starved}, 0);
  seeds.push_back(raw(grown, {40'000, Frames::record, Lane::data, std::uint16_t(Mark::stream)}, 40'000)
                      .then(Call::read, 5000));
  return seeds;
}

std::vector<Seed> ring_seeds() {
  std::vector<Seed> seeds = record_seeds();
  for (int place = 0; place < 12; ++place) {
    const std::uint64_t header = std::uint64_t(Mark::whole) << 32 | 8;
    seeds.push_back(
        Scene().then(Move::garble, 0, place, 0, header, Call::serve, Call::receive, 8, Call::send, 8000));
  }
  seeds.push_back(Seed().numbers(Move::garble, 1).text("a region").numbers(Call::serve));
  return seeds;
}

}  // namespace

const Target records{"records", play<memory_wire>, record_seeds};
const Target frames{"frames", play<tcp_wire>, frame_seeds};
const Target rings{"rings", play<shm_wire>, ring_seeds};

}  // namespace hawser::fuzz
