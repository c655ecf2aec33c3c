#include "os/mutex.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <thread>
#include <vector>

namespace hawser::os {
namespace {

TEST(Mutex, IsTriedInVainWhileItIsHeld) {
  Mutex mutex;
  ASSERT_TRUE(mutex.try_lock());
  EXPECT_FALSE(mutex.try_lock());
  mutex.unlock();
  EXPECT_TRUE(mutex.try_lock());
  mutex.unlock();
}

TEST(Mutex, AdmitsOneThreadAtATimeAndWakesEverySleeper) {
  constexpr int threads = 4;
  constexpr int turns = 5000;
  Mutex mutex;
  int count = 0;
  std::vector<std::jthread> crowd;
  crowd.reserve(threads);
  for (int index = 0; index < threads; ++index) {
    crowd.emplace_back([&] {
      for (int turn = 0; turn < turns; ++turn) {
        const std::lock_guard lock(mutex);
        const int seen = count;
        if (turn % 256 == 0) std::this_thread::yield();
        count = seen + 1;
      }
    });
  }
  crowd.clear();
  EXPECT_EQ(count, threads * turns);
}

}  // namespace
}  // namespace hawser::os
