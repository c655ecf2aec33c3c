// What `hawser perf` does not measure. Each command prints one JSON object.
//
//   bench-costs small|resident|connections TRANSPORT HOST

#include <grp.h>
#include <sys/resource.h>

#include <array>
#include <fstream>
#include <string>
#include <vector>

#include <hawser/hawser.hpp>

#include "processes.hpp"
#include "rendezvous.hpp"

namespace {
thread_local long allocations = 0;
}  // namespace

// The other forms of `new` and `delete` come here.
void* operator new(std::size_t size) {
  ++allocations;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace {

using bench::Rendezvous;
using bench::require;
using hawser::Connection;

// One thread has both ends, so that the counts are those of the calls and not of waiting. A tracer can count
// the system calls between the two calls of getppid.
void small(Rendezvous& place) {
  constexpr int rounds = 2000;
  auto listener = hawser::listen(place.host + ":0", place.options).value();
  auto client = hawser::connect(listener.local_address().to_string(), place.options).value();
  auto server = listener.accept().value();
  std::array<std::byte, 64> message{};
  const auto exchange = [&] {
    for (int round = 0; round < rounds; ++round) {
      client.send(message).value();
      server.receive(message).value();
      server.send(message).value();
      client.receive(message).value();
    }
  };
  const auto work_requests = [&] {
    return client.statistics().work_requests + server.statistics().work_requests;
  };

  exchange();
  const auto requests_before = work_requests();
  const long allocations_before = allocations;
  getppid();
  exchange();
  getppid();
  std::printf("{\"messages\": %d, \"allocations\": %ld, \"work_requests\": %lu}\n", 2 * rounds,
              allocations - allocations_before, work_requests() - requests_before);
}

long resident_kibibytes() {
  std::ifstream summary("/proc/self/smaps_rollup");
  std::string word;
  while (summary >> word && word != "Rss:") {
  }
  long size = 0;
  summary >> size;
  return size;
}

// Each end fills the other's window before either reads, several times over, so every ring is touched.
void exercise(Connection& connection) {
  static std::array<std::byte, 4096> message;
  const std::size_t count = connection.path().send_window / message.size();
  for (int lap = 0; lap < 3; ++lap) {
    for (std::size_t index = 0; index < count; ++index) connection.send(message).value();
    connection.flush().value();
    for (std::size_t index = 0; index < count; ++index) connection.receive(message).value();
  }
}

void resident(Rendezvous& place) {
  constexpr int count = 16;
  std::vector<Connection> connections;
  const auto growth = [&](auto open) {
    long before = 0;
    // The first connection also pays for the service thread and the code.
    for (int index = 0; index <= count; ++index) {
      exercise(connections.emplace_back(open()));
      if (index == 0) before = resident_kibibytes();
    }
    return (resident_kibibytes() - before) / count;
  };
  const bench::Peer peer([&] {
    const long size = growth([&] { return place.accept(); });
    connections[0].send(hawser::bytes_of(size)).value();
    pause();
  });
  const long here = growth([&] { return place.connect(); });
  long there = 0;
  connections[0].receive(hawser::bytes_of(there)).value();
  std::printf("{\"kibibytes\": %ld}\n", std::max(here, there));
}

void become_unprivileged() {
  constexpr uid_t nobody = 65534;
  const rlimit limit{8 << 20, 8 << 20};
  require(setrlimit(RLIMIT_MEMLOCK, &limit) == 0, "setrlimit");
  if (geteuid() != 0) return;
  require(setgroups(0, nullptr) == 0 && setgid(nobody) == 0 && setuid(nobody) == 0, "setuid");
}

void connections(Rendezvous& place) {
  constexpr std::size_t most = 64;
  become_unprivileged();
  std::vector<Connection> held;
  std::byte byte{};
  const bench::Peer peer([&] {
    for (;;) held.emplace_back(place.accept()).send(hawser::bytes_of(byte)).value();
  });
  for (const std::string address = place.address(); held.size() < most;) {
    auto connection = hawser::connect(address, place.options);
    if (!connection) break;
    connection->receive(hawser::bytes_of(byte)).value();
    held.push_back(std::move(*connection));
  }
  for (Connection& connection : held) connection.check().value();
  std::printf("{\"connections\": %zu}\n", held.size());
}

}  // namespace

int main(int count, char** words) {
  return bench::run_command(count, words,
                            {{"small", small}, {"resident", resident}, {"connections", connections}});
}
