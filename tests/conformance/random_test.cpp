#include "support/suite.hpp"

namespace hawser::test {
namespace {

// Each end picks its calls at random, and knows of the other only the list of what it sends.

struct Item {
  ConstBytes bytes;
  bool is_message = false;
};

std::vector<Item> plan(Random& random, std::size_t window) {
  std::vector<Item> items(scaled(600));
  for (Item& item : items) item = {payload(random.next(), random.size(3 * window)), random.below(4) != 0};
  return items;
}

/// One end of one direction.
class Player {
 public:
  Player(Connection& connection, Direction direction, std::uint64_t seed)
      : connection_(connection), direction_(direction), random_(seed) {}

  void send_all(const std::vector<Item>& items) {
    for (const Item& item : items) {
      item.is_message ? send(item.bytes) : write(item.bytes);
      if (random_.below(100) == 0) persist([&](Deadline deadline) { return connection_.flush(deadline); });
    }
    must(connection_.half_close());
  }

  void receive_all(const std::vector<Item>& items) {
    for (const Item& item : items) item.is_message ? receive(item.bytes) : read(item.bytes);
    expect_end(connection_);
  }

 private:
  /// Repeats the call, waiting in a different way each time, until it is through.
  template <class Call>
  auto persist(const Call& call, Where where = Where::current()) -> decltype(call(forever).value()) {
    for (;;) {
      const std::size_t way = random_.below(4);
      auto result = call(way == 0 ? forever : way == 1 ? Deadline(random_.size(200) * 1us) : no_wait);
      if (finished(result, where)) return std::move(result).value();
      if (way == 2) require(readable(must(connection_.descriptor(direction_)), patience), "it wakes", where);
    }
  }

  template <class Span>
  std::array<Span, 3> split(Span whole) {
    const std::size_t first = random_.size(whole.size());
    const std::size_t second = random_.size(whole.size() - first);
    return {whole.first(first), whole.after(first).first(second), whole.after(first + second)};
  }

  More hold() { return random_.below(3) == 0 ? more : More::no; }

  void send(ConstBytes message) {
    const std::size_t way = random_.below(3);
    const auto parts = split(message);
    if (way == 0)
      return persist([&](Deadline deadline) { return connection_.send(parts, deadline, hold()); });
    if (way == 1 || message.size() > connection_.max_in_place()) {
      return persist([&](Deadline deadline) { return connection_.send(message, deadline, hold()); });
    }
    const std::size_t size = message.size() + random_.size(connection_.max_in_place() - message.size());
    const Bytes loan = persist([&](Deadline deadline) { return connection_.reserve(size, deadline); });
    std::memset(loan.data(), 1, size);
    std::memcpy(loan.data(), message.data(), message.size());
    must(connection_.commit(message.size(), hold()));
  }

  void write(ConstBytes bytes) {
    while (!bytes.empty() && random_.below(2) == 0) {
      bytes = bytes.after(
          persist([&](Deadline deadline) { return connection_.write_some(split(bytes), deadline); }));
    }
    const auto parts = split(bytes);
    persist([&](Deadline deadline) { return connection_.write(parts, deadline, hold()); });
  }

  void receive(ConstBytes rest) {
    for (;;) {
      if (random_.below(4) == 0) {
        require_equal(persist([&](Deadline deadline) { return connection_.next(deadline); }).size,
                      rest.size());
      }
      if (rest.empty() || random_.below(3) == 0) return receive_rest(rest);
      rest = rest.after(take_piece(rest, true));
      if (rest.empty()) return;
    }
  }

  void receive_rest(ConstBytes rest) {
    const std::size_t way = random_.below(8);
    if (way == 0) return persist([&](Deadline deadline) { return connection_.discard(deadline); });
    if (way == 1) {
      return require_same(persist([&](Deadline deadline) { return connection_.receive_vector(deadline); }),
                          rest);
    }
    Scratch scratch(rest.size() + random_.size(100));
    if (way == 2 && !rest.empty()) {
      must_fail(connection_.receive(Bytes(scratch).first(rest.size() - 1)), Errc::buffer_too_small);
    }
    const auto parts = split(Bytes(scratch));
    const std::size_t size = persist([&](Deadline deadline) {
      return way < 5 ? connection_.receive(parts, deadline) : connection_.receive(scratch, deadline);
    });
    require_same(Bytes(scratch).first(size), rest);
  }

  void read(ConstBytes rest) {
    while (!rest.empty()) rest = rest.after(take_piece(rest, false));
  }

  /// Takes and checks some first part of `rest`, and returns its length.
  std::size_t take_piece(ConstBytes rest, bool is_message) {
    Scratch scratch(1 + random_.size(rest.size() - 1));
    const std::size_t way = random_.below(3);
    if (way == 0) {
      const auto parts = split(Bytes(scratch));
      const std::size_t count = persist([&](Deadline deadline) { return connection_.read(parts, deadline); });
      require(count > 0, "the stream has not ended");
      require_same(Bytes(scratch).first(count), rest.first(count));
      return count;
    }
    const Piece piece = persist([&](Deadline deadline) {
      return way == 1 ? connection_.peek(deadline) : connection_.receive_some(scratch, deadline);
    });
    if (is_message) require_equal(piece.bytes.size() + piece.remaining, rest.size());
    const std::size_t count = std::min(piece.bytes.size(), scratch.size());
    require_same(piece.bytes.first(count), rest.first(count));
    if (way == 1) must(connection_.consume(count));
    return count;
  }

  Connection& connection_;
  Direction direction_;
  Random random_;
};

Options random_options(Random& random) {
  return {.window = smallest_window + random.size(100000),
          .queue_depth = 8 + random.size(200),
          .spin = random.size(50) * 1us};
}

/// Plays one end of the game that `seed` describes.
void play(Connection& connection, std::uint64_t seed, Role role) {
  Random random(seed);
  const std::array plans{plan(random, smallest_window), plan(random, 40000)};
  const std::size_t own = role == Role::client ? 0 : 1;
  together({[&] { Player(connection, Direction::send, ~seed + own).send_all(plans[own]); },
            [&] { Player(connection, Direction::receive, ~seed - own - 1).receive_all(plans[1 - own]); }},
           [&] { connection.abort(); });
  must(connection.close());
}

TEST(RandomCalls, DeliverEverythingOnceAndInOrder) {
  for (std::uint64_t seed = target().seed; seed < target().seed + 6; ++seed) {
    Random random(seed);
    const Options of_client = random_options(random);
    Pair pair(of_client, random_options(random));
    ASSERT_NO_THROW(together(
        {[&] { play(pair.client, seed, Role::client); }, [&] { play(pair.server, seed, Role::server); }}))
        << "HAWSER_TEST_SEED=" << seed;
  }
}

TEST(ProcessRandomCalls, DeliverEverythingOnceAndInOrder) {
  for (std::uint64_t seed = target().seed; seed < target().seed + 2; ++seed) {
    Peer peer([](Stage& stage) {
      const std::uint64_t given = stage.await_cue();
      Random random(~given);
      Connection connection = stage.accept(random_options(random));
      play(connection, given, Role::server);
    });
    peer.cue(seed);
    Random random(seed);
    Connection connection = peer.connect(random_options(random));
    EXPECT_NO_THROW(play(connection, seed, Role::client)) << "HAWSER_TEST_SEED=" << seed;
    peer.join();
  }
}

}  // namespace
}  // namespace hawser::test
