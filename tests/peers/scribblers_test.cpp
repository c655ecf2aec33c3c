// A peer in shared memory can write anything anywhere in it, at any time.

#include <sys/socket.h>

#include <csignal>

#include "peers/liar.hpp"

namespace hawser::test {
namespace {

constexpr std::uint64_t header_of(Mark mark, std::uint32_t size) { return std::uint64_t(mark) << 32 | size; }

void poke(std::byte* place, std::uint64_t word) {
  std::atomic_ref(*reinterpret_cast<std::uint64_t*>(place)).store(word, std::memory_order_relaxed);
}

void ring_doorbell(const Liar& liar, link::Party party) {
  send(liar.link().descriptor(), &party, sizeof party, MSG_NOSIGNAL);
}

TEST(ShmScribbler, WhoWritesAnImpossibleHeader) {
  for (const Lane lane : {Lane::data, Lane::control}) {
    for (const std::uint64_t header :
         {header_of(Mark::whole, 1025), header_of(Mark::piece, UINT32_MAX), header_of(Mark::none, 8)}) {
      Liar liar;
      poke(liar.ring(true, lane).bytes, header);
      ring_doorbell(liar, link::Party::control);
      liar.expect_caught("impossible record header");
    }
  }
}

TEST(ShmScribbler, WhoClaimsToHaveReadWhatWasNeverSent) {
  Liar liar;
  liar.ring(false, Lane::data).signals->released = os::first_count + (1 << 20);
  require_mention(must_fail(liar.victim.send(payload(1, 1 << 20)), Errc::protocol), "impossible position");
  liar.expect_no_harm();
}

// No header is empty, so a reader that believed them all would go round for ever while the peer sleeps.
TEST(ShmScribbler, WhoFillsARingWithRecordsKeepsNobodyBusy) {
  for (const Lane lane : {Lane::data, Lane::control}) {
    Liar liar;
    const link::shm::Ring ring = liar.ring(true, lane);
    const Words record = lane == Lane::data
                             ? Words{header_of(Mark::whole, 0)}
                             : Words{header_of(Mark::notice, 8), std::uint64_t(core::Kind::settled)};
    // A ring of an odd number of words takes one longer record, so that each lap is the same.
    std::size_t offset = ring.geometry.capacity % (8 * record.size()) == 0 ? 0 : 24;
    for (std::size_t word = 0; offset + 8 * word < ring.geometry.bytes(); ++word)
      poke(ring.bytes + offset + 8 * word, record[word % record.size()]);
    if (offset != 0) {
      poke(ring.bytes + 8, record.back());
      poke(ring.bytes, header_of(Mark::notice, 16));
    }
    ring_doorbell(liar, link::Party::control);
    for (std::size_t count = 0; finished(liar.victim.receive_vector(no_wait)); ++count)
      ASSERT_LE(count, ring.geometry.capacity);
    liar.expect_no_harm();
  }
}

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

/// Single-steps this thread for a while, and between any two instructions makes a word either what it was or
/// a lie. So two reads of it differ half of the time, which a second thread would hardly ever achieve.
class Flicker {
 public:
  Flicker(std::byte* word, std::uint64_t lie, std::uint64_t seed)
      : word_(word), values_{0, lie}, random_(seed) {
    std::memcpy(values_.data(), word, sizeof lie);
    current = this;
    struct sigaction action {};
    action.sa_sigaction = step;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, nullptr);
    raise(SIGTRAP);
  }
  Flicker(const Flicker&) = delete;
  ~Flicker() { steps_left_ = 0; }

 private:
  static void step(int /*signal*/, siginfo_t* /*cause*/, void* context) {
    constexpr greg_t trap_flag = 0x100;
    greg_t& flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
    const bool goes_on = current->steps_left_-- > 0;
    flags = goes_on ? flags | trap_flag : flags & ~trap_flag;
    poke(current->word_, current->values_[goes_on ? current->random_.below(2) : 0]);
  }

