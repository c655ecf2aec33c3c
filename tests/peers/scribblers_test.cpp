// A peer in shared memory can write anything anywhere in it, at any time.

#include <sys/socket.h>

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

/// Flips a word between an honest value and a lie while the victim reads it. One that read it twice, to check
/// and to use, would sooner or later go beyond its memory.
void race(Lane lane, Mark mark, const Words& record, std::size_t word, std::uint64_t lie) {
  for (std::size_t round = 0; round < rounds(6, 300); ++round) {
    Liar liar;
    liar.expose(Access::read | Access::write);
    const Guarded room(payload(2, 64));
    link::Outlet& outlet = liar.link().outlet(lane);
    std::atomic<bool> over{false};
    const auto flip = [&] {
      while (!over) {
        std::byte* payload = outlet.reserve(8 * record.size());
        if (payload == nullptr) continue;
        std::memcpy(payload, record.data(), 8 * record.size());
        outlet.commit(8 * record.size(), mark, false);
        std::byte* place = payload - 8 + 8 * word;
        const std::uint64_t truth =
            word == 0 ? header_of(mark, std::uint32_t(8 * record.size())) : record[word - 1];
        for (int flips = 0; flips < 200; ++flips) poke(place, flips % 2 == 0 ? lie : truth);
      }
    };
    const auto read = [&] {
      const auto until = Clock::now() + 10ms;
      while (liar.victim.receive(room.inside().bytes(), until) && Clock::now() < until) continue;
      over = true;
    };
    together({flip, read});
    fill(room.inside().bytes(), payload(2, 64));
    room.expect(payload(2, 64));
    link::Inlet& answers = liar.link().inlet(Lane::control);
    for (link::Record answer; (answer = answers.peek({})); answers.release()) {
      if (answer.mark == Mark::piece) require_same(answer.bytes(), payload(1, 8));
    }
    liar.expect_no_harm();
  }
}

TEST(ShmScribbler, WhoChangesALengthWhileItIsRead) {
  race(Lane::data, Mark::whole, Words(8), 0, header_of(Mark::whole, 1000));
  race(Lane::data, Mark::whole, Words(8), 0, header_of(Mark::whole, UINT32_MAX));
  race(Lane::data, Mark::opening, {8, 8, 0, 0}, 2, 1 << 30);
}

TEST(ShmScribbler, WhoChangesARequestWhileItIsRead) {
  const Words get{std::uint64_t(core::Kind::get), first_id, 0, 8};
  race(Lane::control, Mark::notice, get, 3, Liar::range_size);
  race(Lane::control, Mark::notice, get, 4, Liar::range_size + 8);
}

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
