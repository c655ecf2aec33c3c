// A thousand clients that stop somewhere in the handshake keep no real one out, and cost bounded memory.

#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "handshake/messages.hpp"
#include "link/rdma/steps.hpp"
#include "os/local_socket.hpp"
#include "os/random.hpp"
#include "peers/raw_peer.hpp"
#include "simulated/device/control.hpp"
#include "support/hello.hpp"

namespace hawser::test {
namespace {

// Under a sanitizer, where memory is not measured, just enough to pass the limits.
constexpr std::size_t crowd = sanitized ? 160 : 1000;
constexpr std::size_t mebibyte = 1 << 20;
constexpr std::size_t most_rings = 128;

std::string with_fields(const std::string& message, const os::Fields& more_fields) {
  const std::string longer = message + more_fields.encoded();
  return with(longer, length_at, static_cast<std::uint32_t>(longer.size() - fields_at));
}

class AnyHalfOpen : public testing::Test {
 protected:
  /// So that the listener, which keeps to a quarter of the limit, turns nobody away for want of descriptors.
  static void SetUpTestSuite() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max<rlim_t>(limit.rlim_cur, 4096);
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "4,096 descriptors are allowed");
  }

  /// Each of the crowd says that and no more. The process may grow by `allowed`, and pin nothing but rings.
  void expect_withstood(const std::string& words, std::size_t allowed, std::size_t rings = 0) {
    const Pair warm_up;
    const std::size_t pinned_by_a_pair = simulated::pinned_bytes();
    // Or what earlier tests have freed would hide the growth.
    malloc_trim(0);
    const std::size_t resident = resident_bytes();
    const std::size_t descriptors = open_descriptors();
    std::vector<Socket> strangers;
    while (strangers.size() < crowd) {
      strangers.push_back(Socket::connected(listener.local_address()));
      strangers.back().write(words);
    }
    expect_calm_service_thread();
    const std::size_t grown = std::max(resident_bytes(), resident) - resident;
    const std::size_t pinned = simulated::pinned_bytes() - pinned_by_a_pair;
    fmt::print("{} KiB more are resident, and {} KiB pinned\n", grown >> 10, pinned >> 10);
    EXPECT_TRUE(sanitized || grown <= allowed) << grown;
    EXPECT_LE(pinned, rings * (768 << 10));
    EXPECT_LE(open_descriptors(), descriptors + 2 * crowd + 2 * rings);

    Connection client = dial(listener);
    Connection server = checked(listener.accept());
    EXPECT_EQ(server.peer_address(), client.local_address());
    expect_working(client, server);
    must_fail(listener.accept(no_wait), Errc::would_block);
  }

  /// What the caller says once it has the listener's hello.
  std::string attempt() const {
    const Socket server = Socket::connected(listener.local_address());
    server.write(caller.hello);
    caller.socket.write(read_message(server));
    return read_message(caller.socket);
  }

  Listener listener = open_listener({.connect_timeout = 5s, .allow_bypass = true});
  Caller caller;
};

TEST_F(AnyHalfOpen, ClientsThatSayNothing) { expect_withstood("", 4 * mebibyte); }

TEST_F(AnyHalfOpen, ClientsThatStopAfterTheirHello) { expect_withstood(caller.hello, 4 * mebibyte); }

TEST_F(AnyHalfOpen, ClientsThatStopAfterAnAttempt) {
  const std::string words = caller.hello + attempt();
  if (target().transport == Transport::tcp) return expect_withstood(words, 4 * mebibyte);

  // The step that makes the server set up its rings.
  std::string step = read_message(caller.socket);
  os::Descriptor door;
  if (target().transport == Transport::shm) {
    // The step ends with the name of a Unix socket. The real client's would not queue a thousand calls.
    const std::string random = must(os::random_bytes(16));
    std::string name = "hawser-";
    for (const unsigned char byte : random) name += fmt::format("{:02x}", byte);
    door = must(os::listen_locally(name));
    ::listen(door.get(), crowd);
    step.replace(step.size() - random.size(), random.size(), random);
  }
  expect_withstood(words + step, 8 * mebibyte, most_rings);
}

using RdmaHalfOpen = AnyHalfOpen;

// The simulated device ends the program if it comes to a bind whose window is gone.
TEST_F(RdmaHalfOpen, AnAttemptThatEndsBeforeItsRingsAreOpenLeavesNothingToTheDevice) {
  using namespace link::rdma;
  using handshake::Tag;
  const std::string words = caller.hello + attempt();
  const Socket server = Socket::connected(listener.local_address());
  simulated::set_paused(true);
  server.write(words + read_message(caller.socket));
  read_message(server);
  caller.socket.write(read_message(server));
  // The client keeps this attempt's queue pair while it makes the next.
  const os::Fields refusal =
      os::Fields()
          .add_number(Tag::kind, static_cast<unsigned>(handshake::Kind::step))
          .add_number(Tag::transport, static_cast<unsigned>(Transport::rdma))
          .add_fields(Tag::step, make_step(Step::refusal, 1).add_number(StepTag::again, 1));
  caller.socket.write(with_fields(caller.hello.substr(0, fields_at), refusal));
  read_message(caller.socket);
  simulated::set_paused(false);
  settle();
  Pair next;
  expect_working(next.client, next.server);
}

using TcpHalfOpen = AnyHalfOpen;

TEST_F(TcpHalfOpen, ClientsThatStopInTheMiddleOfTheLongestHello) {
  constexpr std::uint32_t longest = 256 << 10;
  const std::string preamble = with(caller.hello.substr(0, fields_at), length_at, longest);
  expect_withstood(preamble + std::string(longest - 1, 0), 24 * mebibyte);
}

TEST_F(TcpHalfOpen, ClientsThatStopAfterALongDescription) {
  using handshake::Tag;
  const os::Fields offer = os::Fields()
                               .add_number(Tag::transport, static_cast<unsigned>(Transport::tcp))
                               .add_text(Tag::description, std::string(60'000, 0));
  // Of two offers for a transport the first counts.
  const os::Fields fields(os::Fields().add_fields(Tag::offer, offer).encoded() +
                          caller.hello.substr(fields_at));
  expect_withstood(with_fields(caller.hello.substr(0, fields_at), fields), 24 * mebibyte);
}

// More real clients than may set up rings at once have to wait their turn, and none may lose its transport.
TEST_F(AnyHalfOpen, RealClientsBeyondTheLimitOnRingsAllGetThrough) {
  const Options options{.window = smallest_window, .queue_depth = 8, .connect_timeout = 60s, .backlog = 1000};
  Listener roomy = open_listener(options);
  std::vector<Connecting> calls;
  while (calls.size() < std::min(crowd, 3 * most_rings))
    calls.push_back(must(start_connect(roomy.local_address().to_string(), on_target(options))));
  for (Connecting& call : calls) checked(call.finish()).abort();
}

}  // namespace
}  // namespace hawser::test
