// What a message asks of an RDMA device and of the processor, on the simulated device. Unlike timings, these
// counts carry over to hardware. Each command prints one JSON object, of figures for one message.
//
//   bench-rdma-costs conversation|flood|bulk

#include <array>
#include <cstdio>
#include <latch>
#include <string_view>
#include <thread>

#include <hawser/hawser.hpp>

#include "service/task.hpp"
#include "simulated/device/control.hpp"

namespace {

using hawser::Connection;
namespace simulated = hawser::simulated;

struct Ends {
  Ends() {
    const hawser::Options options{.transports = {hawser::Transport::rdma}};
    auto listener = hawser::listen("127.0.0.1:0", options).value();
    client = hawser::connect(listener.local_address().to_string(), options).value();
    server = listener.accept().value();
  }

  Connection client;
  Connection server;
};

// The program's own memory is watched. A byte that the device does not fetch from there was copied by the
// sender, and one that it does not place there is copied by the receiver.
void report(int messages, std::size_t size) {
  const simulated::Tally tally = simulated::take_tally();
  const auto each = [messages](std::uint64_t count) { return static_cast<double>(count) / messages; };
  std::printf(
      "{\"messages\": %d, \"send_requests\": %f, \"receive_requests\": %f, \"send_posts\": %f, "
      "\"receive_posts\": %f, \"completions\": %f, \"copies\": %f}\n",
      messages, each(tally.send_requests), each(tally.receive_requests), each(tally.send_posts),
      each(tally.receive_posts), each(tally.completions),
      2 - each(tally.watched_bytes) / static_cast<double>(size));
}

/// Keeps the service thread busy, or it would take in some completions, whose cost would go uncounted.
class ServiceHeld {
 public:
  ServiceHeld() {
    task_.run_soon();
    held_.wait();
  }
  ~ServiceHeld() { released_.count_down(); }

 private:
  std::latch held_{1};
  std::latch released_{1};
  hawser::service::Task task_{[this] { held_.count_down(), released_.wait(); }};
};

// Callgrind counts what happens within these two, which it knows by name.
[[gnu::noinline]] void counted_send(Connection& from, hawser::ConstBytes message) {
  from.send(message).value();
}
[[gnu::noinline]] void counted_receive(Connection& to, hawser::Bytes room) { to.receive(room).value(); }

void conversation() {
  constexpr int rounds = 2048;
  std::array<std::byte, 8> message{};
  simulated::watch(message);
  Ends ends;
  const auto converse = [&](int count, auto send, auto receive) {
    for (int turn = 0; turn < 2 * count; ++turn) {
      send(turn % 2 == 0 ? ends.client : ends.server, message);
      while (!simulated::idle()) std::this_thread::yield();
      receive(turn % 2 == 0 ? ends.server : ends.client, message);
    }
  };
  const ServiceHeld held;
  converse(
      rounds / 8, [](Connection& from, hawser::ConstBytes bytes) { from.send(bytes).value(); },
      [](Connection& to, hawser::Bytes room) { to.receive(room).value(); });
  simulated::take_tally();
  converse(rounds, counted_send, counted_receive);
  report(2 * rounds, message.size());
}

/// From one thread to another, after as many again to warm up.
void one_way(int messages, auto& source, auto& destination, std::size_t size) {
  Ends ends;
  const auto pass = [&] {
    const std::jthread receiver([&] {
      for (int index = 0; index < messages; ++index) ends.server.receive(destination).value();
    });
    for (int index = 0; index < messages; ++index) ends.client.send(source).value();
  };
  pass();
  simulated::take_tally();
  pass();
  report(messages, size);
}

void flood() {
  std::array<std::byte, 64> source{};
  std::array<std::byte, 64> destination{};
  simulated::watch(source);
  simulated::watch(destination);
  one_way(200'000, source, destination, source.size());
}

void bulk() {
  constexpr std::size_t size = 1 << 20;
  // As on real adapters, which do not cut a message of this size.
  simulated::set_model("sim0", {.max_message = 1 << 30, .has_windows = true});
  const auto source = hawser::Buffer::allocate(size).value();
  const auto destination = hawser::Buffer::allocate(size).value();
  simulated::watch({source.data(), size});
  simulated::watch({destination.data(), size});
  one_way(128, source, destination, size);
}

}  // namespace

int main(int count, char** words) {
  const std::string_view command = count == 2 ? words[1] : "";
  if (command == "conversation") return conversation(), 0;
  if (command == "flood") return flood(), 0;
  if (command == "bulk") return bulk(), 0;
  std::fputs("usage: bench-rdma-costs conversation|flood|bulk\n", stderr);
  return 2;
}
