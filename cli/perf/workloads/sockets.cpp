#include "perf/workloads/sockets.hpp"

#include <netinet/tcp.h>
#include <sys/socket.h>
// This one needs those before it.
#include <linux/sctp.h>

#include "common/failure.hpp"
#include "perf/measure/payloads.hpp"
#include "perf/protocol/socket.hpp"
#include "perf/workloads/loops.hpp"

namespace hawser::cli::perf {
namespace {

Descriptor open_data_socket(const Session& session, int type, int protocol) {
  Descriptor socket = open_socket(session.control.local_address(), type, protocol);
  // Before connecting, which is when TCP settles the scale of its window.
  if (const auto size = static_cast<int>(session.settings.sock_buf_size); size != 0) {
    set_option(socket, SOL_SOCKET, SO_SNDBUF, size);
    set_option(socket, SOL_SOCKET, SO_RCVBUF, size);
  }
  return socket;
}

void connect_to_server(Control& control, const Descriptor& socket) {
  connect_to(socket, control.peer_address().with_port(control.receive_port()), control.timeout());
}

Descriptor accept_client(Session& session, const Descriptor& listener) {
  Control& control = session.control;
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  bind_to(listener, control.local_address().with_port(static_cast<std::uint16_t>(session.settings.port)));
  checked(::listen(listener.get(), SOMAXCONN), "cannot listen on the data port");
  control.send_port(local_address(listener).port());
  for (const Deadline end = Deadline::after(control.timeout()); control.watch(listener.get(), end);) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* from = reinterpret_cast<sockaddr*>(&storage);
    Descriptor client(accept4(listener.get(), from, &size, SOCK_CLOEXEC));
    if (client.get() >= 0 && same_host(Address(from), control.peer_address())) return client;
    if (Clock::now() >= end.expiry()) break;
  }
  throw PeerFailure({Errc::timed_out, "the client did not connect to the data port"});
}

/// Blocking calls, as in qperf, so that the two give comparable figures.
class SocketLane : public Lane {
 protected:
  SocketLane(Session& session, Descriptor socket)
      : session_(session),
        memory_(session.settings.msg_size),
        payloads_(session, meter),
        socket_(std::move(socket)) {}

  const Session& session_;
  PlainMemory memory_;
  Bytes message_ = memory_.bytes();
  Payloads payloads_;
  Descriptor socket_;
};

class StreamLane final : public SocketLane {
 public:
  StreamLane(Session& session, Descriptor socket) : SocketLane(session, std::move(socket)) {}

  void run() override { drive(*this, meter, session_); }

  bool send() {
    payloads_.prepare(message_);
    return transfer(
        [this](Bytes rest) { return ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL); });
  }

  bool receive() {
    const auto read = [this](Bytes rest) {
      return recv(socket_.get(), rest.data(), rest.size(), MSG_WAITALL);
    };
    if (!transfer(read)) return false;
    payloads_.inspect(message_);
    return true;
  }

 private:
  template <class Call>
  bool transfer(Call call) {
    for (Bytes rest = message_; meter.receiving();) {
      const ssize_t count = call(rest);
      if (count == static_cast<ssize_t>(rest.size())) [[likely]]
        return true;
      if (count > 0) {
        rest = rest.after(count);
      } else if (count == 0 || errno == ECONNRESET || errno == EPIPE) {
        throw PeerFailure({Errc::connection_reset, "the peer closed the data connection"});
      } else if (errno != EINTR) {
        throw_error(Error::from_errno("the data connection failed"));
      }
    }
    return false;
  }
};

class DatagramLane final : public SocketLane {
 public:
  explicit DatagramLane(Session& session) : SocketLane(session, open_data_socket(session, SOCK_DGRAM, 0)) {
    Control& control = session.control;
    if (session.is_client()) {
      connect_to_server(control, socket_);
    } else {
      const std::uint64_t port = session.settings.port == 0 ? 0 : session.settings.port + session.lanes_open;
      bind_to(socket_, control.local_address().with_port(static_cast<std::uint16_t>(port)));
      control.send_port(local_address(socket_).port());
    }
  }

  void run() override {
    if (session_.is_client() || meet_client()) drive(*this, meter, session_);
  }

  bool send() {
    payloads_.prepare(message_);
    return whole(::send(socket_.get(), message_.data(), message_.size(), 0), Counter::send_errors);
  }

  bool receive() {
    if (!whole(recv(socket_.get(), message_.data(), message_.size(), MSG_TRUNC), Counter::receive_errors)) {
      return false;
    }
    payloads_.inspect(message_);
    return true;
  }

  void set_patience(Duration patience) {
    const timeval limit{patience.count() / std::nano::den, patience.count() % std::nano::den / 1000};
    checked(setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit),
            "cannot set a time-out");
  }

 private:
  bool whole(ssize_t count, Counter errors) {
    if (count == static_cast<ssize_t>(message_.size())) [[likely]]
      return true;
    if (count >= 0 || (errno != EINTR && errno != EAGAIN)) meter.count(errors);
    return false;
  }

  /// Connects to the sender of the first datagram from the client's host, so that no other is counted or
  /// answered.
  bool meet_client() {
    while (meter.receiving()) {
      sockaddr_storage storage{};
      socklen_t size = sizeof storage;
      auto* from = reinterpret_cast<sockaddr*>(&storage);
      if (recvfrom(socket_.get(), nullptr, 0, MSG_PEEK, from, &size) < 0) continue;
      if (same_host(Address(from), session_.control.peer_address())) {
        connect_to(socket_, Address(from), no_wait);
        return true;
      }
      recv(socket_.get(), nullptr, 0, 0);
    }
    return false;
  }
};

std::unique_ptr<Lane> open_byte_stream(Session& session, int protocol, int no_delay) {
  Descriptor socket =
      open_data_socket(session, SOCK_STREAM | (session.is_client() ? 0 : SOCK_NONBLOCK), protocol);
  if (session.is_client()) {
    connect_to_server(session.control, socket);
  } else {
    socket = accept_client(session, socket);
  }
  // Otherwise the tail of a long message can wait for a delayed acknowledgement.
  if (session.test.kind == Kind::latency) set_option(socket, protocol, no_delay, 1);
  return std::make_unique<StreamLane>(session, std::move(socket));
}

}  // namespace

std::unique_ptr<Lane> open_tcp(Session& session) {
  session.medium.transport = "tcp";
  return open_byte_stream(session, IPPROTO_TCP, TCP_NODELAY);
}

std::unique_ptr<Lane> open_sctp(Session& session) {
  session.medium.transport = "sctp";
  if (Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_SCTP)).get() < 0) {
    fail(Errc::not_supported, "this kernel has no SCTP; try: modprobe sctp");
  }
  return open_byte_stream(session, IPPROTO_SCTP, SCTP_NODELAY);
}

std::unique_ptr<Lane> open_udp(Session& session) {
  session.medium.transport = "udp";
  return std::make_unique<DatagramLane>(session);
}

}  // namespace hawser::cli::perf
