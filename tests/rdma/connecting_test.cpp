#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <atomic>
#include <cctype>

#include "rdma/ends.hpp"
#include "verbs/ends.hpp"

namespace {

constexpr std::uint8_t marked_class = 104;
std::atomic<int> marked_paths;
std::atomic<int> ports_in_use;

}  // namespace

// Watches what the library tells the device.
int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  static const auto real = reinterpret_cast<decltype(&ibv_modify_qp)>(dlsym(RTLD_NEXT, "ibv_modify_qp"));
  if ((attr_mask & IBV_QP_AV) != 0 && attr->ah_attr.grh.traffic_class == marked_class) ++marked_paths;
  return real(qp, attr, attr_mask);
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  static const auto real = reinterpret_cast<decltype(&rdma_connect)>(dlsym(RTLD_NEXT, "rdma_connect"));
  if (ports_in_use == 0) return real(id, conn_param);
  --ports_in_use;
  errno = EADDRINUSE;
  return -1;
}

namespace hawser::rdma_test {
namespace {

using verbs::test::address_of;
using verbs::test::the_port;

TEST(Connecting, UsesTheConnectionManagerAtTheAddressThatWasDialled) {
  const verbs::Port port = the_port();
  Listener listener = listen(":0", over_rdma()).value();
  int families = 0;
  for (const bool ipv6 : {false, true}) {
    const Address address = address_of(port, ipv6);
    if (address.empty()) continue;
    ++families;
    Log log;
    auto client =
        connect(address.with_port(listener.local_address().port()).to_string(), over_rdma()).value();
    auto server = listener.accept(patience).value();
    EXPECT_TRUE(
        mentions(log.text(), "connected " + port.name() + " to " + port.name() + " at " + address.ip()));
    EXPECT_EQ(server.path().fabric, to_string(port.fabric));
    expect_traffic(client, server);
  }
  if (families == 0) GTEST_SKIP() << port.name() << " has no IP address";
}

TEST(Connecting, ASourcePortThatIsInUseIsReplaced) {
  Log log;
  ports_in_use = 3;
  Ends ends;
  EXPECT_EQ(ports_in_use.exchange(0), 0);
  EXPECT_FALSE(mentions(log.text(), "in use")) << "no pairing was given up";
  expect_traffic(ends);
}

TEST(Connecting, EitherEndCanDoWithoutTheConnectionManager) {
  if (the_port().fabric == verbs::Fabric::iwarp) {
    EXPECT_TRUE(mentions(refusal({.rdma_cm = false}), "without the connection manager"));
    return;
  }
  for (const bool at_client : {false, true}) {
    Log log;
    Ends ends({.rdma_cm = at_client}, {.rdma_cm = !at_client});
    EXPECT_TRUE(mentions(log.text(), "ID ")) << "a LID or GID";
    expect_traffic(ends);
  }
}

TEST(Connecting, TakesADeviceAsPeopleTypeIt) {
  const verbs::Port port = the_port();
  std::string shouted = " " + port.name() + " ";
  std::ranges::transform(shouted, shouted.begin(),
                         [](char letter) { return static_cast<char>(std::toupper(letter)); });
  Ends ends({.device = shouted, .remote_device = port.device});
  EXPECT_EQ(ends.client.path().device, port.device);
  EXPECT_EQ(ends.server.path().device_port, port.number);
  expect_traffic(ends);
}

TEST(Connecting, TheTypeOfServiceMarksBothDirectionsOfRoce) {
  const bool is_roce = the_port().fabric == verbs::Fabric::roce;
  for (const bool managed : {true, !is_roce}) {
    marked_paths = 0;
    const Options options{.type_of_service = marked_class, .rdma_cm = managed};
    Ends ends(options, options);
    expect_traffic(ends);
    EXPECT_TRUE(!is_roce || marked_paths == 2) << marked_paths;
  }
}

TEST(Connecting, AnUnknownDeviceIsNamedBesideTheRealOnes) {
  for (const std::string& reason :
       {refusal({.device = "nic9"}), refusal({.remote_device = "nic9"}), refusal({}, {.device = "nic9"}),
        refusal({}, {.remote_device = "nic9"})}) {
    EXPECT_TRUE(mentions(reason, "nic9"));
    EXPECT_TRUE(mentions(reason, the_port().name()));
  }
}

TEST(Connecting, AnyQueueDepthWorks) {
  for (const auto& [near, far] : {std::pair(8U, 8U), {16384U, 8U}, {16384U, 16384U}}) {
    Ends ends({.queue_depth = near}, {.queue_depth = far});
    for (std::uint64_t number = 0; number < 500; ++number) send_number(ends.client, number);
    for (std::uint64_t number = 0; number < 500; ++number) ASSERT_EQ(receive_number(ends.server), number);
    expect_traffic(ends);
  }
}

}  // namespace
}  // namespace hawser::rdma_test
