// What it takes one core to tell another anything: two processes pass a count back and forth, each writing a
// word on a cache line of its own and polling the other's.
//
//   bench-bare-line SECONDS

#include <atomic>
#include <cstdint>
#include <new>
#include <string>

#include "processes.hpp"

namespace {

/// Two lines wide, as processors fetch lines in pairs.
struct alignas(128) Word {
  std::atomic<std::uint64_t> count = 0;

  void announce(std::uint64_t value) { count.store(value, std::memory_order_release); }
  void await(std::uint64_t value) const {
    while (count.load(std::memory_order_acquire) != value) {
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  }
};

struct Words {
  Word there;
  Word back;
};

}  // namespace

int main(int count, char** words) {
  if (count != 2) return std::fputs("usage: SECONDS\n", stderr), 2;
  Words& shared = *new (bench::shared_memory(sizeof(Words))) Words;
  std::uint64_t turn = 0;
  const bench::Peer peer([&] {
    for (;;) shared.there.await(++turn), shared.back.announce(turn);
  });
  const auto round_trip = [&] { shared.there.announce(++turn), shared.back.await(turn); };
  std::printf("{\"latency_ns\": %f}\n", 0.5e9 / bench::rate_of(std::stod(words[1]), round_trip, [] {}));
}
