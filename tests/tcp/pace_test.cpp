// What the receiving side makes of its reader's pace.

#include <gtest/gtest.h>

#include <future>

#include "link/tcp/reader_watch.hpp"
#include "link/tcp/receive_window.hpp"
#include "tcp/sockets.hpp"

namespace hawser::tcp_test {
namespace {

using namespace std::chrono_literals;

TEST(TcpWindow, GrowsToItsLimitForAFastReader) {
  constexpr link::tcp::WindowRange range{256 << 10, 8 << 20};
  link::tcp::RecordQueue queue(range);
  link::tcp::ReceiveWindow window(range, queue);
  std::size_t credit = link::tcp::credit_for(range.initial);
  const auto take_all = [&] {
    EXPECT_TRUE(window.admit(credit));
    window.release(credit);
    credit = window.grant();
  };
  EXPECT_TRUE(eventually([&] {
    for (int laps = 0; laps < 32; ++laps) take_all();
    return credit >= range.largest;
  }));
  EXPECT_EQ(credit, link::tcp::credit_for(range.largest));
}

class TcpReader : public testing::Test {
 protected:
  void reads_at(std::chrono::microseconds time) { watch.note_present(start + time); }
  bool is_awaited_at(std::chrono::microseconds time) {
    return std::async(std::launch::async, [&] { return watch.worth_awaiting(start + time); }).get();
  }

  link::tcp::ReaderWatch watch;
  const std::chrono::steady_clock::time_point start{1h};
};

TEST_F(TcpReader, ThatLackedACoreIsAwaitedForAMoment) {
  reads_at(0us);
  EXPECT_TRUE(is_awaited_at(3000us));
  reads_at(3100us);
  EXPECT_TRUE(is_awaited_at(6000us));
  EXPECT_TRUE(is_awaited_at(6400us));
  EXPECT_FALSE(is_awaited_at(6500us));
}

TEST_F(TcpReader, ThatIsSlowButSteadyHoldsUpOnlyOneAsking) {
  reads_at(0ms);
  EXPECT_TRUE(is_awaited_at(2ms));
  for (auto time = 5ms; time < 200ms; time += 15ms) {
    for (const auto gap : {0ms, 5ms, 10ms}) reads_at(time + gap);
    EXPECT_FALSE(is_awaited_at(time + 12ms));
  }
}

TEST_F(TcpReader, ThatHasLeftIsNotAwaited) {
  reads_at(0ms);
  EXPECT_FALSE(is_awaited_at(20ms));
}

TEST_F(TcpReader, DoesNotWaitForItself) {
  reads_at(0ms);
  EXPECT_FALSE(watch.worth_awaiting(start + 1ms));
}

}  // namespace
}  // namespace hawser::tcp_test
