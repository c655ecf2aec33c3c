#pragma once

// The ways in which bench-patterns moves a message whose size both ends know. Each has `Door` for the server.

#include <hawser.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <thread>

#include <hawser/hawser.hpp>

#include "processes.hpp"

namespace bench {

struct Place {
  hawser::Address address;
  std::string kind;  ///< A transport, or socket, spinning-socket, framed-socket or unix.
};

class Native {
 public:
  struct Door {
    explicit Door(const Place& place)
        : listener(hawser::listen(place.address.to_string(), options(place)).value()) {}
    Native accept() { return Native(listener.accept().value()); }
    hawser::Listener listener;
  };

  explicit Native(const Place& place)
      : Native(hawser::connect(place.address.to_string(), options(place)).value()) {}

  void send(hawser::ConstBytes message) { connection.send(message).value(); }
  void send_more(hawser::ConstBytes message) {
    connection.send(message, hawser::forever, hawser::more).value();
  }
  void receive(hawser::Bytes room) { connection.receive(room).value(); }

  hawser::Connection connection;

 private:
  explicit Native(hawser::Connection made) : connection(std::move(made)) {}
  static hawser::Options options(const Place& place) {
    return {.transports = hawser::Transports::parse(place.kind).value()};
  }
};

class ThroughC {
 public:
  struct Door {
    explicit Door(const Place& place) {
      must(hawser_listen(place.address.to_string().c_str(), options(place).get(), &listener));
    }
    ThroughC accept() const {
      hawser_connection* made = nullptr;
      must(hawser_accept(listener, HAWSER_FOREVER, &made));
      return ThroughC(made);
    }
    hawser_listener* listener = nullptr;
  };

  explicit ThroughC(const Place& place) {
    hawser_connection* made = nullptr;
    must(hawser_connect(place.address.to_string().c_str(), options(place).get(), HAWSER_FOREVER, &made));
    connection_.reset(made);
  }

  void send(hawser::ConstBytes message) {
    must(hawser_send(connection_.get(), message.data(), message.size(), HAWSER_FOREVER, 0));
  }
  void receive(hawser::Bytes room) {
    std::size_t size = 0;
    must(hawser_receive(connection_.get(), room.data(), room.size(), HAWSER_FOREVER, &size));
  }

 private:
  explicit ThroughC(hawser_connection* made) { connection_.reset(made); }

  static void must(int status) {
    if (status != 0) [[unlikely]]
      throw std::runtime_error(hawser_error());
  }

  static std::shared_ptr<hawser_options> options(const Place& place) {
    hawser_options* made = nullptr;
    must(hawser_options_create(&made));
    must(hawser_options_set(made, "transports", place.kind.c_str()));
    return {made, hawser_options_free};
  }

  std::unique_ptr<hawser_connection, void (*)(hawser_connection*)> connection_{nullptr,
                                                                               hawser_connection_free};
};

/// What a program gets with no library: one call for each message, and TCP_NODELAY.
class Socket {
 public:
  struct Door {
    explicit Door(Place where) : place(std::move(where)), listener(open(place, ::bind)) {
      require(listen(listener, SOMAXCONN) == 0, "listen");
    }
    Socket accept() const { return {::accept(listener, nullptr, nullptr), place}; }
    Place place;
    int listener;
  };

  explicit Socket(const Place& place) : Socket(open(place, ::connect), place) {}
  Socket(Socket&& other) noexcept : descriptor(std::exchange(other.descriptor, -1)), flags_(other.flags_) {}
  ~Socket() { close(descriptor); }

  void send(hawser::ConstBytes message) const { move_all(::send, message); }
  void receive(hawser::Bytes room) const { move_all(::recv, room); }

  /// The bytes that a system call has moved, given its answer.
  static std::size_t moved(ssize_t answer) {
    if (answer == 0 || (answer < 0 && errno != EAGAIN)) throw std::runtime_error("the connection has ended");
    return static_cast<std::size_t>(std::max<ssize_t>(answer, 0));
  }

  int descriptor;

 private:
  Socket(int made, const Place& place)
      : descriptor(made),
        flags_(MSG_NOSIGNAL | (place.kind == "socket" || place.kind == "unix" ? 0 : MSG_DONTWAIT)) {
    const int on = 1;
    require(place.kind == "unix" || setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0,
            "setsockopt");
  }

  static int open(const Place& place, int (*attach)(int, const sockaddr*, socklen_t)) {
    sockaddr_un name{AF_UNIX};
    ("hawser-bench-" + place.address.to_string()).copy(name.sun_path + 1, sizeof name.sun_path - 1);
    const bool local = place.kind == "unix";
    const sockaddr* address = local ? reinterpret_cast<const sockaddr*>(&name) : place.address.native();
    const int made = socket(address->sa_family, SOCK_STREAM, 0);
    require(attach(made, address, local ? sizeof name : place.address.native_size()) == 0, "bind or connect");
    return made;
  }

  void move_all(auto call, auto rest) const {
    while (!rest.empty()) rest = rest.after(moved(call(descriptor, rest.data(), rest.size(), flags_)));
  }

  int flags_;
};

/// The least that a protocol with headers and a service thread can do: a spinning socket in a process with a
/// second thread, where a header travels in each call. The receiver is told the size, and so needs no copy.
class FramedSocket {
 public:
  struct Door : Socket::Door {
    using Socket::Door::Door;
    FramedSocket accept() const { return FramedSocket(Socket::Door::accept()); }
  };

  explicit FramedSocket(const Place& place) : FramedSocket(Socket(place)) {}
  void send(hawser::ConstBytes message) {
    if (message.size() > longest_copied) return move_all(::sendmsg, message);
    std::memcpy(frame_.data() + 8, message.data(), message.size());
    socket_.send({frame_.data(), 8 + message.size()});
  }
  void receive(hawser::Bytes room) {
    if (room.size() > longest_copied) return move_all(::recvmsg, room);
    socket_.receive({frame_.data(), 8 + room.size()});
    std::memcpy(room.data(), frame_.data() + 8, room.size());
  }

 private:
  /// Up to here a copy costs less than a list of buffers.
  static constexpr std::size_t longest_copied = 4096;

  explicit FramedSocket(Socket socket) : socket_(std::move(socket)) { std::thread(pause).detach(); }

  // The header is a whole line, which keeps the kernel's copies aligned.
  void move_all(auto call, hawser::ConstBytes rest) {
    for (hawser::Bytes header(frame_.data(), 64); !rest.empty();) {
      std::array parts{iovec{header.data(), header.size()},
                       iovec{const_cast<std::byte*>(rest.data()), rest.size()}};
      msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
      const std::size_t count =
          Socket::moved(call(socket_.descriptor, &message, MSG_NOSIGNAL | MSG_DONTWAIT));
      const std::size_t of_header = std::min(count, header.size());
      header = header.after(of_header);
      rest = rest.after(count - of_header);
    }
  }

  Socket socket_;
  std::array<std::byte, 8 + longest_copied> frame_{};
};

}  // namespace bench
