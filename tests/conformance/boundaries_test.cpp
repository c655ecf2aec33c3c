#include <set>

#include "link/ring/ring.hpp"
#include "support/suite.hpp"

namespace hawser::test {
namespace {

using link::ring::footprint;
using link::ring::Geometry;

/// One byte either side of every size at which some layer changes its behaviour.
std::vector<std::size_t> sizes_for(std::size_t window) {
  const Geometry ring(window);
  std::vector<std::size_t> edges{
      1,           8, 16, 24, ring.max_record, 2 * ring.max_record, ring.report_every, window, ring.capacity,
      ring.bytes()};
  // Cache lines, inline limits, path MTUs, pages and TCP frames; without and with a record's header.
  for (std::size_t power = 32; power <= std::min<std::size_t>(4 * window, 128 << 10); power *= 2) {
    edges.insert(edges.end(), {power - footprint(0), power});
  }
  edges.insert(edges.end(), {ring.report_every - footprint(0), ring.capacity - link::ring::kept_free});
  // The most that TCP merges, its longest frame, and the most that it writes at once.
  if (window >= 256 << 10 && !target().emulated) edges.insert(edges.end(), {60 << 10, 256 << 10, 1 << 20});
  std::set<std::size_t> sizes;
  for (const std::size_t edge : edges) sizes.insert({edge - 1, edge, edge + 1});
  return {sizes.begin(), sizes.end()};
}

enum class Style { messages, stream };

void send_sweep(Connection& connection, Style style) {
  for (const std::size_t size : sizes_for(connection.path().send_window)) {
    must(style == Style::messages ? connection.send(payload(size, size))
                                  : connection.write(payload(size, size)));
  }
}

void expect_sweep(Connection& connection, std::size_t window, Style style) {
  for (const std::size_t size : sizes_for(window)) {
    (style == Style::messages ? expect_message : expect_bytes)(connection, payload(size, size),
                                                               Where::current());
  }
}

void sweep_both_ways(const Options& of_client, const Options& of_server) {
  Pair pair(of_client, of_server);
  const std::size_t client_window = pair.server.path().send_window;
  const std::size_t server_window = pair.client.path().send_window;
  for (const Style style : {Style::messages, Style::stream}) {
    pair.together(
        {[&] { send_sweep(pair.client, style); }, [&] { expect_sweep(pair.server, server_window, style); },
         [&] { send_sweep(pair.server, style); }, [&] { expect_sweep(pair.client, client_window, style); }});
  }
}

TEST(Boundaries, SmallestWindow) {
  sweep_both_ways({.window = smallest_window}, {.window = smallest_window});
}

TEST(Boundaries, DefaultWindow) { sweep_both_ways({}, {}); }

TEST(Boundaries, UnequalWindows) { sweep_both_ways({.window = smallest_window}, {.window = 128 << 10}); }

TEST(Boundaries, WindowsOfOddSizes) { sweep_both_ways({.window = 50001}, {.window = smallest_window + 1}); }

TEST(Boundaries, UnequalQueuesWithoutSpinning) {
  sweep_both_ways({.window = 32 << 10, .queue_depth = 8, .spin = 0s},
                  {.window = 16 << 10, .queue_depth = 1024, .spin = 0s});
}

// Devices round their inline limit as they please, so no small size is left out. On an idle link each
// message travels by itself.
TEST(Boundaries, EverySmallSizeOnAnIdleLink) {
  Pair pair;
  for (std::size_t size = 0; size <= 1040; ++size) {
    must(pair.client.send(payload(size, size)));
    expect_message(pair.server, payload(size, size));
    std::swap(pair.client, pair.server);
  }
}

TEST(Boundaries, RecordsBeginAndEndAllRoundTheWrap) {
  Pair pair({.window = smallest_window});
  const Geometry ring(smallest_window);
  link::ring::Cursor cursor(ring);
  const auto pass = [&](std::size_t size) {
    must(pair.client.send(payload(cursor.position(), size)));
    expect_message(pair.server, payload(cursor.position(), size));
    cursor.advance(size);
  };
  for (const std::size_t before_wrap : {std::size_t{8}, std::size_t{16}, footprint(ring.max_record)}) {
    for (const std::size_t size : {std::size_t{0}, std::size_t{1}, std::size_t{8}, std::size_t{9},
                                   ring.max_record - 8, ring.max_record - 7, ring.max_record}) {
      while (const std::size_t gap = (2 * ring.capacity - before_wrap - cursor.offset()) % ring.capacity) {
        pass(std::min(gap - footprint(0), ring.max_record));
      }
      pass(size);
    }
  }
}

// Old payload lies where the reader looks for the next header.
TEST(Boundaries, PayloadThatLooksLikeHeadersIsNeverTakenForOne) {
  Pair pair({.window = smallest_window});
  const std::vector<link::ring::Header> headers(100, {8, link::Mark::whole});
  for (std::size_t round = 0; round < 100; ++round) {
    const ConstBytes message(headers.data(), round * 7 % 100 * sizeof headers[0]);
    must(pair.client.send(message));
    expect_message(pair.server, message);
    must_fail(pair.server.next(no_wait), Errc::would_block);
  }
}

TEST(ProcessBoundaries, SweepBothWays) {
  static constexpr auto sweep = [](Connection& connection, std::size_t own_window) {
    for (const Style style : {Style::messages, Style::stream}) {
      together({[&] { send_sweep(connection, style); }, [&] { expect_sweep(connection, own_window, style); }},
               [&] { connection.abort(); });
    }
    must(connection.close());
  };
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect({.window = smallest_window});
    sweep(connection, smallest_window);
  });
  Connection connection = peer.accept({.window = 128 << 10});
  sweep(connection, 128 << 10);
  peer.join();
}

}  // namespace
}  // namespace hawser::test
