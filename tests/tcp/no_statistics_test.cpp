// A socket as some sandboxes have it: TCP_INFO is all zeros, and SIOCOUTQ always answers 0.

#include <gtest/gtest.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdarg>
#include <cstring>

#include <hawser/hawser.hpp>

#include "tcp/sockets.hpp"

namespace {

std::atomic<int> sandboxed_socket = -1;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's names are reserved.

int getsockopt(int socket, int level, int name, void* value, socklen_t* size) noexcept {
  if (socket != sandboxed_socket || level != IPPROTO_TCP || name != TCP_INFO)
    return static_cast<int>(syscall(SYS_getsockopt, socket, level, name, value, size));
  std::memset(value, 0, *size);
  return 0;
}

int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (descriptor != sandboxed_socket || request != SIOCOUTQ)
    return static_cast<int>(syscall(SYS_ioctl, descriptor, request, argument));
  return *static_cast<int*>(argument) = 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace hawser::tcp_test {
namespace {

constexpr auto keepalive = 1s;

/// The peer sends no probes of its own.
class WithoutStatistics : public testing::Test {
 protected:
  void SetUp() override {
    auto connecting =
        start_adopt(dup(peer_socket.get()), Role::server, {.transports = Transport::tcp, .keepalive = 0s})
            .value();
    sandboxed_socket = dup(socket.get());
    connection = adopt(sandboxed_socket, Role::client, {.keepalive = keepalive}).value();
    peer = connecting.finish().value();
    ASSERT_EQ(connection.path().transport, Transport::tcp);
  }
  void TearDown() override {
    connection.abort();
    peer.abort();
    sandboxed_socket = -1;
  }

  PlainListener listener;
  os::Descriptor socket = connect_to(listener.address());
  os::Descriptor peer_socket = listener.accept();
  Connection connection;
  Connection peer;
};

TEST_F(WithoutStatistics, AnIdleConnectionLivesUntilItIsCut) {
  const std::uint64_t signs = connection.signs_of_life();
  EXPECT_TRUE(connection.receive_vector(2 * keepalive).is(Errc::timed_out));
  EXPECT_GT(connection.signs_of_life(), signs);
  drop_arrivals(peer_socket);
  EXPECT_TRUE(connection.receive_vector(keepalive).is(Errc::connection_reset));
}

TEST_F(WithoutStatistics, ABusyConnectionLivesUntilItIsCut) {
  const auto message = noise(100'000);
  for (const auto end = Clock::now() + 1500ms; Clock::now() < end; std::this_thread::sleep_for(5ms)) {
    connection.send(message, 10s).value();
    peer.discard(10s).value();
  }
  const auto endless = noise(16 << 20);
  EXPECT_TRUE(connection.send(endless, 1500ms).is(Errc::timed_out));
  drop_arrivals(socket);
  EXPECT_TRUE(connection.receive_vector(keepalive).is(Errc::connection_reset));
}

TEST_F(WithoutStatistics, OnlyAReceiptProvesDelivery) {
  connection.send("arrives").value();
  connection.flush(10s).value();
  drop_arrivals(peer_socket);
  connection.send("lost").value();
  EXPECT_FALSE(connection.flush(300ms));
}

}  // namespace
}  // namespace hawser::tcp_test
