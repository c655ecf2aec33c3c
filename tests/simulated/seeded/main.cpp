// simulation [FIRST_SEED [COUNT]]: plays each seed in a process of its own, and names those that fail.

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "simulated/seeded/marks.hpp"
#include "simulated/seeded/story.hpp"
#include "support/traffic.hpp"

using namespace hawser;

namespace {

constexpr unsigned most_failures = 10;
/// From so many seeds on, every mark must be reached.
constexpr std::uint64_t thorough = 3000;

struct Shared {
  seeded::Marks marks;
  std::uint64_t digest;
};

bool passes(std::uint64_t seed, Shared& shared) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    shared.digest = seeded::play(seed);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): there is one real thread. The leak checker runs now.
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

bool replays_alike(std::uint64_t seed, Shared& shared) {
  const std::uint64_t first = shared.digest;
  return passes(seed, shared) && shared.digest == first;
}

unsigned count_unreached(const auto& counts, const auto& names) {
  unsigned unreached = 0;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (counts[index] == 0) fmt::print("no seed got here: {}\n", names[index]), ++unreached;
  }
  return unreached;
}

}  // namespace

int main(int count, char** words) {
  const std::uint64_t first = count > 1 ? std::stoull(words[1]) : 1;
  const std::uint64_t seeds = count > 2 ? std::stoull(words[2]) : 1;
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  auto& shared = *new (
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Shared();
  seeded::marks = &shared.marks;
  test::payload(0, 0);  // Made once, for all the children.

  unsigned failures = 0;
  std::uint64_t seed = first;
  for (; seed < first + seeds && failures < most_failures; ++seed) {
    if (!passes(seed, shared)) {
      fmt::print("seed {0} failed; to see it again, run: HAWSER_LOG=1 {1} {0}\n", seed, words[0]);
      ++failures;
    } else if (seed % 64 == 0 && !replays_alike(seed, shared)) {
      fmt::print("seed {} did not run the same way twice\n", seed);
      ++failures;
    }
  }
  fmt::print("{} seeds, {} failed\n", seed - first, failures);
  if (seed - first >= thorough) {
    failures += count_unreached(shared.marks.turns, seeded::mark_names);
    failures += count_unreached(shared.marks.failed_calls, simulated::fallible_calls);
  }
  return failures == 0 ? 0 : 1;
}
