// Events that no software device raises on demand. They are forged on their way out of librdmacm.

#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#include <atomic>

#include "rdma/ends.hpp"

namespace {

std::atomic<int> forgeries_left;
std::atomic<rdma_cm_event_type> victim;
std::atomic<rdma_cm_event_type> forgery;

void forge(int count, rdma_cm_event_type from, rdma_cm_event_type to) {
  victim = from;
  forgery = to;
  forgeries_left = count;
}

}  // namespace

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  constexpr int stale_connection = 10;
  static const auto real =
      reinterpret_cast<decltype(&rdma_get_cm_event)>(dlsym(RTLD_NEXT, "rdma_get_cm_event"));
  const int failure = real(channel, event);
  if (failure == 0 && forgeries_left > 0 && (*event)->event == victim) {
    --forgeries_left;
    (*event)->event = forgery;
    (*event)->status = forgery == RDMA_CM_EVENT_REJECTED ? stale_connection : 0;
    if (forgery == RDMA_CM_EVENT_ADDR_ERROR) (*event)->status = -ETIMEDOUT;
  }
  return failure;
}

namespace hawser::rdma_test {
namespace {

class CmEvents : public testing::Test {
 protected:
  void TearDown() override { forgeries_left = 0; }
};

TEST_F(CmEvents, AStaleRejectIsTriedAgain) {
  // More than there are other pairings to fall back on.
  forge(3, RDMA_CM_EVENT_ROUTE_RESOLVED, RDMA_CM_EVENT_REJECTED);
  Ends ends;
  EXPECT_EQ(forgeries_left, 0);
  expect_traffic(ends);
}

TEST_F(CmEvents, AnAddressThatTimesOutIsResolvedAgain) {
  forge(5, RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ADDR_ERROR);
  Ends ends;
  EXPECT_EQ(forgeries_left, 0);
  expect_traffic(ends);
}

TEST_F(CmEvents, EndlessStaleRejectsAreExplained) {
  forge(1000, RDMA_CM_EVENT_ROUTE_RESOLVED, RDMA_CM_EVENT_REJECTED);
  Log log;
  static_cast<void>(refusal({}));
  EXPECT_TRUE(mentions(log.text(), "earlier RDMA connection"));
}

TEST_F(CmEvents, ADeviceThatGoesDuringTheSetUpIsPassedOver) {
  forge(1000, RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_DEVICE_REMOVAL);
  Log log;
  const Options options{.transports = Transport::rdma | Transport::tcp};
  Ends ends(options, options);
  EXPECT_TRUE(mentions(log.text(), "device was removed"));
  expect_traffic(ends);
}

}  // namespace
}  // namespace hawser::rdma_test
