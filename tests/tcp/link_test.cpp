// The link by itself, against another link or a peer that writes frames by hand.

#include <gtest/gtest.h>

#include <atomic>

#include "link/tcp/tcp_link.hpp"
#include "service/task.hpp"
#include "support/usage.hpp"
#include "tcp/sockets.hpp"

namespace hawser::tcp_test {
namespace {

using link::Lane;
using link::Mark;
using link::Party;
using link::tcp::Frame;
using link::tcp::Kind;
using link::tcp::WindowRange;

constexpr WindowRange small{4096, 4096};
constexpr WindowRange growing{256 << 10, 8 << 20};

class End final : public link::Host {
 public:
  End(os::Descriptor socket, WindowRange window, bool direct = true) {
    service::start().value();
    link =
        link::tcp::make_link(std::move(socket), {.window = window, .peer_window = window, .direct = direct},
                             link::tcp::LinkMemory::reserve(window).value());
    link->start(*this);
  }
  ~End() { link.reset(); }

  void notify(Party party) override { ++notified[static_cast<std::size_t>(party)]; }
  void fail(const Error& error) override {
    if (outcome) outcome = error;
  }

  std::size_t pour_all_that_fits(Lane lane, ConstBytes bytes) const {
    std::size_t total = 0;
    while (total < bytes.size()) {
      const std::size_t count = link->outlet(lane).pour(bytes.after(total), Mark::piece, false);
      if (count == 0) break;
      total += count;
    }
    return total;
  }

  void take_what_is_there(Lane lane, std::vector<std::byte>& into, Bytes destination = {}) const {
    while (const link::Record record = link->inlet(lane).peek(destination)) {
      into.insert(into.end(), record.data, record.data + record.size);
      link->inlet(lane).release();
    }
  }

  std::array<std::atomic<unsigned>, 3> notified{};
  Result<void> outcome;
  std::unique_ptr<link::Link> link;
};

class TcpLink : public testing::Test {
 protected:
  void write_by_hand(ConstBytes bytes) const {
    ASSERT_EQ(send(far.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), bytes.size());
  }

