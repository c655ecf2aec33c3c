// Suites whose names hold "Rdma" do not apply to TCP.

#include <future>

#include "fabric/network.hpp"
#include "fabric/workload.hpp"

namespace hawser::test {
namespace {

const Options any_transport{.transports = Transports::all(), .window = small_window};

std::string at(const std::string& host) { return Endpoint{host, open_port}.to_string(); }
const std::string server_address = at("192.168.77.2");

std::chrono::seconds keepalive() { return long_form() ? 15s : short_keepalive; }

/// The long form has the default keepalive.
Options with_keepalive() { return long_form() ? Options{.window = small_window} : watchful; }

/// Mirrors one connection after another, on any transport and address.
const auto server = [](Stage& stage) {
  Listener listener = must(listen(at(""), any_transport));
  stage.say();
  for (;;) mirror_to_the_end(must(listener.accept()));
};

/// An idle and a busy connection, both ends of which a fault has to reset within keepalive.
class Doomed {
 public:
  explicit Doomed(const Options& options = with_keepalive()) : Doomed(options, start_peer()) {}

  /// `strike` returns once the fault holds. Gives the sentence of the idle end.
  std::string expect_resets(const std::function<void()>& strike) {
    std::string sentence;
    Stopwatch watch;
    together({[&] { sentence = must_fail(idle.next(), Errc::connection_reset); }, [&] { busy.until_reset(); },
              [&] {
                eventually([&] { return busy.rounds_done() > 0; });
                strike();
                watch = {};
                await_flag();
              }},
             [&] {
               idle.abort();
               busy.connection.abort();
             });
    watch.require_under(keepalive());
    return sentence;
  }

  Peer peer;
  Connection idle;
  Workload busy;

 private:
  Doomed(const Options& options, Peer started)
      : peer(std::move(started)), idle(connect_to_peer(options)), busy(connect_to_peer(options)) {}

  static Peer start_peer() {
    Peer started([](Stage& stage) {
      Listener listener = must(listen(server_address, on_target(with_keepalive())));
      stage.say();
      Connection idle_end = checked(listener.accept());
      together({[&] { must_fail(idle_end.next(), Errc::connection_reset); },
                [&] { must_fail(mirror(checked(listener.accept())), Errc::connection_reset); }});
      raise_flag();
    });
    started.hear();
    return started;
  }