  static inline Flicker* current = nullptr;
  std::byte* word_;
  std::array<std::uint64_t, 2> values_;
  Random random_;
  std::atomic<int> steps_left_{1500};
};

/// The victim acts on the honest record, or catches the lie. If it read the word twice, to check and to use,
/// it would do neither. `act` is given the liar, and says whether the record was believed.
void flicker(Lane lane, const Words& record, std::size_t word, std::uint64_t lie,
             const std::function<bool(Liar&)>& act) {
  std::array<bool, 2> seen{};
  for (std::size_t round = 0; round < rounds(16, 200) || !seen[0] || !seen[1]; ++round) {
    require(round < 300, "the truth and the lie are both seen");
    Liar liar;
    liar.expose(Access::read);
    expect_calm_service_thread();
    std::byte* start = liar.ring(true, lane).bytes;
    for (std::size_t index = record.size(); index-- > 0;) poke(start + 8 * index, record[index]);
    const Flicker flickering(start + 8 * word, lie, target().seed + round);
    seen[act(liar) ? 1 : 0] = true;
  }
}

TEST(ShmScribbler, WhoChangesALengthWhileItIsRead) {
  const auto peek = [](Liar& liar) {
    const auto piece = liar.victim.peek(patience);
    if (piece.is(Errc::protocol)) return false;
    require_equal(must(piece).bytes.size(), 8);
    require(liar.victim.header().size() <= 8, "the header has its honest size");
    // Having caught the lie, it may still find the truth at its last look.
    return liar.victim.statistics().errors == 0;
  };
  flicker(Lane::data, {header_of(Mark::whole, 8), 0}, 0, header_of(Mark::whole, 2000), peek);
  flicker(Lane::data, {header_of(Mark::opening, 32), 8, 8, 0, 0}, 2, 1 << 30, peek);
}

TEST(ShmScribbler, WhoChangesARequestWhileItIsRead) {
  const auto serve = [](Liar& liar) {
    if (liar.victim.check(no_wait).is(Errc::protocol)) return false;
    std::pair<Mark, std::string> answer;
    while (answer.first != Mark::piece) answer = liar.take(Lane::control);
    require_same(answer.second, payload(1, 8));
    return true;
  };
  const Words get{header_of(Mark::notice, 32), std::uint64_t(core::Kind::get), first_id, 0, 8};
  flicker(Lane::control, get, 3, Liar::range_size, serve);
  flicker(Lane::control, get, 4, Liar::range_size + 8, serve);
}

#endif

std::uint64_t any_word(Random& random) {
  if (random.below(2) == 0) return header_of(Mark(random.below(10)), std::uint32_t(random.size(1100)));
  return random.below(4) == 0 ? random.next() : random.below(2) * os::first_count + random.size(10'000);
}

void scribble_once(const Liar& liar, Random& random) {
  const link::shm::Ring ring = liar.ring(random.below(3) != 0, Lane(random.below(2)));
  const std::array areas{Bytes(ring.bytes, ring.geometry.bytes()), Bytes(ring.bytes, 256),
                         liar.shared_memory()};
  if (random.below(3) == 0) {
    poke(reinterpret_cast<std::byte*>(ring.signals) + 128 * random.below(3), any_word(random));
  } else {
    const Bytes area = areas[random.below(areas.size())];
    poke(area.data() + random.below(area.size() / 8) * 8, any_word(random));
  }
  if (random.below(8) == 0) ring_doorbell(liar, link::Party(random.below(4)));
}

TEST(ShmScribbler, AtRandomAmidTrafficHarmsOnlyItsOwnConnection) {
  std::size_t caught = 0;
  for (std::uint64_t round = 0; round < rounds(20, 2000); ++round) {
    const std::uint64_t seed = target().seed + round;
    SCOPED_TRACE("HAWSER_TEST_SEED=" + std::to_string(seed));
    Liar liar;
    liar.expose(Access::read);
    const Guarded room(payload(2, 2000));
    std::atomic<bool> over{false};
    const auto scribble = [&] {
      Random random(seed);
      for (int count = 0; count < 400; ++count) {
        liar.link().outlet(Lane::data).pour(payload(3, random.size(300) + 1), Mark::stream, false);
        if (liar.link().inlet(Lane::data).peek({})) liar.link().inlet(Lane::data).release();
        if (random.below(4) == 0) scribble_once(liar, random);
        if (count % 16 == 0) std::this_thread::yield();
      }
      over = true;
    };
    const auto use = [&] {
      while (!over) {
        static_cast<void>(liar.victim.read(room.inside().bytes(), 100us));
        static_cast<void>(liar.victim.write_some(payload(4, 700), 100us));
      }
    };
    together({scribble, use});
    caught += liar.victim.check(1ms).is(Errc::protocol) ? 1 : 0;
    fill(room.inside().bytes(), payload(2, 2000));
    room.expect(payload(2, 2000));
    liar.expect_no_harm();
    const Stopwatch watch;
    static_cast<void>(liar.victim.close(10ms));
    watch.require_under(2s);
  }
  EXPECT_GT(caught, 0);
}

}  // namespace
}  // namespace hawser::test
