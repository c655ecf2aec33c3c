// What a program gets from a TCP socket with no library: one send for each message, and TCP_NODELAY.
//
//   bench-plain-socket lat|bw SIZE SECONDS sleep|spin

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <string>
#include <vector>

#include "processes.hpp"

namespace {

using bench::require;

class End {
 public:
  End(int socket, std::size_t size, bool spin)
      : socket_(socket), flags_(spin ? MSG_DONTWAIT : 0), message_(size) {
    const int on = 1;
    require(setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "setsockopt");
  }

  /// The first byte of a message asks for an answer.
  void send(bool wants_answer) {
    message_[0] = static_cast<char>(wants_answer);
    move_all(::send);
  }
  bool receive() {
    move_all(::recv);
    return message_[0] != 0;
  }

 private:
  void move_all(auto call) {
    for (std::size_t done = 0; done < message_.size();) {
      const ssize_t count = call(socket_, &message_[done], message_.size() - done, flags_);
      require(count > 0 || (count < 0 && errno == EAGAIN), "transfer");
      if (count > 0) done += count;
    }
  }

  int socket_;
  int flags_;
  std::vector<char> message_;
};

}  // namespace

int main(int count, char** words) {
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.size() != 4) return std::fputs("usage: lat|bw SIZE SECONDS sleep|spin\n", stderr), 2;
  const std::size_t size = std::stoul(arguments[1]);
  const double seconds = std::stod(arguments[2]);
  const bool spin = arguments[3] == "spin";

  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  require(bind(listener, generic, length) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, generic, &length) == 0,
          "listen");

  const bench::Peer peer([&] {
    for (End server(accept(listener, nullptr, nullptr), size, spin);;) {
      if (server.receive()) server.send(false);
    }
  });
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  require(connect(connection, generic, length) == 0, "connect");
  End client(connection, size, spin);
  const auto round_trip = [&] { client.send(true), client.receive(); };

  if (arguments[0] == "lat") {
    std::printf("{\"latency_ns\": %f}\n", 0.5e9 / bench::rate_of(seconds, round_trip, [] {}));
  } else {
    const double rate = bench::rate_of(
        seconds, [&] { client.send(false); }, round_trip);
    std::printf("{\"msg_per_sec\": %f, \"bytes_per_sec\": %f}\n", rate, rate * static_cast<double>(size));
  }
}
