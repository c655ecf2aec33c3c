// How costs grow with the number of connections on one Poller. Each command prints one JSON object.
//
//   bench-crowd few|many|alone|beside TRANSPORT HOST

#include <sys/resource.h>

#include <array>
#include <deque>
#include <vector>

#include <hawser/hawser.hpp>

#include "processes.hpp"
#include "rendezvous.hpp"

namespace {

using bench::Rendezvous;
using hawser::Connection;
using hawser::Direction;
using hawser::Errc;

constexpr std::size_t many = 2000;
using Message = std::array<std::byte, 64>;
using Events = std::array<hawser::Event, 64>;

/// Echoes messages until that many clients have come and gone.
void serve(Rendezvous& place, std::size_t clients) {
  auto poller = hawser::Poller::create().value();
  std::deque<Connection> connections;
  poller.add(place.listener(), clients).value();
  Events events;
  Message message{};
  for (std::size_t left = clients; left > 0;) {
    for (const auto& [tag, direction] : poller.wait(events).value()) {
      if (tag == clients) {
        connections.push_back(place.accept());
        poller.add(connections.back(), Direction::receive, connections.size() - 1).value();
        continue;
      }
      Connection& connection = connections[tag];
      auto outcome =
          direction == Direction::send ? message.size() : connection.receive(message, hawser::no_wait);
      if (outcome.is(Errc::would_block)) continue;
      if (!outcome) {
        connection = {};
        --left;
        continue;
      }
      const bool blocked = connection.send(message, hawser::no_wait).is(Errc::would_block);
      if (blocked == (direction == Direction::send)) continue;
      poller.remove(connection, direction);
      poller.add(connection, blocked ? Direction::send : Direction::receive, tag).value();
    }
  }
}

class Crowd {
 public:
  /// All connect at once.
  Crowd(Rendezvous& place, std::size_t count) : connections_(count) {
    std::vector<hawser::Connecting> attempts(count);
    for (std::size_t tag = 0; tag < count; ++tag) {
      attempts[tag] = hawser::start_connect(place.address(), place.options).value();
      poller_.add(attempts[tag], tag).value();
    }
    for (std::size_t left = count; left > 0;) {
      for (const hawser::Event& event : poller_.wait(events_).value()) {
        connections_[event.tag] = attempts[event.tag].finish().value();
        --left;
      }
    }
    for (std::size_t tag = 0; tag < count; ++tag)
      poller_.add(connections_[tag], Direction::receive, tag).value();
  }

  /// The first `count` connections each make one round trip, all at once.
  void round_trip(std::size_t count) {
    for (Connection& connection : std::span(connections_).first(count)) connection.send(message_).value();
    while (count > 0) {
      for (const hawser::Event& event : poller_.wait(events_).value()) {
        connections_[event.tag].receive(message_).value();
        --count;
      }
    }
  }

  /// The last connection stops reading, and sends until the server can take no more.
  void stall_one() {
    poller_.remove(connections_.back(), Direction::receive);
    while (connections_.back().send(message_, std::chrono::milliseconds(100))) {
    }
  }

 private:
  hawser::Poller poller_ = hawser::Poller::create().value();
  std::vector<Connection> connections_;
  Events events_;
  Message message_{};
};

void allow_most_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  bench::require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "setrlimit");
}

/// Connects, talks and closes. The costs are those of both processes together.
template <std::size_t count>
void life(Rendezvous& place) {
  const auto start = bench::Clock::now();
  {
    const bench::Peer peer([&] { serve(place, count); });
    {
      Crowd crowd(place, count);
      for (int round = 0; round < 20; ++round) crowd.round_trip(count);
    }
    peer.await_exit();
  }
  const double seconds = bench::seconds_since(start);
  double processor_seconds = 0;
  long kibibytes = 0;
  for (const auto whose : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage used{};
    getrusage(whose, &used);
    for (const timeval& time : {used.ru_utime, used.ru_stime}) {
      processor_seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    }
    kibibytes += used.ru_maxrss;
  }
  std::printf("{\"ms\": %.1f, \"ms_of_CPU\": %.1f, \"KiB\": %ld}\n", seconds * 1e3, processor_seconds * 1e3,
              kibibytes);
}

/// The round trips of one connection, while of the others one is stalled and the rest are idle.
template <std::size_t count>
void one_among(Rendezvous& place) {
  const bench::Peer peer([&] { serve(place, count); });
  Crowd crowd(place, count);
  if (count > 1) crowd.stall_one();
  const double rate = bench::rate_of(
      0.5, [&] { crowd.round_trip(1); }, [] {});
  std::printf("{\"latency_ns\": %f}\n", 1e9 / rate / 2);
}

}  // namespace

int main(int count, char** words) {
  allow_most_descriptors();
  return bench::run_command(
      count, words,
      {{"few", life<many / 10>}, {"many", life<many>}, {"alone", one_among<1>}, {"beside", one_among<many>}});
}
