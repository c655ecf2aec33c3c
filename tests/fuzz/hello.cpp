// The handshake in either role, with the description and the steps of each transport.

#include <sys/un.h>
#include <unistd.h>

#include <future>

#include "connection/session.hpp"
#include "fuzz/target.hpp"
#include "handshake/handshake.hpp"
#include "link/rdma/end.hpp"
#include "link/rdma/steps.hpp"
#include "os/local_socket.hpp"

namespace hawser::fuzz {
namespace {

using handshake::Kind;
using handshake::Tag;

/// How a part of the input is written to the socket.
enum class Part : std::uint8_t { message, raw };

const std::string& own_socket_name() {
  static const std::string name = "hawser-fuzz-" + std::to_string(getpid());
  return name;
}

link::Settings small_settings() {
  return {.window = link::min_window, .queue_depth = 8, .linger = {}, .allow_bypass = true};
}

void write_message(const os::Descriptor& socket, std::string_view fields) {
  handshake::Channel channel(os::Descriptor::open("dup", [&] { return dup(socket.get()); }).value());
  channel.send(os::Fields(std::string(fields)));
  static_cast<void>(channel.flush());
}

/// Whatever the peer said of itself, the connection that results can be used.
void try_out(handshake::Established established) {
  insist_printable(established.path.to_string());
  Connection connection(std::make_unique<core::Session>(std::move(established)));
  succeeded(connection.send("a message", no_wait));
  std::array<char, 64> room{};
  succeeded(connection.receive(room, no_wait));
  connection.abort();
}

template <bool is_client>
void shake_hands(Input& input) {
  static const os::Descriptor own_socket = os::listen_locally(own_socket_name()).value();
  auto sockets = socket_pair(SOCK_STREAM);
  std::promise<void> ended;
  std::unique_ptr<handshake::Handshake> handshake;
  const auto done = [&](Result<handshake::Established> outcome) {
    if (succeeded(outcome)) try_out(std::move(*outcome));
    ended.set_value();
  };
  service::call([&] {
    // Far away, so that a handshake that misses the end of its socket counts as a hang.
    const auto expiry = service::Clock::now() + std::chrono::hours(1);
    handshake = std::make_unique<handshake::Handshake>(std::move(sockets[0]), small_settings(),
                                                       handshake::Handshake::Terms{is_client, expiry, done});
  });
  const int socket = sockets[1].get();
  std::array<char, 4096> ignored;
  for (int parts = 0; parts < 24 && !input.empty(); ++parts) {
    const bool raw = input.fixed() == static_cast<std::uint8_t>(Part::raw);
    raw ? write_what_fits(socket, input.text()) : write_message(sockets[1], input.text());
    service::call([] {});
    while (read(socket, ignored.data(), ignored.size()) > 0) continue;
  }
  shutdown(socket, SHUT_WR);
  ended.get_future().wait();
  service::call([&] { handshake.reset(); });
  while (os::accept_locally(own_socket)) continue;
}

os::Fields about(Kind kind, Transport transport) {
  return os::Fields()
      .add_number(Tag::kind, static_cast<unsigned>(kind))
      .add_number(Tag::transport, static_cast<unsigned>(transport));
}

os::Fields step_of(Transport transport, const os::Fields& step) {
  return about(Kind::step, transport).add_fields(Tag::step, step);
}

os::Fields hello_from(bool is_client, Transports transports) {
  link::Meeting meeting{small_settings(), is_client};
  meeting.settings.transports = transports;
  os::Fields hello;
  hello.add_number(Tag::kind, static_cast<unsigned>(Kind::hello)).add_number(Tag::max_message, 1000);
  if (is_client) hello.add_text(Tag::token, std::string(link::token_size, 't'));
  hello.add_text(Tag::client_address, "127.0.0.1:1")
      .add_text(Tag::tunnel, "a")
      .add_number(Tag::allow_bypass, 1);
  service::call([&] { handshake::Choice().offer(meeting, hello); });
  return hello;
}

Seed seed_of(std::initializer_list<os::Fields> messages) {
  Seed seed;
  for (const os::Fields& message : messages) seed.numbers(Part::message).text(message.encoded());
  return seed;
}

os::Fields rdma_step(link::rdma::Step step) {
  using namespace link::rdma;
  os::Fields fields = make_step(step, 1);
  const Details details{{link::min_window, link::min_window}, 8, {4096, 1}, 1000, 0, 1, 1 << 20};
  if (step == Step::offer || step == Step::answer) fields.add_fields(StepTag::details, details.encode());
  if (step == Step::refusal) fields.add_text(StepTag::reason, "no").add_number(StepTag::again, 1);
  if (step == Step::offer) {
    PortSummary port;
    service::call([&] { port = Description::of(small_settings()).value().ports.front(); });
    fields.add_fields(StepTag::server_port, port.encode());
    port.addresses = {Address::from_ip("127.0.0.1").value()};
    fields.add_fields(StepTag::client_port, port.encode());
  }
  return step_of(Transport::rdma, fields);
}

std::vector<Seed> seeds_for_either(bool from_client) {
  const auto give_up = [](Transport transport) {
    return about(Kind::give_up, transport).add_text(Tag::reason, "no").add_number(Tag::tried, 1);
  };
  return {
      seed_of({hello_from(from_client, Transports::all()), give_up(Transport::shm), give_up(Transport::rdma),
               about(Kind::refusal, Transport::tcp).add_text(Tag::reason, "no")}),
      Seed().numbers(Part::raw).text(std::string(handshake::magic).append("\3\0\4\0\0\0\0\0", 8))};
}

std::vector<Seed> seeds_for_a_server() {
  using link::rdma::Step;
  const auto trial = [](Transport transport, const os::Fields& first, const os::Fields& second) {
    return seed_of({hello_from(true, transport),
                    about(Kind::attempt, transport).add_number(Tag::milliseconds, 5000), first, second,
                    about(Kind::ready, transport)});
  };
  std::vector<Seed> seeds = seeds_for_either(true);
  seeds.push_back(trial(Transport::tcp, {}, {}));
  seeds.push_back(
      trial(Transport::shm, step_of(Transport::shm, os::Fields().add_text(4, "sixteen bytes..!")), {}));
  seeds.push_back(trial(Transport::rdma, rdma_step(Step::offer), rdma_step(Step::proved)));
  return seeds;
}

std::vector<Seed> seeds_for_a_client() {
  using link::rdma::Step;
  std::vector<Seed> seeds = seeds_for_either(false);
  seeds.push_back(seed_of({hello_from(false, Transport::tcp), about(Kind::done, Transport::tcp)}));
  seeds.push_back(seed_of({hello_from(false, Transport::shm), step_of(Transport::shm, {})}));
  seeds.push_back(seed_of({hello_from(false, Transport::rdma), rdma_step(Step::answer), rdma_step(Step::open),
                           rdma_step(Step::refusal)}));
  return seeds;
}

}  // namespace

const Target hello_server{"hello-server", shake_hands<false>, seeds_for_a_server};
const Target hello_client{"hello-client", shake_hands<true>, seeds_for_a_client};

}  // namespace hawser::fuzz

extern "C" int __real_connect(int socket, const sockaddr* address, socklen_t size);

/// Whatever Unix socket a made-up step names, the call goes to this program's own.
extern "C" int __wrap_connect(int socket, const sockaddr* address, socklen_t size) {
  if (address->sa_family != AF_UNIX) return __real_connect(socket, address, size);
  sockaddr_un own{AF_UNIX, {}};
  const std::size_t length =
      1 + hawser::fuzz::own_socket_name().copy(own.sun_path + 1, sizeof own.sun_path - 1);
  return __real_connect(socket, reinterpret_cast<sockaddr*>(&own),
                        static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length));
}
