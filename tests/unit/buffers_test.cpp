#include "support/suite.hpp"

namespace hawser::test {
namespace {

TEST(Buffers, AreZeroedAndPageAligned) {
  for (const Pages pages : {Pages::ordinary, Pages::huge}) {
    const Buffer buffer = must(Buffer::allocate(10001, pages));
    require_same(buffer.bytes(), Scratch(10001));
    require_equal(reinterpret_cast<std::uintptr_t>(buffer.data()) % 4096, 0);
    EXPECT_TRUE(buffer.writable() && !buffer.busy());
  }
  EXPECT_FALSE(blank(1).huge_pages());
  EXPECT_TRUE(Buffer().empty() && !Buffer().busy() && blank(0).empty());
  EXPECT_FALSE(Buffer::allocate(SIZE_MAX));
}

TEST(Buffers, SlicesStayInsideAndKeepTheMemory) {
  Buffer whole = buffer_of(payload(1, 100));
  const Buffer part = slice(slice(whole, 10, 50), 5, 45);
  EXPECT_TRUE(slice(whole, 100, 0).empty());
  must_fail(whole.slice(101, 0), Errc::out_of_range);
  must_fail(whole.slice(1, SIZE_MAX), Errc::out_of_range);
  must_fail(part.slice(0, 46), Errc::out_of_range);
  whole = {};
  require_same(part.bytes(), payload(1, 100).after(15).first(45));
}

TEST(Buffers, KeepTheOwnerOfWrappedMemory) {
  auto heap = std::make_shared<Scratch>(100);
  const std::weak_ptr<Scratch> watch = heap;
  Buffer part = slice(must(Buffer::wrap_read_only(*heap, heap)), 1, 2);
  heap.reset();
  EXPECT_FALSE(watch.expired() || part.writable());
  part = {};
  EXPECT_TRUE(watch.expired());
}

TEST(Pools, TakeABufferBackWhenItsLastSliceIsGone) {
  const BufferPool pool = must(BufferPool::create(1000, 2));
  const Buffer first = must(pool.take());
  Buffer part = slice(must(pool.take()), 0, 1);
  require_equal(first.size(), pool.buffer_size());
  EXPECT_GE(std::abs(first.data() - part.data()), 1000);
  require_equal(pool.available(), 0);
  EXPECT_FALSE(pool.take(no_wait));
  must_fail(pool.take(5ms), Errc::timed_out);
  together({[&] { must(pool.take()); },
            [&] {
              settle();
              part = {};
            }});
  require_equal(pool.available(), 1);
}

TEST(Pools, CutGivenMemoryAndRefuseNonsense) {
  const Buffer memory = blank(3 * 4096 + 5, Memory::heap);
  Buffer survivor;
  {
    const BufferPool pool = must(BufferPool::over(memory, 4096));
    require_equal(pool.available(), 3);
    EXPECT_TRUE(pool.memory().data() == memory.data());
    survivor = must(pool.take());
  }
  fill(survivor.bytes(), payload(1, 4096));
  EXPECT_FALSE(BufferPool::over(memory, 0) || BufferPool::over(memory, 1 << 20));
  EXPECT_FALSE(BufferPool::create(0, 1) || BufferPool::create(1, 0) ||
               BufferPool::create(SIZE_MAX / 2 + 2, 2));
}

TEST(Pools, NeverGiveOneBufferToTwoThreads) {
  const BufferPool pool = must(BufferPool::create(256, 2));
  std::atomic<std::uint64_t> turns = 0;
  const auto use = [&, pool] {
    for (int round = 0; round < 2000; ++round) {
      const Buffer buffer = must(pool.take());
      const ConstBytes own = payload(++turns, 256);
      fill(buffer.bytes(), own);
      if (round % 100 == 0) std::this_thread::yield();
      require_same(buffer.bytes(), own);
    }
  };
  together({use, use, use, use});
  require_equal(pool.available(), 2);
}

TEST(Handles, RubbishDoesNotParse) {
  for (std::size_t size = 0; size <= 2 * RemoteHandle::max_size; ++size) {
    if (size < 8 || size > RemoteHandle::max_size)
      must_fail(RemoteHandle::parse(payload(size, size)), Errc::invalid_argument);
  }
}

}  // namespace
}  // namespace hawser::test
