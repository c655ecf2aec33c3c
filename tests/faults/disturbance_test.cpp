#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "faults/flows.hpp"
#include "faults/holdings.hpp"

namespace hawser::test {
namespace {

Options quick_to_suspect() { return {.window = AllTraffic::narrow().window, .keepalive = 1s}; }

TEST(ProcessStoppedInTraffic, ForLongerThanKeepaliveLosesNothing) {
  Peer peer([](Stage& stage) {
    AllTraffic traffic(stage, quick_to_suspect());
    stage.await_cue();
    traffic.finish();
  });
  AllTraffic traffic(peer, quick_to_suspect());
  Random random(target().seed);
  for (std::size_t round = 0; round < scaled_rounds(10, 200); ++round) {
    traffic.await_progress();
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(2000)));
    peer.stop();
    std::this_thread::sleep_for(round % 20 == 0 ? 1500ms : 5ms);
    peer.resume();
  }
  peer.cue();
  traffic.finish();
  peer.join();
}

TEST(ProcessStoppedInTraffic, CloseIsOnTimeWithTransfersPending) {
  constexpr std::size_t size = 1 << 20;
  Peer peer([](Stage& stage) {
    std::array connections{stage.connect(), stage.connect(), stage.connect()};
    // Of the heap, so that shared memory needs the owner too.
    const Grant grant = must(connections[0].expose(blank(size, Memory::heap), Access::read | Access::write));
    send_handle(connections[0], grant);
    stage.await_cue();
    must_fail(connections[1].receive(blank(size)), Errc::connection_reset);
    expect_end(connections[2]);
  });
  Connection remote = peer.accept({.linger = 100ms});
  Connection bulk = peer.accept({.linger = 100ms});
  Connection plain = peer.accept();
  const RemoteHandle handle = receive_handle(remote);
  const std::array buffers{blank(size), blank(size), blank(size)};
  peer.stop();
  must(remote.start_get(handle, 0, buffers[0], 1));
  must(remote.start_put(handle, 0, buffers[1], 2));
  must(bulk.start_send(buffers[2], 3));
  const Stopwatch watch;
  // An RDMA device serves a stopped owner.
  require(!finished(remote.close()) || target().transport == Transport::rdma, "a pending put holds up close");
  must_fail(bulk.close(), Errc::timed_out);
  must_fail(plain.close_together(100ms), Errc::timed_out);
  remote = {};
  bulk = {};
  watch.require_between(200ms, 1300ms);
  require(std::ranges::none_of(buffers, &Buffer::busy), "the Buffers are free");
  peer.resume();
  peer.cue();
  peer.join();
  must(plain.close_together());
}

/// Interrupts every thread of this process, over and over, with a handler that restarts no system call.
class SignalStorm {
 public:
  SignalStorm() {
    struct sigaction action {};
    action.sa_handler = [](int) { ++caught; };
    sigaction(SIGUSR1, &action, nullptr);
    thread_ = std::jthread([](const std::stop_token& token) {
      for (; !token.stop_requested(); std::this_thread::sleep_for(target().emulated ? 3ms : 50us)) {
        for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
          const int thread = std::stoi(task.path().filename());
          if (thread != gettid()) syscall(SYS_tgkill, getpid(), thread, SIGUSR1);
        }
      }
    });
  }

  static inline std::atomic<std::size_t> caught;

 private:
  std::jthread thread_;
};

TEST(Signals, AStormFailsNoCallFromListenToClose) {
  const SignalStorm storm;
  for (std::size_t round = 0; round < scaled_rounds(5, 200); ++round) AllTraffic().finish();
  EXPECT_GT(SignalStorm::caught, 100U);
}

