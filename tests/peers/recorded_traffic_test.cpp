#include <sys/socket.h>

#include "link/tcp/tcp_link.hpp"
#include "peers/raw_peer.hpp"
#include "peers/recording.hpp"
#include "service/task.hpp"
#include "support/forged.hpp"

namespace hawser::test {
namespace {

/// Two real connections whose records pass through the test.
struct Relay {
  explicit Relay(const Options& options = {}) : near(options), far(options) {}

  void pass(RawPeer& from, Lane lane, unsigned mark, const std::string& payload,
            Where where = Where::current()) {
    const auto [sent_mark, bytes] = from.take(lane, where);
    require_equal(unsigned(sent_mark), mark, where);
    expect_recorded(bytes, payload, where);
    (&from == &near ? far : near).put(lane, sent_mark, bytes);
  }
  /// Bytes that a link may divide as it likes.
  void pass_divided(Lane lane, unsigned mark, ConstBytes expected, Where where = Where::current()) {
    std::string bytes;
    while (bytes.size() < expected.size()) {
      const auto [sent_mark, part] = near.take(lane, where);
      require_equal(unsigned(sent_mark), mark, where);
      bytes += part;
    }
    require_same(bytes, expected, where);
    far.put(lane, Mark(mark), bytes.substr(0, 1000));
    far.put(lane, Mark(mark), bytes.substr(1000));
  }
  void data(unsigned mark, const std::string& payload, Where where = Where::current()) {
    pass(near, Lane::data, mark, payload, where);
  }
  void notice(RawPeer& from, const std::string& payload, Where where = Where::current()) {
    pass(from, Lane::control, 6, payload, where);
  }

