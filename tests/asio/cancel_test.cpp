#include <asio/bind_cancellation_slot.hpp>

#include <future>

#include "asio/ends.hpp"
#include "support/buffers.hpp"
#include "support/socket.hpp"

namespace hawser::test {
namespace {

using Type = net::cancellation_type;

class AsioCancel : public Ends {
 protected:
  auto cancellable(Answer& answer) { return net::bind_cancellation_slot(signal.slot(), answer.handler()); }

  /// The operation that `start` begins is under way, ignores all but terminal cancellation, and is then
  /// repeated.
  void interrupt_and_repeat(const std::function<void(Answer&)>& start, Answer& repeated) {
    Answer first;
    start(first);
    doze();
    signal.emit(Type::total | Type::partial);
    doze();
    EXPECT_FALSE(first.code);
    signal.emit(Type::terminal);
    run();
    EXPECT_EQ(first.code, cancelled);
    start(repeated);
  }

  net::cancellation_signal signal;
  Scratch got = Scratch(5 * window);
};

TEST_F(AsioCancel, AnyTypeStopsWhatHasNotBegun) {
  for (const Type type : {Type::terminal, Type::partial, Type::total}) {
    Answer read;
    server.async_read_some(net::buffer(got), cancellable(read));
    signal.emit(type);
    EXPECT_FALSE(read.code);
    Answer received;
    server.async_receive(net::buffer(got), cancellable(received));
    doze();
    signal.emit(type);
    run();
    EXPECT_EQ(read.code, cancelled);
    EXPECT_EQ(received.code, cancelled);
  }
  expect_working(client.connection(), server.connection());
}

TEST_F(AsioCancel, ASignalStopsOnlyItsOwnOperation) {
  const std::size_t fillers = fill_window(client.connection());
  Answer before;
  Answer middle;
  Answer after;
  client.async_send(view(payload(1, 2000)), before.handler());
  client.async_send(view("never"), cancellable(middle));
  doze();
  signal.emit(Type::total);
  client.async_send(view("after"), after.handler());
  signal.emit(Type::terminal);
  together({[&] { run(); },
            [&] {
              expect_numbered(server.connection(), fillers, filler_size);
              expect_message(server.connection(), payload(1, 2000));
              expect_message(server.connection(), "after");
            }});
  EXPECT_EQ(middle.code, cancelled);
  EXPECT_EQ(after.code, success);
}

TEST_F(AsioCancel, AHalfDoneSendResumes) {
  const ConstBytes message = payload(1, got.size());
  Answer sent;
  Answer received;
  interrupt_and_repeat([&](Answer& answer) { client.async_send(view(message), cancellable(answer)); }, sent);
  server.async_receive(net::buffer(got), received.handler());
  run();
  EXPECT_EQ(sent.code, success);
  require_same(ConstBytes(got.data(), received.size), message);
}

TEST_F(AsioCancel, AHalfDoneReceiveResumes) {
  const ConstBytes message = payload(2, got.size());
  must_fail(client.connection().send(message, no_wait), Errc::would_block);
  must(server.connection().next());
  Answer sent;
  Answer received;
  interrupt_and_repeat([&](Answer& answer) { server.async_receive(net::buffer(got), cancellable(answer)); },
                       received);
  client.async_send(view(message), sent.handler());
  run();
  require_same(ConstBytes(got.data(), received.size), message);
}

TEST_F(AsioCancel, ASendThatIsRepeatedWithOtherBytesFails) {
  Scratch message(8 * window);
  Answer first;
  Answer second;
  Answer received;
  client.async_send(net::buffer(message), first.handler());
  doze();
  client.cancel();
  run();
  message[777] = std::byte{1};
  Scratch room(message.size());
  client.async_send(net::buffer(message), second.handler());
  server.async_receive(net::buffer(room), received.handler());
  run();
  EXPECT_EQ(first.code, cancelled);
  EXPECT_EQ(second.code, ErrorCode(net::error::connection_aborted));
  EXPECT_EQ(received.code, ErrorCode(net::error::connection_reset));
}

TEST_F(AsioCancel, AReceivePassesOverAWithdrawnMessage) {
  Scratch room(8 * window);
  Answer received;
  must_fail(client.connection().send(payload(1, room.size()), no_wait), Errc::would_block);
  server.async_receive(net::buffer(room), received.handler());
  doze();
  must(client.connection().withdraw());
  must(client.connection().send("next"));
  run();
  EXPECT_EQ(received.code, success);
  require_same(Bytes(room).first(received.size), "next");
}

TEST_F(AsioCancel, ClosingAndDestroyingNeverWaitAndStillDeliver) {
  const ConstBytes message = payload(1, 2 * window);
  for (const bool closes : {true, false}) {
    Pair pair;
    // It cannot be delivered until the peer asks for it.
    must(pair.client.start_send(buffer_of(message), 1));
    const Stopwatch watch;
    {
      Stream stream(io, std::move(pair.client));
      if (closes) stream.close();
    }
    watch.require_under(2s);
    expect_message(pair.server, message);
    expect_end(pair.server);
  }
}

TEST_F(AsioCancel, StopsAcceptingAndConnecting) {
  std::optional<Acceptor> acceptor(std::in_place, io, host_port(0), on_target());
  std::vector<ErrorCode> codes;
  const auto note = [&](ErrorCode code, const Stream&) { codes.push_back(code); };
  acceptor->async_accept(net::bind_cancellation_slot(signal.slot(), note));
  acceptor->async_accept(note);
  doze();
  signal.emit(Type::total);
  doze();
  EXPECT_EQ(codes.size(), 1U);
  acceptor.reset();
  run();
  EXPECT_EQ(codes, std::vector(2, cancelled));

  const Socket silent = Socket::listening(must(Address::from_ip(target().host)));
  Stream stream(io);
  Answer signalled;
  Answer destroyed;
  stream.async_connect(silent.address().to_string(), cancellable(signalled));
  doze();
  signal.emit(Type::terminal);
  run();
  stream.async_connect(silent.address().to_string(), destroyed.handler());
  doze();
  stream = Stream(io);
  run();
  EXPECT_EQ(signalled.code, cancelled);
  EXPECT_EQ(destroyed.code, cancelled);
}

TEST_F(AsioCancel, OperationsMoveWithTheStreamAndEndWithIt) {
  Answer first;
  Answer second;
  server.async_receive(net::buffer(got), first.handler());
  server.async_receive(net::buffer(got), cancellable(second));
  {
    const Stream moved = std::move(server);
    must(client.connection().send("abc"));
    while (!first.code) io.run_one();
  }
  signal.emit(Type::terminal);
  run();
  EXPECT_EQ(first.size, 3U);
  EXPECT_EQ(second.code, cancelled);
}

TEST_F(AsioCancel, AContextThatEndsFreesHandlersThatOwnTheirStream) {
  for (const auto time : {0ms, 30ms}) {
    Pair pair;
    {
      net::io_context brief;
      const auto stream = std::make_shared<Stream>(brief, std::move(pair.server));
      stream->async_receive(net::buffer(got), [stream](ErrorCode, std::size_t) { ADD_FAILURE(); });
      brief.run_for(time);
    }
    expect_end(pair.client);
  }
}

TEST_F(AsioCancel, RacesWithAnotherThreadsPollingLoseNothing) {
  auto work = net::make_work_guard(io);
  const auto race = [&] {
    Random random(target().seed);
    for (std::size_t round = 0; round < scaled(500); ++round) {
      std::promise<ErrorCode> outcome;
      auto future = outcome.get_future();
      server.async_receive(
          net::buffer(got),
          [told = std::move(outcome)](ErrorCode code, std::size_t) mutable { told.set_value(code); });
      must(client.connection().send(payload(round, 8)));
      for (std::size_t pause = random.size(2000); pause > 0; --pause) relax();
      server.cancel();
      if (future.get() == cancelled) must(server.connection().receive(got));
      require_same(ConstBytes(got.data(), 8), payload(round, 8));
    }
    work.reset();
  };
  together({[&] { io.run(); }, race}, [&] { io.stop(); });
}

}  // namespace
}  // namespace hawser::test
