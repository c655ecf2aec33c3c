// Patterns of traffic, written once for Hawser and for plain sockets.
//
//   bench-patterns serve|drive HOST:PORT CARRIER PATTERN SIZE SECONDS
//
// CARRIER is shm, tcp or rdma; one of those after "c-", for the C API; socket, spinning-socket, framed-socket
// or unix. The server prints a line once it listens, and runs until it is killed. The driver prints its
// figures as JSON.

#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "carriers.hpp"

namespace {

using bench::Clock;
using hawser::Bytes;
using hawser::bytes_of;

struct Job {
  bool serves;
  bench::Place place;
  std::string pattern;
  std::size_t size;
  double seconds;
};

void report(std::initializer_list<std::pair<const char*, double>> figures) {
  for (const char* separator = "{"; const auto& [name, value] : figures)
    std::printf("%s\"%s\": %f", std::exchange(separator, ", "), name, value);
  std::puts("}");
  std::fflush(stdout);
}

Bytes allocate(std::size_t size) { return {bench::own_memory(size), size}; }

template <class Carrier>
typename Carrier::Door open_door(const Job& job) {
  typename Carrier::Door door(job.place);
  report({{"listening", 1}});
  return door;
}

template <class Carrier>
Carrier meet(const Job& job) {
  return job.serves ? open_door<Carrier>(job).accept() : Carrier(job.place);
}

/// lat: one request at a time. think: the same, after a pause in which the server falls asleep.
template <class Carrier>
void converse(const Job& job) {
  Carrier carrier = meet<Carrier>(job);
  const Bytes message = allocate(job.size);
  while (job.serves) carrier.receive(message), carrier.send(message);

  const auto round_trip = [&] { carrier.send(message), carrier.receive(message); };
  if (job.pattern == "lat")
    return report({{"latency_ns", 0.5e9 / bench::rate_of(job.seconds, round_trip, [] {})}});
  double taken = 0;
  double trips = 0;
  for (const auto begun = Clock::now(); bench::seconds_since(begun) < job.seconds; ++trips) {
    for (const auto pause = Clock::now(); bench::seconds_since(pause) < 500e-6;) continue;
    const auto start = Clock::now();
    round_trip();
    taken += bench::seconds_since(start);
  }
  report({{"latency_ns", 0.5e9 * taken / trips}});
}

/// bw: one size. fresh: the source is rewritten before each send. mixed: each order of magnitude up to the
/// size is as likely as the next. more: one size, with the `more` flag.
template <class Carrier>
void flood(const Job& job) {
  Carrier carrier = meet<Carrier>(job);
  const Bytes memory = allocate(job.size);
  std::vector<std::size_t> sizes(job.pattern == "mixed" ? 1024 : 1, job.size);
  for (std::minstd_rand random; std::size_t & size : std::span(sizes).subspan(1))
    size = static_cast<std::size_t>(std::pow(size, static_cast<double>(random() % 1000) / 1000));
  std::size_t turn = 0;
  const auto next = [&, last = sizes.size() - 1] { return memory.first(sizes[turn++ & last]); };

  // A first byte of 1 asks the server for its CPU time, which also shows that everything has arrived.
  while (job.serves) {
    carrier.receive(next());
    if (*memory.data() != std::byte{1}) continue;
    const double cpu = bench::cpu_seconds();
    carrier.send(bytes_of(cpu));
  }
  double cpu_so_far = 0;
  double cpu_per_message = 0;
  std::size_t counted = 0;
  const auto settle = [&] {
    double cpu = 0;
    *memory.data() = std::byte{1};
    carrier.send(next());
    carrier.receive(bytes_of(cpu));
    *memory.data() = std::byte{0};
    cpu += bench::cpu_seconds();
    cpu_per_message =
        (cpu - std::exchange(cpu_so_far, cpu)) / static_cast<double>(turn - std::exchange(counted, turn));
  };
  const auto rewrite_and_send = [&] {
    std::memset(memory.data(), static_cast<int>(2 * turn), memory.size());
    carrier.send(next());
  };
  const auto rate_of = [&](auto step) { return bench::rate_of(job.seconds, step, settle); };
  const double rate = [&] {
    if constexpr (std::is_same_v<Carrier, bench::Native>) {
      if (job.pattern == "more") return rate_of([&] { carrier.send_more(next()); });
    }
    return job.pattern == "fresh" ? rate_of(rewrite_and_send) : rate_of([&] { carrier.send(next()); });
  }();
  const double mean = std::reduce(sizes.begin(), sizes.end(), 0.0) / static_cast<double>(sizes.size());
  report({{"msg_per_sec", rate},
          {"bytes_per_sec", rate * mean},
          {"cpu_seconds_per_gb", 1e9 * cpu_per_message / mean}});
}

/// Both directions at once, with a thread for each. A message begins with the count of those received.
template <class Carrier>
void duplex(const Job& job) {
  Carrier carrier = meet<Carrier>(job);
  std::atomic<std::uint64_t> received = 0;
  // The other thread still uses the carrier, so a failure ends the process with no unwinding. For the server
  // it is the ordinary end: its driver has left.
  const auto or_exit = [&](auto work) {
    try {
      work();
    } catch (const std::exception& failure) {
      if (!job.serves) std::fprintf(stderr, "%s\n", failure.what());
      _exit(job.serves ? 0 : 1);
    }
  };
  std::thread(or_exit, [&] {
    for (const Bytes out = allocate(job.size);; carrier.send(out)) {
      const std::uint64_t count = received.load(std::memory_order_relaxed);
      std::memcpy(out.data(), &count, sizeof count);
    }
  }).detach();

  const Bytes in = allocate(job.size);
  const auto receive = [&] {
    or_exit([&] { carrier.receive(in); });
    received.store(received.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  };
  while (job.serves) receive();
  auto since = Clock::now();
  std::uint64_t counted = 0;
  double rate = 0;
  bench::rate_of(job.seconds, receive, [&] {
    const std::uint64_t total = received + *reinterpret_cast<const std::uint64_t*>(in.data());
    rate = static_cast<double>(total - std::exchange(counted, total)) / bench::seconds_since(since);
    since = Clock::now();
  });
  report({{"msg_per_sec", rate}, {"bytes_per_sec", rate * static_cast<double>(job.size)}});
  _exit(0);
}

/// Connect, one round trip, close.
template <class Carrier>
void set_up(const Job& job) {
  const Bytes message = allocate(job.size);
  if (job.serves) {
    for (auto door = open_door<Carrier>(job);;) {
      Carrier carrier = door.accept();
      carrier.receive(message), carrier.send(message);
    }
  }
  const auto visit = [&] {
    Carrier carrier(job.place);
    carrier.send(message), carrier.receive(message);
  };
  report({{"latency_ns", 1e9 / bench::rate_of(job.seconds, visit, [] {})}});
}

/// Calls `serve` with the index of each connection that has input, until it returns false.
void watch(std::vector<bench::Native>& all, auto serve) {
  auto poller = hawser::Poller::create().value();
  for (std::size_t index = 0; index < all.size(); ++index)
    poller.add(all[index].connection, hawser::Direction::receive, index).value();
  for (std::array<hawser::Event, 256> events;;) {
    for (const hawser::Event& event : poller.wait(events).value()) {
      if (!serve(event.tag)) return;
    }
  }
}

void watch(std::vector<bench::Socket>& all, auto serve) {
  const int set = epoll_create1(0);
  for (std::size_t index = 0; index < all.size(); ++index) {
    epoll_event event{EPOLLIN, {.u64 = index}};
    bench::require(epoll_ctl(set, EPOLL_CTL_ADD, all[index].descriptor, &event) == 0, "epoll_ctl");
  }
  for (std::array<epoll_event, 256> events;;) {
    for (const epoll_event& event :
         std::span(events.data(), std::max(epoll_wait(set, events.data(), events.size(), -1), 0))) {
      if (!serve(event.data.u64)) return;
    }
  }
}

/// SIZE connections and one thread at each end, with one 64-byte request under way on each.
template <class Carrier>
void many(const Job& job) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  const Bytes message = allocate(64);
  std::vector<Carrier> all;
  if (job.serves) {
    for (auto door = open_door<Carrier>(job); all.size() < job.size;) all.push_back(door.accept());
    return watch(
        all, [&](std::size_t index) { return all[index].receive(message), all[index].send(message), true; });
  }

  while (all.size() < job.size) all.emplace_back(job.place);
  std::vector<Clock::time_point> asked(all.size(), Clock::now());
  for (Carrier& each : all) each.send(message);
  const auto length = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(job.seconds));
  const auto warm = Clock::now() + length;
  std::vector<Clock::duration> trips(static_cast<std::size_t>(job.seconds * 40e6));
  trips.clear();
  watch(all, [&](std::size_t index) {
    all[index].receive(message);
    const auto now = Clock::now();
    const auto trip = now - std::exchange(asked[index], now);
    if (now > warm) trips.push_back(trip);
    all[index].send(message);
    return now < warm + length;
  });
  const auto p99 = trips.begin() + std::ssize(trips) * 99 / 100;
  std::ranges::nth_element(trips, p99);
  report({{"msg_per_sec", static_cast<double>(trips.size()) / job.seconds},
          {"p99_ns", static_cast<double>(p99->count())}});
  _exit(0);
}