// While a child lives, the parent's next write to a page of its heap moves that page, under the device's
// feet.
TEST(ProcessForkInTraffic, BulkAndRemoteTransfersLoseNothing) {
  AllTraffic traffic;
  for (std::size_t round = 0; round < scaled_rounds(10, 300); ++round) {
    traffic.await_progress();
    const pid_t child = fork();
    if (child == 0) std::this_thread::sleep_for(patience), _exit(0);
    ASSERT_GT(child, 0);
    traffic.await_progress();
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  traffic.finish();
}

/// Each side runs this at the same time.
void dial_then_accept(Listener& listener, std::uint64_t other_port) {
  for (std::size_t round = 0; round < scaled_rounds(50, 2000); ++round) {
    Connection out = checked(connect(host_port(static_cast<std::uint16_t>(other_port)), on_target()));
    Connection in = checked(listener.accept());
    must(out.send(payload(round + other_port, 100)));
    expect_message(in, payload(round + listener.local_address().port(), 100));
    must(out.close());
    expect_end(in);
  }
}

TEST(ProcessCrossing, TwoPeersDialEachOtherAtOnce) {
  Peer peer([](Stage& stage) {
    Listener listener = open_listener({.backlog = 1});
    stage.say(listener.local_address().port());
    dial_then_accept(listener, stage.await_cue());
  });
  Listener listener = open_listener({.backlog = 1});
  const std::uint64_t port = peer.hear();
  peer.cue(listener.local_address().port());
  dial_then_accept(listener, port);
  peer.join();
}

TEST(Crossing, OneThreadConnectsToItselfAndMakesEveryBlockingCall) {
  constexpr std::size_t size = 300 << 10;
  Pair pair;
  must(pair.client.start_send(buffer_of(payload(1, size)), 7));
  expect_message(pair.server, payload(1, size));
  require_equal(must(completion_of(pair.client, 7)), size);

  Exposed exposed(pair.server, pair.client, payload(2, size), Access::read | Access::write, Memory::heap);
  Scratch fetched(size);
  must(pair.client.get(exposed.handle, 0, fetched));
  require_same(fetched, payload(2, size));
  must(pair.client.put(exposed.handle, 0, payload(3, size)));
  must(exposed.grant.revoke());
  exposed.expect(payload(3, size));

  const std::size_t count = fill_window(pair.client);
  must(pair.client.close());
  expect_numbered(pair.server, count, filler_size);
  expect_end(pair.server);
  must(pair.server.close());
}

/// Most fit the window, so that their sender is gone before the first byte is read.
ConstBytes last_words(std::uint64_t sender) { return payload(sender, Random(sender).size(400 << 10)); }

[[noreturn]] void send_close_and_exit(const std::string& address, std::uint64_t number) {
  {
    Connection connection = checked(connect(address, on_target()));
    must(connection.send(Header(bytes_of(number)), last_words(number)));
    if (number % 2 == 0) must(connection.close());
  }
  // The leak checker takes longer than all the rest.
  number % 4 < 2 || sanitized ? _exit(0) : std::exit(0);
}

TEST(ProcessExitAtOnce, ASlowReaderGetsEveryByteAndTheEnd) {
  static const auto senders = [] { return scaled_rounds(150, 10000); };
  Peer peer([](Stage& stage) {
    const std::string address = host_port(static_cast<std::uint16_t>(stage.await_cue()));
    constexpr std::size_t at_once = 3;
    for (std::size_t number = 0; number < senders() + at_once; ++number) {
      int status = 0;
      if (number >= at_once) require(wait(&status) > 0 && status == 0, "each sender exits with 0");
      if (number < senders() && fork() == 0) send_close_and_exit(address, number);
    }
  });
  Listener listener = open_listener();
  peer.cue(listener.local_address().port());
  std::vector<bool> seen(senders());
  for (std::size_t round = 0; round < senders(); ++round) {
    Connection connection = checked(listener.accept(patience));
    // Input that is late or unread is what turns a careless close into a reset.
    static_cast<void>(connection.send("unread"));
    std::this_thread::sleep_for(2ms);
    static_cast<void>(connection.send("late"));
    std::uint64_t number = 0;
    fill(bytes_of(number), must(connection.next()).header);
    expect_message(connection, last_words(number));
    expect_end(connection);
    seen.at(number) = true;
  }
  peer.join();
  EXPECT_EQ(std::count(seen.begin(), seen.end(), false), 0);
}

}  // namespace
}  // namespace hawser::test
