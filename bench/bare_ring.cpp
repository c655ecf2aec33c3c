// What it takes to pass ordinary memory from one process to another: one copies blocks into a shared ring and
// the other copies them out. They have no headers, and tell each other their positions once in 32 KiB.
//
//   bench-bare-ring SIZE SECONDS

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <new>
#include <string>

#include "processes.hpp"

namespace {

constexpr std::size_t stretch = 32 << 10;
constexpr std::size_t stretches = 8;

struct Ring {
  alignas(128) std::atomic<std::uint64_t> filled = 0;
  alignas(128) std::atomic<std::uint64_t> emptied = 0;
  alignas(128) std::array<std::array<char, stretch>, stretches> bytes;
};

/// An end's own block, which it passes over again and again.
class Block {
 public:
  explicit Block(std::size_t size) : size_(size), bytes_(bench::own_memory(size)) {}

  /// Calls `copy` with each part of the block that meets a part of the stretch.
  void pass(char* in_ring, auto copy) {
    for (std::size_t done = 0; done < stretch;) {
      const std::size_t count = std::min(stretch - done, size_ - offset_);
      copy(bytes_ + offset_, in_ring + done, count);
      done += count;
      offset_ = (offset_ + count) % size_;
    }
  }

 private:
  std::size_t size_;
  char* bytes_;
  std::size_t offset_ = 0;
};

}  // namespace

int main(int count, char** words) {
  if (count != 3) return std::fputs("usage: SIZE SECONDS\n", stderr), 2;
  const std::size_t size = std::stoul(words[1]);
  Ring& ring = *new (bench::shared_memory(sizeof(Ring))) Ring;
  std::uint64_t turn = 0;
  const bench::Peer peer([&] {
    for (Block block(size);; ring.emptied.store(++turn, std::memory_order_release)) {
      while (ring.filled.load(std::memory_order_acquire) == turn) continue;
      block.pass(ring.bytes[turn % stretches].data(),
                 [](char* own, char* shared, std::size_t length) { std::memcpy(own, shared, length); });
    }
  });
  Block block(size);
  const auto fill = [&] {
    while (turn - ring.emptied.load(std::memory_order_acquire) == stretches) continue;
    block.pass(ring.bytes[turn % stretches].data(),
               [](char* own, char* shared, std::size_t length) { std::memcpy(shared, own, length); });
    ring.filled.store(++turn, std::memory_order_release);
  };
  const auto settle = [&] {
    while (ring.emptied.load(std::memory_order_acquire) != turn) continue;
  };
  std::printf("{\"bytes_per_sec\": %f}\n", stretch * bench::rate_of(std::stod(words[2]), fill, settle));
}