template <class Carrier>
void run(const Job& job) {
  if (job.pattern == "lat" || job.pattern == "think") return converse<Carrier>(job);
  if (job.pattern == "bw" || job.pattern == "fresh" || job.pattern == "mixed") return flood<Carrier>(job);
  if (job.pattern == "more" && std::is_same_v<Carrier, bench::Native>) return flood<Carrier>(job);
  if constexpr (!std::is_same_v<Carrier, bench::FramedSocket>) {
    if (job.pattern == "duplex" && job.size >= 8) return duplex<Carrier>(job);
    if (job.pattern == "setup") return set_up<Carrier>(job);
  }
  if constexpr (std::is_same_v<Carrier, bench::Native> || std::is_same_v<Carrier, bench::Socket>) {
    if (job.pattern == "many") return many<Carrier>(job);
  }
  throw std::runtime_error("there is no such pattern for that carrier and size");
}

}  // namespace

int main(int count, char** words) try {
  if (count != 7) throw std::runtime_error("usage: serve|drive HOST:PORT CARRIER PATTERN SIZE SECONDS");
  const std::string carrier = words[3];
  const bool in_c = carrier.starts_with("c-");
  const Job job{
      std::string(words[1]) == "serve",
      {hawser::Endpoint::parse(words[2]).value().resolve().value().front(), carrier.substr(in_c ? 2 : 0)},
      words[4],
      std::stoul(words[5]),
      std::stod(words[6])};
  if (carrier == "framed-socket") return run<bench::FramedSocket>(job), 0;
  if (in_c) return run<bench::ThroughC>(job), 0;
  return hawser::Transports::parse(carrier) ? run<bench::Native>(job) : run<bench::Socket>(job), 0;
} catch (const std::exception& failure) {
  return std::fprintf(stderr, "%s\n", failure.what()), 1;
}
