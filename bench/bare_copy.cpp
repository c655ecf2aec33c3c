// The most that two cores can copy: each of two processes copies its own half of a block over and over, and
// neither ever waits for the other.
//
//   bench-bare-copy SIZE SECONDS

#include <atomic>
#include <cstring>
#include <new>
#include <string>

#include "processes.hpp"

int main(int count, char** words) {
  if (count != 3) return std::fputs("usage: SIZE SECONDS\n", stderr), 2;
  const std::size_t half = std::stoul(words[1]) / 2;
  const double seconds = std::stod(words[2]);
  char* const from = bench::shared_memory(2 * half);
  char* const to = bench::shared_memory(2 * half);
  auto& peer_rate = *new (bench::shared_memory(sizeof(double))) std::atomic<double>(0);
  const auto copy_half = [&](std::size_t offset) {
    std::memset(from + offset, 1, half);
    return bench::rate_of(
        seconds, [&] { std::memcpy(to + offset, from + offset, half); }, [] {});
  };

  const bench::Peer peer([&] { peer_rate = copy_half(half); });
  const double rate = copy_half(0);
  while (peer_rate == 0) usleep(1000);
  std::printf("{\"bytes_per_sec\": %f}\n", (rate + peer_rate) * static_cast<double>(half));
}
