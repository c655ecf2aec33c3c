#include <asio/read.hpp>
#include <asio/strand.hpp>
#include <asio/use_future.hpp>
#include <asio/write.hpp>

#include "asio/ends.hpp"
#include "support/buffers.hpp"
#include "support/program.hpp"

namespace hawser::test {
namespace {

using AsioStream = Ends;

TEST_F(AsioStream, ConnectsAndAcceptsWithFutures) {
  Acceptor acceptor(io, host_port(0), on_target());
  const net::any_io_executor strand = net::make_strand(io);
  auto accepted = acceptor.async_accept(strand, net::use_future);
  doze();
  Stream dialled(io);
  auto connected = dialled.async_connect(acceptor.local_address().to_string(), on_target(), net::use_future);
  run();
  connected.get();
  const Stream taken = accepted.get();
  EXPECT_EQ(dialled.path().transport, target().transport);
  EXPECT_EQ(taken.path().transport, target().transport);
  EXPECT_EQ(taken.peer_address(), dialled.local_address());
  EXPECT_TRUE(taken.get_executor() == strand);
  ErrorCode code;
  dialled.connect(acceptor.local_address().to_string(), {}, code);
  EXPECT_EQ(code, net::error::already_connected);
}

TEST_F(AsioStream, FailuresKeepTheirSentence) {
  Acceptor acceptor(io, host_port(0), on_target());
  const std::string address = acceptor.local_address().to_string();
  EXPECT_THROW(Acceptor(io, address), async::SystemError);
  acceptor.close();
  Stream stream(io);
  Answer refused;
  Answer unconnected;
  stream.async_write_some(view("a"), unconnected.handler());
  stream.async_connect(address, refused.handler());
  run();
  EXPECT_EQ(unconnected.code, ErrorCode(net::error::bad_descriptor));
  EXPECT_EQ(refused.code, ErrorCode(net::error::connection_refused));
  require_mention(stream.last_error(), address);
  try {
    stream.connect(address);
    ADD_FAILURE();
  } catch (const async::SystemError& failure) {
    require_mention(failure.what(), stream.last_error());
  }
}

TEST_F(AsioStream, CarriesBytesAndThenTheEnd) {
  const ConstBytes sent = payload(1, 20 * window + 3);
  Scratch got(sent.size() + 1);
  Answer read;
  const std::array<net::mutable_buffer, 2> halves{net::buffer(got, 1000), net::buffer(got) + 1000};
  net::async_read(server, halves, read.handler());
  net::async_write(client, view(sent), [&](ErrorCode code, std::size_t) {
    EXPECT_EQ(code, success);
    client.half_close();
  });
  run();
  EXPECT_EQ(read.code, ErrorCode(net::error::eof));
  require_same(ConstBytes(got.data(), read.size), sent);

  net::write(server, view("back"));
  server.close();
  EXPECT_FALSE(server.is_open());
  EXPECT_EQ(client.read_some(net::mutable_buffer()), 0U);
  ErrorCode code;
  EXPECT_EQ(net::read(client, net::buffer(got), code), 4U);
  EXPECT_EQ(code, net::error::eof);
}

TEST_F(AsioStream, QueuesWholeMessagesInOrder) {
  const ConstBytes large = payload(2, 100 * 3000);
  std::vector<net::const_buffer> parts(100);
  for (std::size_t index = 0; index < parts.size(); ++index)
    parts[index] = view(large.after(index * 3000).first(3000));
  const Buffer bulk = buffer_of(payload(3, 5 * window));
  const Buffer landing = blank(bulk.size());
  Scratch got(large.size());
  std::array<Answer, 3> sent;
  Answer too_small;
  Answer first;
  Answer second;
  client.async_send(parts, sent[0].handler());
  client.async_send(bulk, sent[1].handler());
  client.async_send(view("last"), sent[2].handler());
  server.async_receive(net::buffer(got, 5), too_small.handler());
  server.async_receive(net::buffer(got), first.handler());
  server.async_receive(landing, second.handler());
  auto third = server.async_receive_vector(net::use_future);
  run();
  for (const Answer& each : sent) EXPECT_EQ(each.code, success);
  EXPECT_EQ(too_small.code->value(), EOVERFLOW);
  require_same(ConstBytes(got.data(), first.size), large);
  require_same(landing.bytes().first(second.size), bulk.bytes());
  require_same(third.get(), "last");
}

TEST_F(AsioStream, AnAbortIsAResetAndNoEnd) {
  char byte = 0;
  Answer read;
  server.async_read_some(net::buffer(&byte, 1), read.handler());
  doze();
  client.abort();
  run();
  EXPECT_EQ(read.code, ErrorCode(net::error::connection_reset));
}

TEST_F(AsioStream, ClosingLosesNoByte) {
  const ConstBytes sent = payload(4, window / 2);
  net::write(client, view(sent));
  Answer closed;
  client.async_close(closed.handler());
  EXPECT_FALSE(closed.code);
  run();
  EXPECT_EQ(closed.code, success);
  EXPECT_FALSE(client.is_open());
  expect_bytes(server.connection(), sent);
  expect_end(server.connection());

  Pair pair;
  Stream(io, std::move(pair.client)).write_some(view("bye"));
  expect_bytes(pair.server, "bye");
  expect_end(pair.server);
}

template <class T>
struct Counting {
  using value_type = T;
  explicit Counting(int& counter) : live(&counter) {}
  template <class U>
  Counting(const Counting<U>& other) : live(other.live) {}
  T* allocate(std::size_t count) { return ++*live, std::allocator<T>().allocate(count); }
  void deallocate(T* memory, std::size_t count) { --*live, std::allocator<T>().deallocate(memory, count); }
  bool operator==(const Counting&) const = default;