  PlainListener listener;
  os::Descriptor near = connect_to(listener.address());
  os::Descriptor far = listener.accept();
};

constexpr Frame record(std::uint32_t size, Mark mark, Lane lane = Lane::data) {
  return {size, Kind::record, lane, static_cast<std::uint16_t>(mark)};
}

struct BadFrame {
  const char* complaint;
  Frame frame;
};

class BadFrames : public TcpLink, public testing::WithParamInterface<BadFrame> {};

TEST_P(BadFrames, FailTheLinkAfterWhatCameBefore) {
  End end(std::move(near), small);
  const std::array frames{record(0, Mark::whole), GetParam().frame, record(0, Mark::whole)};
  write_by_hand(bytes_of(frames));
  ASSERT_TRUE(eventually([&] { return end.link->arm(Party::sender), !end.outcome; }));
  EXPECT_EQ(end.outcome.error(), Errc::protocol);
  EXPECT_NE(end.outcome.error().message().find(GetParam().complaint), std::string::npos);
  ASSERT_TRUE(end.link->inlet(Lane::data).peek({}));
  end.link->inlet(Lane::data).release();
  EXPECT_FALSE(end.link->inlet(Lane::data).peek({}));
}

TEST_P(BadFrames, FailTheLinkOfAReceiverThatIsWaiting) {
  End end(std::move(near), small);
  const std::array frames{GetParam().frame, record(0, Mark::whole)};
  write_by_hand(bytes_of(frames));
  std::vector<std::byte> room(4096);
  ASSERT_TRUE(eventually([&] {
    EXPECT_EQ(end.link->inlet(Lane::data).take_whole(room), link::Inlet::no_record);
    return !end.outcome;
  }));
  EXPECT_NE(end.outcome.error().message().find(GetParam().complaint), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(TcpLink, BadFrames,
                         testing::Values(BadFrame{"unknown kind", {0, Kind{0}}},
                                         BadFrame{"unknown kind", {0, Kind{10}}},
                                         BadFrame{"unknown lane", {0, Kind::credit, Lane{2}}},
                                         BadFrame{"without a mark", record(1, Mark::none)},
                                         BadFrame{"too long", record(1025, Mark::whole)},
                                         BadFrame{"too long", record(1025, Mark::notice, Lane::control)},
                                         BadFrame{"window holds", record(8192, Mark::piece)},
                                         BadFrame{"window holds", record(UINT32_MAX, Mark::stream)},
                                         BadFrame{"more credit", {UINT32_MAX, Kind::credit}},
                                         BadFrame{"never sent", {1, Kind::receipt}}));

TEST_F(TcpLink, FramesMayArriveCutAnywhere) {
  End end(std::move(near), {8 << 20, 8 << 20});
  std::minstd_rand random(7);
  std::vector<std::byte> wire;
  link::tcp::PerLane<std::vector<std::byte>> sent, received;
  for (unsigned index = 0; index < 300; ++index) {
    // Nobody here obeys credit, so the control lane's total stays within its first window.
    const Lane lane = index % 5 == 0 ? Lane::control : Lane::data;
    const Mark mark = random() % 2 == 0 ? Mark::whole : Mark::piece;
    const std::size_t most = lane == Lane::control || index % 3 != 0 ? 40
                             : mark == Mark::whole                   ? 32768
                                                                     : 150000;
    const auto payload = noise(random() % most, index + 1);
    const Frame frame = record(static_cast<std::uint32_t>(payload.size()), mark, lane);
    wire.insert(wire.end(), bytes_of(frame).span().begin(), bytes_of(frame).span().end());
    wire.insert(wire.end(), payload.begin(), payload.end());
    sent[lane].insert(sent[lane].end(), payload.begin(), payload.end());
  }

  std::vector<std::byte> destination(20000);
  for (ConstBytes rest = wire; !rest.empty();) {
    const std::size_t count =
        std::min<std::size_t>(rest.size(), 1 + random() % (random() % 4 == 0 ? 9000 : 9));
    write_by_hand(rest.first(count));
    rest = rest.after(count);
    // Rarely enough in the second half that the queue spans several chunks.
    if (random() % (rest.size() > wire.size() / 2 ? 3 : 300) != 0) {
      end.link->arm(Party::sender);
    } else {
      end.take_what_is_there(Lane::data, received.data, random() % 2 == 0 ? Bytes(destination) : Bytes());
    }
  }
  EXPECT_TRUE(eventually([&] {
    for (const Lane lane : link::tcp::lanes) end.take_what_is_there(lane, received[lane]);
    return received.data == sent.data && received.control == sent.control;
  }));
  EXPECT_TRUE(end.outcome);
}

TEST_F(TcpLink, WholeMessagesKeepTheirOrderAndTouchOnlyTheirOwnBytes) {
  End end(std::move(near), {8 << 20, 8 << 20});
  link::Inlet& inlet = end.link->inlet(Lane::data);
  std::minstd_rand random(11);
  std::vector<std::byte> wire;
  std::vector<std::vector<std::byte>> sent, received;
  for (unsigned index = 0; index < 400; ++index) {
    const auto& payload = sent.emplace_back(noise(random() % (index % 4 == 0 ? 20000 : 20), index + 1));
    const Frame frame = record(static_cast<std::uint32_t>(payload.size()), Mark::whole);
    wire.insert(wire.end(), bytes_of(frame).span().begin(), bytes_of(frame).span().end());
    wire.insert(wire.end(), payload.begin(), payload.end());
  }

  const auto take = [&] {
    std::vector<std::byte> room(random() % 2 == 0 ? 20000 : 10);
    const std::ptrdiff_t size = inlet.take_whole(room);
    EXPECT_TRUE(std::all_of(room.begin() + std::max<std::ptrdiff_t>(size, 0), room.end(),
                            [](std::byte byte) { return byte == std::byte{}; }));
    if (size >= 0) received.emplace_back(room.begin(), room.begin() + size);
    return size != link::Inlet::no_record;
  };
  for (ConstBytes rest = wire; !rest.empty();) {
    const std::size_t count =
        std::min<std::size_t>(rest.size(), 1 + random() % (random() % 4 == 0 ? 30000 : 30));
    write_by_hand(rest.first(count));
    rest = rest.after(count);
    while (take()) continue;
  }
  EXPECT_TRUE(eventually([&] { return take(), received == sent; }));
}

TEST_F(TcpLink, ALookInHandLeavesTheSocketReadable) {
  End end(std::move(near), small);
  link::Inlet& inlet = end.link->inlet(Lane::data);
  const std::array frames{record(0, Mark::whole), record(0, Mark::end)};
  write_by_hand(bytes_of(frames));
  pollfd watched{end.link->descriptor(), POLLIN, 0};
  ASSERT_EQ(poll(&watched, 1, 10000), 1);
  EXPECT_FALSE(inlet.peek_in_hand());
  EXPECT_EQ(poll(&watched, 1, 0), 1);
  ASSERT_EQ(inlet.take_whole({}), 0);
  EXPECT_EQ(inlet.peek_in_hand().mark, Mark::end);
}

TEST_F(TcpLink, AWholeMessageIsFoundAmongOtherFrames) {
  End end(std::move(near), growing);
  link::Inlet& inlet = end.link->inlet(Lane::data);
  const Frame empty = record(0, Mark::whole);
  const std::array frames{Frame{}, Frame{0, Kind::credit}, empty, record(0, Mark::notice, Lane::control),
                          empty,   Frame{0, Kind::sync}};
  write_by_hand(bytes_of(frames));
  ASSERT_TRUE(eventually([&] { return inlet.take_whole({}) == 0; }));
  EXPECT_TRUE(inlet.more_in_hand());
  EXPECT_EQ(end.notified[static_cast<std::size_t>(Party::sender)], 1);
  EXPECT_EQ(end.notified[static_cast<std::size_t>(Party::control)], 1);
  EXPECT_EQ(inlet.take_whole({}), 0);
  EXPECT_EQ(inlet.take_whole({}), link::Inlet::no_record);

  Frame receipt;
  ASSERT_TRUE(
      eventually([&] { return recv(far.get(), &receipt, sizeof receipt, MSG_DONTWAIT) == sizeof receipt; }));
  EXPECT_EQ(receipt.kind, Kind::receipt);
  EXPECT_EQ(receipt.value, static_cast<std::uint32_t>(os::first_count + 3));
}

TEST_F(TcpLink, ControlPassesALargeRecordWhoseReaderHasLeft) {
  End sender(std::move(near), growing), receiver(std::move(far), growing);
  const auto bytes = noise(100 << 10);
  ASSERT_EQ(sender.pour_all_that_fits(Lane::data, bytes), bytes.size());
  ASSERT_TRUE(sender.link->outlet(Lane::control).send_whole({}, false));

  // The first record comes from the queue, and the second straight from the socket.
  link::Inlet& inlet = receiver.link->inlet(Lane::data);
  std::vector<std::byte> received, destination(4 << 10);
  for (link::Record part; part.data != destination.data(); inlet.release()) {
    ASSERT_TRUE(eventually([&] { return static_cast<bool>(part = inlet.peek(destination)); }));
    received.insert(received.end(), part.data, part.data + part.size);
  }
  EXPECT_TRUE(eventually([&] { return receiver.link->inlet(Lane::control).peek({}).mark == Mark::whole; }));
  receiver.take_what_is_there(Lane::data, received);
  EXPECT_EQ(received, bytes);
}

TEST_F(TcpLink, ControlPassesAFullDataLane) {
  End sender(std::move(near), growing), receiver(std::move(far), growing);
  const auto bytes = noise(3 << 20);
  const std::size_t unread = sender.pour_all_that_fits(Lane::data, bytes);
  EXPECT_GE(unread, growing.initial);
  EXPECT_LT(unread, 2 * growing.initial);

  std::vector<std::byte> received, destination(1 << 20);
  std::size_t sent = 0;
  EXPECT_TRUE(eventually([&] {
    sent += sender.pour_all_that_fits(Lane::control, ConstBytes(bytes).after(sent));
    receiver.take_what_is_there(Lane::control, received, destination);
    return received == bytes;
  }));
  EXPECT_GT(receiver.notified[static_cast<std::size_t>(Party::receiver)], 0);
}

// Taking turns is what a long path looks like: each side waits while the other works.
std::size_t most_in_one_turn(End& sender, End& receiver) {
  const std::vector<std::byte> bytes(16 << 20);
  std::size_t most = 0;
  for (int turn = 0; turn < 12; ++turn) {
    std::size_t sent = 0;
    do {
      sent += sender.pour_all_that_fits(Lane::data, ConstBytes(bytes).after(sent));
      EXPECT_TRUE(
          eventually([&] { return receiver.link->arm(Party::sender), sender.link->delivered(Lane::data); }));
    } while (sender.link->outlet(Lane::data).reserve(1) != nullptr);
    std::vector<std::byte> received;
    receiver.take_what_is_there(Lane::data, received);
    EXPECT_EQ(received.size(), sent);
    most = std::max(most, sent);
  }
  return most;
}

TEST_F(TcpLink, TheWindowGrowsToItsLimitWhileBothEndsWait) {
  End sender(std::move(near), growing, false), receiver(std::move(far), growing, false);
  const std::size_t most = most_in_one_turn(sender, receiver);
  EXPECT_GE(most, growing.largest);
  EXPECT_LE(most, link::tcp::credit_for(growing.largest));
}

TEST_F(TcpLink, ADrainedQueueGivesItsPagesBackWithNoFurtherCall) {
  constexpr WindowRange wide{32 << 20, 32 << 20};
  End sender(std::move(near), wide, false), receiver(std::move(far), wide, false);
  const std::vector<std::byte> bytes(wide.initial);
  std::size_t sent = 0;
  ASSERT_TRUE(eventually([&] {
    sent += sender.pour_all_that_fits(Lane::data, ConstBytes(bytes).after(sent));
    receiver.link->arm(Party::sender);
    return sent == bytes.size() && sender.link->delivered(Lane::data);
  }));
  const std::size_t when_full = test::resident_bytes();
  for (link::Inlet& inlet = receiver.link->inlet(Lane::data); inlet.peek({});) inlet.release();
  EXPECT_TRUE(eventually([&] {
    // Seldom, since each look allocates, and AddressSanitizer holds on to what is freed.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    return test::resident_bytes() + (24 << 20) < when_full;
  }));
}

TEST_F(TcpLink, AFixedWindowNeverGrows) {
  End sender(std::move(near), small, false), receiver(std::move(far), small, false);
  EXPECT_LE(most_in_one_turn(sender, receiver), link::tcp::credit_for(small.largest));
}

TEST_F(TcpLink, OnlyAReceiptProvesDeliveryThroughAProxy) {
  End sender(std::move(near), small, false), receiver(std::move(far), small, false);
  ASSERT_EQ(sender.pour_all_that_fits(Lane::data, "hello"), 5);
  EXPECT_FALSE(sender.link->delivered(Lane::data));
  std::this_thread::sleep_for(300ms);  // Longer than a kernel delays its acknowledgement.
  EXPECT_FALSE(sender.link->delivered(Lane::data));
  EXPECT_TRUE(
      eventually([&] { return receiver.link->arm(Party::sender), sender.link->delivered(Lane::data); }));
}

TEST_F(TcpLink, DeliveryOfOneLaneDoesNotWaitForTheOther) {
  End sender(std::move(near), small, false), receiver(std::move(far), small, false);
  ASSERT_EQ(sender.pour_all_that_fits(Lane::data, "hello"), 5);
  EXPECT_FALSE(sender.link->delivered(Lane::data));
  ASSERT_TRUE(eventually([&] { return static_cast<bool>(receiver.link->inlet(Lane::data).peek({})); }));
  receiver.link->arm(Party::sender);
  ASSERT_EQ(sender.pour_all_that_fits(Lane::control, "later"), 5);
  EXPECT_TRUE(eventually([&] { return sender.link->delivered(Lane::data); }));
  EXPECT_FALSE(sender.link->delivered(Lane::control));
}

TEST_F(TcpLink, DeliveredBytesOutliveTheSenderThoughCreditMeetsAReset) {
  constexpr WindowRange window{32 << 10, 32 << 10};
  End receiver(std::move(far), window);
  const auto bytes = noise(window.initial);
  {
    End sender(std::move(near), window);
    for (std::size_t sent = 0; sent < bytes.size(); sent += 1024) {
      ASSERT_EQ(sender.pour_all_that_fits(Lane::data, ConstBytes(bytes).after(sent).first(1024)), 1024);
    }
    ASSERT_TRUE(eventually([&] { return sender.link->delivered(Lane::data); }));
  }
  receiver.link->probe();
  receiver.link->probe();
  std::vector<std::byte> received;
  ASSERT_TRUE(
      eventually([&] { return receiver.take_what_is_there(Lane::data, received), !receiver.outcome; }));
  receiver.take_what_is_there(Lane::data, received);
  EXPECT_EQ(received, bytes);
  EXPECT_EQ(receiver.outcome.error(), Errc::connection_reset);
}

TEST_F(TcpLink, TheServiceThreadSendsWhatTheSocketDidNotTake) {
  const int tiny = 4096;
  ASSERT_EQ(setsockopt(near.get(), SOL_SOCKET, SO_SNDBUF, &tiny, sizeof tiny), 0);
  End sender(std::move(near), growing), receiver(std::move(far), growing);
  const auto bytes = noise(growing.initial);
  ASSERT_EQ(sender.pour_all_that_fits(Lane::data, bytes), bytes.size());
  std::vector<std::byte> received;
  EXPECT_TRUE(
      eventually([&] { return receiver.take_what_is_there(Lane::data, received), received == bytes; }));
}

TEST_F(TcpLink, TheTailOfABurstGoesOutWithNoFurtherCall) {
  End sender(std::move(near), growing), receiver(std::move(far), growing);
  const auto bytes = noise(5000);
  for (const std::byte& byte : bytes) ASSERT_EQ(sender.pour_all_that_fits(Lane::data, {&byte, 1}), 1);
  std::vector<std::byte> received;
  EXPECT_TRUE(
      eventually([&] { return receiver.take_what_is_there(Lane::data, received), received == bytes; }));
}

}  // namespace
}  // namespace hawser::tcp_test
