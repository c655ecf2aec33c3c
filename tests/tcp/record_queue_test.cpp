#include "link/tcp/record_queue.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>

#include "support/usage.hpp"
#include "tcp/sockets.hpp"

namespace hawser::tcp_test {
namespace {

using link::Mark;
using link::ring::footprint;
using link::tcp::credit_for;
using link::tcp::RecordQueue;
using link::tcp::WindowRange;

/// Keeps a queue as full as credit allows. The bytes of the records are those of one endless pattern.
struct FullQueue {
  explicit FullQueue(WindowRange window) : queue(window) { grow_to(window.initial); }

  void grow_to(std::size_t window) {
    queue.reserve(window).value();
    credit += credit_for(window) - std::exchange(whole_credit, credit_for(window));
  }
  void push(std::size_t size, Mark mark) {
    while (footprint(size) > credit) pop();
    credit -= footprint(size);
    std::size_t left = size;
    do {
      const Bytes room = queue.room(left, mark);
      std::memcpy(room.data(), &pattern[written % period], room.size());
      queue.fill(room.size());
      written += room.size();
      left -= room.size();
    } while (left > 0);
    queue.seal(footprint(size) - size);
  }
  void pop() {
    const RecordQueue::Entry entry = queue.front();
    if (!entry.record || std::memcmp(entry.record.data, &pattern[read % period], entry.record.size) != 0)
      throw std::runtime_error("a record was lost or changed");
    read += entry.record.size;
    credit += entry.credit;
    queue.pop();
  }
  void drain() {
    while (!queue.empty()) pop();
    EXPECT_EQ(read, written);
    EXPECT_EQ(credit, whole_credit);
  }

  static constexpr std::size_t period = 251;
  const std::vector<std::byte> pattern = [] {
    std::vector<std::byte> bytes(256 << 10);
    for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<std::byte>(at % period);
    return bytes;
  }();
  RecordQueue queue;
  std::size_t whole_credit = 0;
  std::size_t credit = 0;
  std::size_t written = 0;
  std::size_t read = 0;
};

TEST(RecordQueue, HoldsWhateverCreditAdmitsWithoutAllocating) {
  for (const std::size_t first : {4 << 10, 64 << 10, 85'000, 256 << 10, 1'000'000}) {
    const WindowRange window{first, 4 * first};
    const std::size_t longest = window.max_record();
    FullQueue full(window);
    std::minstd_rand random(first);
    const std::size_t allocations = test::allocations();
    for (std::size_t size = first; size <= window.largest; size *= 2) {
      full.grow_to(size);
      // The longest records leave the most of a chunk unused.
      for (std::size_t sent = 0; sent < 3 * size + (1 << 20); sent += longest)
        full.push(longest, Mark::whole);
      for (int count = 0; count < 600; ++count) {
        full.push(longest - random() % 2 * (random() % (longest + 1)), Mark::whole);
        if (count % 3 == 0) full.push(random() % first, Mark::piece);
      }
      if (size == first) full.drain();
    }
    EXPECT_EQ(test::allocations(), allocations);
    full.drain();
  }
}

TEST(RecordQueue, CommitsOnlyWhatWaitsAndGivesItBackOnceDrained) {
  FullQueue full({1 << 30, 1 << 30});
  full.push(1, Mark::whole);
  const auto resident = [start = full.queue.front().record.data] {
    const auto page = static_cast<std::size_t>(getpagesize());
    std::vector<unsigned char> pages((64 << 20) / page);
    const std::byte* aligned = start - reinterpret_cast<std::uintptr_t>(start) % page;
    EXPECT_EQ(mincore(const_cast<std::byte*>(aligned), 64 << 20, pages.data()), 0);
    return page * std::ranges::count_if(pages, [](unsigned char state) { return (state & 1) != 0; });
  };
  EXPECT_EQ(resident(), getpagesize());

  // A flow that never lets the queue run empty reuses its chunks.
  for (int count = 0; count < 1000; ++count) full.push(30'000, Mark::whole), full.pop();
  EXPECT_LE(resident(), 384 << 10);
  full.push(32 << 20, Mark::piece);
  EXPECT_GE(resident(), 32 << 20);
  full.queue.trim();
  full.queue.trim();
  full.drain();
  full.queue.trim();
  EXPECT_GE(resident(), 32 << 20) << "a flood keeps its pages";
  full.queue.trim();
  EXPECT_LE(resident(), 384 << 10);
  EXPECT_FALSE(full.queue.has_surplus());
}

}  // namespace
}  // namespace hawser::tcp_test