  RawPeer near;
  RawPeer far;
  Connection& sender = near.victim;
  Connection& receiver = far.victim;
};

TEST(AnyRecorded, MessagesAndStreams) {
  Relay relay;
  must(relay.sender.send("whole"));
  relay.data(1, "'whole'");
  expect_message(relay.receiver, "whole");

  must(relay.sender.send(Header("head"), "body"));
  relay.data(2, "0400000000000000 0400000000000000 'head' 'body'");
  expect_message(relay.receiver, "body");
  require_same(relay.receiver.header(), "head");

  const std::string long_one(1025, 'x');
  must(relay.sender.send(long_one));
  relay.data(2, "0104000000000000 0000000000000000");
  relay.pass_divided(Lane::data, 3, long_one);
  expect_message(relay.receiver, long_one);

  must(relay.sender.write(long_one));
  relay.pass_divided(Lane::data, 4, long_one);
  expect_bytes(relay.receiver, long_one);

  must(relay.sender.half_close());
  relay.data(5, "");
  expect_end(relay.receiver);
}

TEST(TcpRecorded, CheckAndGoodbye) {
  Relay relay;
  together({[&] { must(relay.sender.check(patience)); },
            [&] {
              relay.notice(relay.near, "0100000000000000");
              relay.notice(relay.far, "0200000000000000");
            }});

  must(relay.sender.send("read"));
  relay.data(1, "'read'");
  expect_message(relay.receiver, "read");
  must(relay.receiver.send("reply"));
  static_cast<void>(relay.receiver.close(no_wait));
  relay.notice(relay.far, "0300000000000000 0500000000000000 0000000000000000 0100000000000000");
  eventually([&] { return relay.sender.send("", no_wait).is(Errc::broken_pipe); });
}

TEST(TcpRecorded, RemoteMemory) {
  Relay relay;
  const Buffer memory = buffer_of("01234567abcdefgh\7\0\0\0\0\0\0\0");
  const Grant grant = must(relay.receiver.expose(memory, Access::read | Access::write | Access::atomic));
  const RemoteHandle handle = relay.near.handle_for({0xfffffff9}, memory.size());
  const Buffer local = blank(3);

  must(relay.sender.start_get(handle, 8, local, 1));
  relay.notice(relay.near, "0400000000000000 f9ffffff00000000 0800000000000000 0300000000000000");
  relay.notice(relay.far, "0800000000000000 0000000000000000 0000000000000000 0300000000000000");
  relay.pass(relay.far, Lane::control, 3, "'abc'");
  must(completion_of(relay.sender, 1));

  must(relay.sender.start_put(handle, 2, local, 2));
  must(relay.sender.send("after"));
  relay.data(8, "faffffff00000000");
  relay.data(1, "'after'");
  relay.notice(relay.near, "0500000000000000 f9ffffff00000000 0200000000000000 0300000000000000");
  relay.pass(relay.near, Lane::control, 3, "'abc'");
  relay.notice(relay.far, "0900000000000000");
  relay.notice(relay.near, "0a00000000000000 faffffff00000000");
  expect_message(relay.receiver, "after");
  must(completion_of(relay.sender, 2));

  must(relay.sender.start_fetch_add(handle, 16, 2, 3));
  relay.notice(relay.near,
               "0600000000000000 f9ffffff00000000 1000000000000000 0800000000000000 0200000000000000");
  relay.notice(relay.far, "0900000000000000 00*24 0700000000000000");
  EXPECT_EQ(must(completion_of(relay.sender, 3)), 7);

  must(relay.sender.start_compare_swap(handle, 16, 9, 'Z', 4));
  relay.notice(relay.near,
               "0700000000000000 f9ffffff00000000 1000000000000000 0800000000000000 0900000000000000 "
               "5a00000000000000");
  relay.notice(relay.far, "0900000000000000 00*24 0900000000000000");
  EXPECT_EQ(must(completion_of(relay.sender, 4)), 9);
  require_same(memory.bytes().first(17), "01abc567abcdefghZ");
}

TEST(TcpRecorded, BulkMessages) {
  Relay relay;
  const Buffer message = buffer_of(std::string(1030, 'x'));
  must(relay.sender.start_send(Header("head"), message, 1));
  relay.data(7, "0604000000000000 0400000000000000 f9ffffff00000000 00*8 00*32 'head'");
  const Buffer destination = blank(message.size());
  must(relay.receiver.start_receive(destination, 1));
  relay.notice(relay.far,
               "0e00000000000000 f9ffffff00000000 0000000000000000 0604000000000000 f9ffffff00000000 "
               "f9ffffff00000000");
  relay.notice(relay.near, "0500000000000000 f9ffffff00000000 0000000000000000 0604000000000000");
  relay.pass_divided(Lane::control, 3, message.bytes());
  relay.notice(relay.far, "0900000000000000");
  relay.notice(relay.near, "0f00000000000000 f9ffffff00000000");
  relay.notice(relay.far, "1000000000000000 f9ffffff00000000");
  must(completion_of(relay.sender, 1));
  must(completion_of(relay.receiver, 1));
  require_same(destination.bytes(), message.bytes());

  must(relay.sender.start_send(message, 2));
  relay.data(7, "0604000000000000 0000000000000000 faffffff00000000 00*8 00*32");
  must(relay.receiver.start_receive(destination, 2));
  must(relay.sender.withdraw(2));
  relay.notice(relay.near, "1100000000000000 faffffff00000000");
  must_fail(completion_of(relay.receiver, 2), Errc::withdrawn);
}

TEST(RdmaRecorded, Permits) {
  Relay relay({.device = "sim1", .domain = Domain()});
  Grant grant = must(relay.sender.expose(blank(8), Access::read));
  relay.notice(relay.near, "0b00000000000000 f9ffffff00000000");
  must_fail(grant.revoke(no_wait), Errc::would_block);
  relay.notice(relay.near, "0c00000000000000 f9ffffff00000000");
  relay.notice(relay.far, "0d00000000000000 f9ffffff00000000");
  must(grant.revoke());
}

TEST(TcpRecorded, Handles) {
  const auto expect_handle = [](const core::Target& target, const std::string& recording) {
    expect_recorded(forged_handle(0x1122334455667786, target, 4096, Access::read | Access::write).bytes(),
                    recording);
    const RemoteHandle read = must(RemoteHandle::parse(recorded(recording)));
    EXPECT_EQ(read.size(), 4096);
    EXPECT_EQ(read.access(), Access::read | Access::write);
    EXPECT_EQ(core::Handles::target(read).key.words, target.key.words);
    EXPECT_EQ(core::Handles::target(read).needs_permit, target.needs_permit);
  };
  expect_handle({5}, "8677665544332211 0500000000000000 0010000000000000 03000000 78d6d876");
  expect_handle({5, {{1, 2, 3, 4}}, true},
                "8677665544332211 0500000000000000 0010000000000000 03010000 eb9126f1 "
                "0100000000000000 0200000000000000 0300000000000000 0400000000000000");
}

TEST(ShmRecorded, RingsAndSignals) {
  RawPeer peer;
  const Bytes memory = peer.shared_memory();
  must(peer.victim.send("first"));
  must(peer.victim.write("2"));
  const std::string records = "05000000 01000000 'first' 000000  01000000 01000000 '2' 00*7  00*8";
  expect_recorded(memory.after(0x5000).first(40), records);
  fill(memory.after(0x1000).first(40), recorded(records));
  expect_message(peer.victim, "first");
  expect_bytes(peer.victim, "2");

  // An eighth of the window is read and reported, and then the reader naps.
  fill(memory.after(0x1020).first(8), recorded("d8010000 01000000"));
  must(peer.victim.discard());
  eventually([&] { return !finished(peer.victim.discard(1ms)) && memory.data()[128] != std::byte{0}; });
  expect_recorded(memory.first(8), "f801000001000000");
  expect_recorded(memory.after(128).first(4), "08000000");

  // One that waits on its descriptor sleeps.
  must(peer.victim.descriptor(Direction::receive));
  must_fail(peer.victim.discard(no_wait), Errc::would_block);
  expect_recorded(memory.after(128).first(4), "01000000");
}

/// A TCP link, and the far end of its socket.
struct BareLink final : link::Host {
  BareLink() {
    std::array<int, 2> pair{};
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data());
    socket = Socket(pair[0]);
    constexpr link::tcp::WindowRange window{smallest_window, 2 * smallest_window};
    must(service::start());
    link = link::tcp::make_link(must(os::Descriptor::open("", [&] { return pair[1]; })), {window, window},
                                must(link::tcp::LinkMemory::reserve(window)));
    link->start(*this);
  }
  void notify(link::Party /*party*/) override {}
  void fail(const Error& error) override { EXPECT_NE(error, Errc::protocol) << error.message(); }

