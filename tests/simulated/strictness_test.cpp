// The simulated device is worth running on only if it catches what it claims to.

#include "verbs/ends.hpp"

namespace hawser::verbs::test {
namespace {

/// A queue pair of depth 16 that is its own peer, with a completion queue of 32.
End looped() {
  End end;
  end.pair.initialize(end.port).value();
  end.pair
      .connect({.route = Route::between(end.port, end.port.attributes.lid).value(),
                .queue_pair = end.pair.number()})
      .value();
  return end;
}

SendRequest a_write(const End& end) {
  return SendRequest::write(end.memory.slice(0, 8), end.memory.remote() + 8);
}

void post_unsignalled(int count) {
  const End end = looped();
  for (int turn = 0; turn < count; ++turn) end.pair.post(a_write(end)).value();
}

void overrun() {
  const End end;
  const auto tiny = CompletionQueue::create(end.device, 1).value();
  const auto pair = QueuePair::create(end.domain, tiny, tiny).value();
  pair.fail().value();
  for (int turn = 0; turn < 2; ++turn) pair.post(ReceiveRequest()).value();
}

void send_unexpectedly() {
  const End end = looped();
  end.run(a_write(end).immediate(1));
}

TEST(SimulatedDeviceDeathTest, FreesSendSlotsOnlyWhenACompletionIsPolled) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const End end = looped();
  for (int turn = 0; turn < 40; ++turn) EXPECT_TRUE(end.run(a_write(end)).ok());
  post_unsignalled(16);
  EXPECT_DEATH(post_unsignalled(17), "send queue is overfull");
}

TEST(SimulatedDeviceDeathTest, AMissingReceiveOrAnOverrunIsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(send_unexpectedly(), "found no receive");
  EXPECT_DEATH(overrun(), "overran");
}

}  // namespace
}  // namespace hawser::verbs::test