  int* live;
};

struct Allocating {
  using allocator_type = Counting<char>;
  allocator_type get_allocator() const { return allocator_type(live); }
  void operator()(ErrorCode, std::size_t) const { live_in_handler = live; }

  int& live;
  int& live_in_handler;
};

TEST_F(AsioStream, UsesTheHandlersExecutorAndAllocator) {
  char byte = 0;
  for (const bool waits : {true, false}) {
    net::io_context other;
    int live = 0;
    int live_in_handler = -1;
    if (!waits) client.write_some(view("a")), must(server.connection().next());
    server.async_read_some(net::buffer(&byte, 1),
                           net::bind_executor(other, Allocating{live, live_in_handler}));
    if (waits) {
      EXPECT_EQ(live, 1);
      other.poll();
      EXPECT_FALSE(other.stopped()) << "a pending operation is work for its handler's executor";
      client.write_some(view("a"));
    }
    run();
    EXPECT_EQ(live_in_handler, -1);
    other.run();
    EXPECT_EQ(live_in_handler, 0);
  }
}

TEST_F(AsioStream, PollingLetsOtherHandlersRun) {
  Pair pair(Options{.spin = 10s});
  Stream stream(io, std::move(pair.server));
  EXPECT_EQ(stream.connection().spin(), 10s);
  char byte = 0;
  Answer read;
  stream.async_read_some(net::buffer(&byte, 1), read.handler());
  const Stopwatch watch;
  for (int turn = 0; turn < 100; ++turn) io.run_one();
  net::post(io, [&] { must(pair.client.write("a")); });
  run();
  watch.require_under(5s);
  EXPECT_EQ(read.size, 1U);
}

TEST_F(AsioStream, AnIdleStreamSleeps) {
  char byte = 0;
  Answer read;
  server.async_read_some(net::buffer(&byte, 1), read.handler());
  eventually([&] { return io.run_for(20ms) == 0; });
  client.write_some(view("a"));
  run();
  EXPECT_EQ(read.size, 1U);
}

/// Sends back each number that it gets, plus one, up to a limit.
struct Counter {
  void listen() {
    net::async_read(stream, net::buffer(&heard, sizeof heard), [this](ErrorCode code, std::size_t) {
      EXPECT_EQ(code, success);
      EXPECT_EQ(heard, said + 1);
      if (!code && heard < limit) say(heard + 1);
    });
  }
  void say(std::size_t number) {
    said = number;
    stream.async_send(net::buffer(&said, sizeof said), [this](ErrorCode code) {
      if (!code && said < limit) listen();
    });
  }

  Stream stream;
  std::size_t limit = scaled(1000);
  std::size_t said = 0;
  std::size_t heard = 0;
};

TEST_F(AsioStream, LosesNoWakeUpAmongThreads) {
  std::vector<Counter> counters;
  // With no polling, every wait goes through the reactor.
  for (const auto spin : {0us, 0us, 2us, 50us}) {
    Pair pair(Options{.spin = spin});
    counters.push_back({Stream(io, std::move(pair.client))});
    counters.push_back({Stream(net::make_strand(io), std::move(pair.server))});
  }
  for (std::size_t index = 0; index < counters.size(); index += 2)
    counters[index].say(1), counters[index + 1].listen();
  const auto work = [&] { io.run(); };
  together({work, work, work});
  for (const Counter& each : counters) EXPECT_EQ(std::max(each.said, each.heard), each.limit);
}

}  // namespace
}  // namespace hawser::test

int main(int count, char** arguments) { return hawser::test::run_with_peers(count, arguments); }