  std::string expect(const std::string& recording, Where where = Where::current()) const {
    link->arm(link::Party::control);
    require(readable(socket.get(), patience), "a frame comes", where);
    const std::string bytes = socket.read();
    expect_recorded(bytes, recording, where);
    return bytes;
  }
  void pass(const BareLink& to, const std::string& recording, Where where = Where::current()) const {
    to.socket.write(expect(recording, where));
  }

  Socket socket;
  std::unique_ptr<link::Link> link;
};

TEST(TcpRecorded, Frames) {
  const BareLink near;
  const BareLink far;
  // Neither is direct, so each begins by asking for echoes.
  near.expect("00000000 09 00 0000");
  far.expect("00000000 09 00 0000");
  near.link->outlet(Lane::control).pour("bytes", Mark::piece, false);
  near.pass(far, "05000000 01 01 0300 'bytes'");
  require_same(far.link->inlet(Lane::control).peek({}).bytes(), "bytes");

  EXPECT_FALSE(near.link->delivered(Lane::control));
  near.pass(far, "00000000 04 00 0000");
  far.link->arm(link::Party::sender);
  far.pass(near, "f9ffffff 05 00 0000");
  EXPECT_TRUE(near.link->delivered(Lane::control));

  link::Outlet& outlet = near.link->outlet(Lane::data);
  for (int count = 0; count < 5; ++count) {
    std::memset(outlet.reserve(1024), 7, 1024);
    outlet.commit(1024, Mark::whole, false);
    near.pass(far, "00040000 01 00 0100 07*1024");
  }
  EXPECT_EQ(outlet.reserve(1024), nullptr);
  near.pass(far, "00000000 03 00 0000");
  EXPECT_EQ(far.link->inlet(Lane::data).peek({}).size, 1024);
  far.link->inlet(Lane::data).release();
  far.pass(near, "08040000 02 00 0000");
  EXPECT_NE(outlet.reserve(1024), nullptr);

  near.link->set_keepalive(15s);
  near.pass(far, "983a0000 07 00 0000");
  far.link->arm(link::Party::sender);
  far.pass(near, "983a0000 08 00 0000");
  near.link->probe();
  near.pass(far, "00000000 09 00 0000");
  far.link->arm(link::Party::sender);
  far.pass(near, "00000000 06 00 0000");
}

TEST(RdmaRecorded, Notices) {
  RawPeer peer;
  std::vector<std::uint32_t> notices;
  const NoticeTap tap([&](std::uint32_t notice) { notices.push_back(notice); });
  const auto expect_notice = [&](std::uint32_t word) {
    EXPECT_EQ(std::exchange(notices, {}), std::vector{word});
  };
  peer.put(Lane::data, Mark::whole, payload(1, 1024));
  expect_notice(0x00000081);
  expect_message(peer.victim, payload(1, 1024));
  expect_notice(0x002b0000);
  peer.put(Lane::control, Mark::notice, Words{std::uint64_t(core::Kind::ping)});
  expect_notice(0x80000002);
  expect_recorded(peer.take(Lane::control).second, "0200000000000000");
}

}  // namespace
}  // namespace hawser::test
