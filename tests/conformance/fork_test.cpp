#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

/// Runs `job` in a child, which leaves by `exit`, as a program would.
void in_child(const std::function<void()>& job) {
  static_cast<void>(std::fflush(nullptr));
  const pid_t child = fork();
  if (child == 0) {
    try {
      job();
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "in the child: %s\n", failure.what());
      _exit(1);
    }
    // The leak checker would count what the parent's other threads held.
    sanitized ? _exit(0) : std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  require_equal(status, 0);
}

/// Forks a child that holds all that it inherited, for several times the second that its test takes.
pid_t fork_idler() {
  const pid_t child = fork();
  if (child != 0) return child;
  std::this_thread::sleep_for(patience / 2);
  _exit(0);
}

TEST(ProcessFork, InheritedObjectsGiveAnErrorAndTheParentsAreUnharmed) {
  Pair pair;
  Listener listener = open_listener();
  Poller poller = must(Poller::create());
  must(poller.add(pair.server, Direction::receive, 7));
  must(pair.client.send("before"));
  std::array<Event, 1> events;
  in_child([&] {
    must_fail(pair.client.send("from the child"), Errc::closed);
    must_fail(pair.server.receive_vector(), Errc::closed);
    must_fail(pair.client.check(), Errc::closed);
    must_fail(listener.accept(), Errc::closed);
    must_fail(poller.wait(events), Errc::closed);
    pair.server.abort();
    must_fail(pair.client.close(), Errc::closed);
    listener.close();
    { const Poller destroyed = std::move(poller); }
    pair.client = {};
    pair.server = {};
    listener = {};
  });
  require_equal(must(poller.wait(events))[0].tag, 7);
  expect_message(pair.server, "before");
  expect_working(pair.client, pair.server);
  must(pair.client.check());
  Connection later = dial(listener);
  Connection accepted = checked(listener.accept());
  expect_working(later, accepted);
}

TEST(ProcessFork, AChildReadsAnAllocatedBufferEvenAfterTheParentHasFreedIt) {
  constexpr std::size_t size = 1 << 20;
  Pair pair;
  Buffer buffer = buffer_of(payload(1, size));
  must(pair.client.pin(buffer));
  const Socket listener = Socket::listening(any_port());
  const pid_t child = fork_dependant();
  if (child == 0) {
    const Socket parent = listener.accept();
    const bool whole = std::ranges::equal(buffer.bytes().span(), payload(2, size).span());
    // The kernel refuses to write to read-only memory, where a store of ours would be a fault.
    const bool read_only = !buffer.writable() && read(parent.get(), buffer.data(), 1) < 0 && errno == EFAULT;
    buffer = {};
    _exit(whole && read_only ? 0 : 1);
  }
  fill(buffer.bytes(), payload(2, size));
  buffer = {};
  const Socket to_child = Socket::connected(listener.address());
  to_child.write("x");
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ProcessFork, NewConnectionsWorkInTheChild) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot follow a thread started in the child of a threaded process";
#endif
  Pair inherited;
  Listener listener = open_listener();
  const std::string address = listener.local_address().to_string();
  in_child([&] {
    Pair fresh;
    expect_working(fresh.client, fresh.server);
    inherited.client = {};
    Connection to_parent = checked(connect(address, on_target()));
    must(to_parent.send("from the child"));
    must(to_parent.close());
  });
  Connection from_child = checked(listener.accept());
  expect_message(from_child, "from the child");
  expect_end(from_child);
  expect_working(inherited.client, inherited.server);
}

TEST(ProcessFork, ALivingChildHidesNeitherCloseNorAbortAndHoldsNoPort) {
  Pair closed;
  Pair aborted;
  Listener listener = open_listener();
  const std::string address = listener.local_address().to_string();
  const pid_t child = fork_idler();
  const std::shared_ptr<void> reaper(nullptr, [child](void*) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  });
  const Stopwatch watch;
  expect_working(closed.client, closed.server);
  must(closed.client.close());
  expect_end(closed.server);
  aborted.client.abort();
  must_fail(aborted.server.next(), Errc::connection_reset);
  listener.close();
  eventually([&] { return listen(address).has_value(); });
  watch.require_under(2s);
}

TEST(ProcessFork, ALivingChildDoesNotHideItsParentsDeath) {
  Peer peer([](Stage& stage) {
    const Connection connection = stage.connect();
    if (fork() == 0) {
      stage.say();
      stage.await_cue();
      _exit(0);
    }
    pause();
  });
  Connection connection = peer.accept();
  peer.hear();
  peer.kill();
  const auto answer = connection.next(target().emulated ? 3s : 1s);
  peer.cue();
  must_fail(answer, Errc::connection_reset);
}

TEST(ProcessFork, InTheMiddleOfTrafficLosesNothing) {
  Pair pair({.window = 16 << 10});
  std::atomic<bool> forking = true;
  pair.together({[&] {
                   for (std::size_t number = 0; forking; ++number) {
                     must(pair.client.send(payload(number, 10000)));
                     expect_message(pair.client, payload(number, 10000));
                   }
                   must(pair.client.half_close());
                 },
                 [&] { echo(pair.server); },
                 [&] {
                   for (int round = 0; round < 5; ++round) in_child([] { _exit(0); });
                   EXPECT_EQ(std::system("true"), 0);
                   forking = false;
                 }});
}

}  // namespace
}  // namespace hawser::test