  static Connection connect_to_peer(const Options& options) {
    return checked(connect(server_address, on_target(options)));
  }
};

void delete_device() { run("rdma link delete ${type}0"); }

void add_device() {
  run("rdma link add ${type}0 type $type netdev eth0");
  await_fresh_ports();
}

void expect_new_connections_to_work() {
  Peer peer(server);
  peer.hear();
  expect_sound(checked(connect(server_address, on_target(watchful))));
}

Result<void> close_either_way(Connection& connection, std::size_t number) {
  return number % 2 == 0 ? connection.close() : connection.close_together();
}

TEST(ProcessLink, LossAndReorderingChangeNoByte) {
  Peer peer([](Stage& stage) { mirror_to_the_end(stage.accept({.window = small_window})); });
  Workload workload(peer.connect({.window = small_window}));
  const Everywhere loss(Change::loss);
  do {
    for (std::size_t round = 0; round < rounds(2, 8); ++round) must(workload.round());
  } while (succeeds("tc -s qdisc show dev eth0 | grep -A1 netem | grep -q 'dropped 0,'"));
  workload.finish();
  peer.join();
}

// So many of its packets are lost that a device which counts them all as retries would give up. On
// Soft-RoCE it takes about as long as the default keepalive allows one request, so that is off.
TEST(ProcessLink, ALongWriteOutlastsItsLosses) {
  constexpr std::size_t size = 512 << 10;
  Peer peer([](Stage& stage) {
    Connection connection = stage.accept({.keepalive = 0s});
    const Buffer room = blank(size);
    for (std::size_t round = 0; round < rounds(1, 5); ++round) {
      require_equal(must(connection.receive(room)), size);
      require_same(room.bytes(), payload(round, size));
    }
    must(connection.close_together());
  });
  Connection connection = peer.connect({.keepalive = 0s});
  const Here loss(Change::loss);
  for (std::size_t round = 0; round < rounds(1, 5); ++round)
    must(connection.send(buffer_of(payload(round, size))));
  must(connection.close_together());
  peer.join();
}

// The end that finishes first leaves, and cannot repeat an acknowledgement that was lost.
TEST(ProcessLink, LossTurnsNoCleanEndIntoAnError) {
  Peer peer([](Stage& stage) {
    std::vector<Connection> ends(rounds(10, 150));
    for (Connection& end : ends) end = stage.connect({.window = smallest_window});
    for (std::size_t number = 0; number < ends.size(); ++number) {
      expect_message(ends[number], payload(number, 100));
      expect_end(ends[number]);
      must(close_either_way(ends[number], number));
    }
  });
  std::vector<Connection> ends(rounds(10, 150));
  for (Connection& end : ends) end = peer.accept({.window = smallest_window});
  const Everywhere loss(Change::loss);
  for (std::size_t number = 0; number < ends.size(); ++number) {
    must(ends[number].send(payload(number, 100)));
    must(close_either_way(ends[number], number));
  }
  peer.join();
}

TEST(ProcessLink, UnequalMtusKeepTheTransportWhicheverEndDials) {
  const Here small(Change::small_mtu);
  await_fresh_ports();
  Peer peer([](Stage& stage) {
    mirror_to_the_end(stage.accept(watchful));
    mirror_to_the_end(stage.connect(watchful));
    if (target().fabric == "RoCE") mirror_to_the_end(stage.connect(watchful));
  });
  expect_sound(peer.connect(watchful));
  expect_sound(peer.accept(watchful));
  if (target().fabric == "RoCE") expect_sound(peer.accept({.window = small_window, .rdma_cm = false}));
  peer.join();
}

TEST(ProcessRestart, AKilledServerGetsItsPortBackAndOldConnectionsAreReset) {
  std::optional<Workload> old;
  for (std::size_t life = 0; life < rounds(3, 30); ++life) {
    Peer peer(server);
    peer.hear();
    Connection fresh = checked(connect(server_address, on_target(watchful)));
    // Only now, when a new queue pair or socket may have taken the place of its peer's.
    if (old) must_fail(old->round(), Errc::connection_reset);
    old.emplace(std::move(fresh));
    must(old->round());
    if (life % 2 == 0) {
      peer.kill();
    } else {
      together({[&] { old->until_reset(); }, [&] { peer.kill(); }});
    }
    must_fail(connect(server_address, on_target()), Errc::connection_refused);
  }
}

TEST(ProcessRdmaHello, ItsResetLeavesTrafficAloneAndADeathIsStillNoticed) {
  Peer peer(server);
  peer.hear();
  Workload workload(checked(connect(server_address, on_target(watchful))));
  const std::string hello = " state established dport " + std::to_string(open_port);
  run("ss -HtnK" + hello + " | grep -q .; ! ss -Htn" + hello + " | grep -q .");
  // The long form outlasts the probing that the loss of the socket sets off.
  const std::chrono::milliseconds time(rounds(1000, 8000));
  must_fail(workload.connection.next(time), Errc::timed_out);
  for (const Stopwatch watch; watch.elapsed() < time;) must(workload.round());
  peer.kill();
  const Stopwatch watch;
  must_fail(workload.connection.next(), Errc::connection_reset);
  watch.require_under(short_keepalive);
}

TEST(ProcessRdmaBlocked, ConnectionsFailWithinKeepaliveAndNewOnesFallBackInTime) {
  constexpr auto limit = 4s;
  std::optional<Here> blocked;
  {
    Doomed doomed;
    doomed.expect_resets([&] { blocked.emplace(Change::rdma_blocked); });
    doomed.peer.join();
  }
  Peer peer(server);
  peer.hear();
  Options options = any_transport;
  options.connect_timeout = limit;
  Connection fallen = must(connect(server_address, options));
  require_mention(why_not_rdma(fallen), "RDMA packets got no answer");
  require_equal(fallen.statistics().fallbacks, 1);
  expect_sound(std::move(fallen));

  const Stopwatch watch;
  const auto insisting = connect(server_address, on_target({.connect_timeout = limit / 2}));
  require_mention(must_fail(insisting, Errc::no_transport), "RDMA packets got no answer");
  watch.require_under(limit / 2);

  blocked.reset();
  expect_sound(checked(connect(server_address, any_transport)));
}

TEST(ProcessRdmaDevices, EitherOfTwoServesAnAddressThatIsOnNeither) {
  const Everywhere second(Change::second_device);
  await_fresh_ports();
  Peer peer(server);
  peer.hear();
  const auto device_taken = [](Options options) {
    options.window = small_window;
    Connection connection = checked(connect(at("10.9.0.2"), on_target(options)));
    require(connection.local_address().ip() == "10.9.0.1", "the hello came from neither device");
    std::string device = connection.path().device;
    expect_sound(std::move(connection));
    return device;
  };
  EXPECT_EQ(device_taken({.device = first_device()}), first_device());
  EXPECT_EQ(device_taken({.remote_device = "extra0"}), "extra0");
  EXPECT_EQ(device_taken({}), "extra0");
  const Here blocked(Change::second_blocked);
  EXPECT_EQ(device_taken({.connect_timeout = 4s}), first_device());
}

TEST(ProcessRdmaDevices, DeletionUnderLoadResetsBothEndsAndCompletes) {
  for (std::size_t round = 0; round < rounds(1, 6); ++round) {
    Options options = with_keepalive();
    options.rdma_cm = round % 2 == 0 || target().fabric == "iWARP";
    std::future<void> deletion;
    Doomed doomed(options);
    ASSERT_GT(pinned_bytes(), 0);
    require_mention(doomed.expect_resets([&] { deletion = std::async(std::launch::async, delete_device); }),
                    first_device() + " was removed");
    doomed.peer.join();
    doomed.idle = {};
    doomed.busy.connection = {};
    // The workload's Buffers are still alive.
    ASSERT_EQ(deletion.wait_for(patience), std::future_status::ready) << "something holds the device";
    deletion.get();
    EXPECT_EQ(pinned_bytes(), 0);

    Peer peer(server);
    peer.hear();
    Connection fallen = must(connect(server_address, any_transport));
    require_mention(why_not_rdma(fallen), "no RDMA device");
    expect_sound(std::move(fallen));
    add_device();
    expect_sound(checked(connect(server_address, any_transport)));
  }
}

TEST(ProcessRdmaDevices, AListenerAndItsBuffersOutliveTheDevice) {
  Peer peer([](Stage& stage) {
    for (int life = 0; life < 2; ++life) {
      stage.await_cue();
      Connection connection = checked(connect(at("192.168.77.1"), any_transport));
      expect_message(connection, payload(1, 100000));
      must(connection.close_together());
    }
  });
  Listener listener = must(listen(at(""), any_transport));
  const Buffer message = buffer_of(payload(1, 100000));
  const auto serve = [&] {
    peer.cue();
    Connection connection = checked(listener.accept(patience));
    must(connection.pin(message));
    must(connection.send(message));
    must(connection.close_together());
  };
  serve();
  delete_device();
  add_device();
  serve();
  peer.join();
}

TEST(ProcessLink, DownResetsBothEndsIdleOrBusy) {
  {
    Doomed doomed;
    std::optional<Here> down;
    doomed.expect_resets([&] { down.emplace(Change::link_down); });
    down.reset();
    doomed.peer.join();
  }
  // Once it has failed to send a packet of its connection manager, Soft-RoCE never sends another.
  if (target().fabric == "RoCE") {
    delete_device();
    add_device();
  }
  await_fresh_ports();
  expect_new_connections_to_work();
}

}  // namespace
}  // namespace hawser::test
