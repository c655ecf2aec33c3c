#include "perf/protocol/control.hpp"

#include <netinet/tcp.h>

#include <array>

#include <hawser/text.hpp>

#include "common/failure.hpp"
#include "common/print.hpp"
#include "perf/protocol/socket.hpp"

namespace hawser::cli::perf {
namespace {

using namespace std::chrono_literals;

// An error is this byte as urgent data, then its text in band, then the end of the stream.
constexpr char error_mark = '?';
constexpr std::size_t longest_error = 255;
// A client of version 0.1.0 goes on to its next test only after an error that begins like this.
constexpr std::string_view unsupported = "not supported: ";
// The note "alive=".
constexpr std::string_view heartbeat{"\7\0\0\0alive=\0", 11};

}  // namespace

Control::Control(Descriptor socket, Side side, Duration timeout, bool trace)
    : socket_(std::move(socket)),
      side_(side),
      local_(perf::local_address(socket_)),
      peer_(perf::peer_address(socket_)),
      timeout_(timeout),
      trace_(trace) {
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  // A long test says nothing here, and must still end when the other host dies.
  set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPINTVL, 2);
}

void Control::send(std::string_view bytes, std::string_view what) {
  if (trace_) note(fmt::format("sending {}", what));
  for (const Deadline end = Deadline::after(timeout_); !bytes.empty();) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN || !wait_for(socket_.get(), POLLOUT, end)) {
      if (wait_for(socket_.get(), POLLPRI, no_wait)) raise_reported_error();
      lose_peer(Errc::connection_reset,
                fmt::format("failed to send {}: {} not responding", what, peer_name()));
    }
  }
}

void Control::fill(std::size_t size, std::string_view what, Deadline deadline) {
  if (trace_ && unread_.size() < size) note(fmt::format("waiting for {}", what));
  for (const Deadline end = Deadline::after(deadline); unread_.size() < size;) {
    pollfd event{socket_.get(), POLLIN | POLLPRI, 0};
    if (!wait_for({&event, 1}, end)) {
      throw PeerFailure({Errc::timed_out, fmt::format("failed to receive {}: timed out", what)});
    }
    if ((event.revents & POLLPRI) != 0) raise_reported_error();
    std::string block(size - unread_.size(), '\0');
    const ssize_t count = recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count > 0) {
      unread_.append(block, 0, count);
    } else if (count == 0 || errno != EAGAIN) {
      lose_peer(Errc::connection_reset,
                fmt::format("failed to receive {}: {} not responding", what, peer_name()));
    }
  }
}

std::string Control::receive(std::size_t size, std::string_view what, std::optional<Deadline> deadline) {
  fill(size, what, deadline.value_or(timeout_));
  std::string bytes = unread_.substr(0, size);
  unread_.erase(0, size);
  return bytes;
}

bool Control::accept(std::string_view bytes, std::string_view what) {
  fill(bytes.size(), what, timeout_);
  if (!unread_.starts_with(bytes)) return false;
  unread_.erase(0, bytes.size());
  return true;
}

void Control::expect(std::string_view text) {
  if (receive(text.size(), text) != text) {
    fail(Errc::protocol, "{} failed: the {} sent something else", text, peer_name());
  }
}

void Control::send_port(std::uint16_t port) {
  Packer field;
  field.put<std::uint32_t>(port);
  send(std::move(field).padded_to(4), "port");
}

std::uint16_t Control::receive_port() {
  const auto port = Unpacker(receive(4, "port")).take<std::uint32_t>();
  if (port == 0 || port > UINT16_MAX) {
    fail(Errc::protocol, "{} is not a benchmark server: it named port {}", peer_.to_string(), port);
  }
  return static_cast<std::uint16_t>(port);
}

void Control::send(const Note& note, std::string_view what) {
  const std::string body = note.encode();
  Packer length;
  length.put(static_cast<std::uint32_t>(body.size()));
  send(std::move(length).padded_to(4) + body, what);
}

Note Control::receive_note(std::string_view what, std::optional<Deadline> deadline) {
  for (const Deadline end = Deadline::after(deadline.value_or(timeout_));;) {
    const auto length = Unpacker(receive(4, what, end)).take<std::uint32_t>();
    if (length > Note::largest) fail(Errc::protocol, "failed to receive {}: it is too long", what);
    if (Note note = Note::decode(receive(length, what)); !note.has("alive")) return note;
  }
}

void Control::send_heartbeat() { send(heartbeat, "a heartbeat"); }

bool Control::heard_from_peer() {
  std::array<char, 1024> block{};
  const ssize_t count =
      unread_.size() < block.size() ? recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT) : 0;
  if (count <= 0) return false;
  unread_.append(block.data(), count);
  while (unread_.starts_with(heartbeat)) unread_.erase(0, heartbeat.size());
  return true;
}

Note Control::exchange(const Note& note, std::string_view what, std::optional<Deadline> deadline) {
  send(note, what);
  return receive_note(what, deadline);
}

bool Control::watch(int descriptor, Deadline deadline) {
  std::array<pollfd, 2> events{{{socket_.get(), POLLPRI | POLLRDHUP, 0}, {descriptor, POLLIN, 0}}};
  wait_for(events, deadline);
  if ((events[0].revents & POLLPRI) != 0) raise_reported_error();
  if (events[0].revents != 0) lose_peer(Errc::connection_reset, fmt::format("the {} has left", peer_name()));
  return events[1].revents != 0;
}

void Control::raise_reported_error() {
  char mark = 0;
  recv(socket_.get(), &mark, 1, MSG_OOB);
  std::array<char, longest_error> block{};
  const Deadline end = Deadline::after(1s);
  const auto read_block = [&] {
    const bool ready = Clock::now() < end.expiry() && wait_for(socket_.get(), POLLIN, end);
    const ssize_t count = ready ? recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT) : 0;
    return std::string_view(block.data(), std::max<ssize_t>(count, 0));
  };
  // What came before the mark belongs to messages that no longer matter.
  while (sockatmark(socket_.get()) == 0 && !read_block().empty()) {
  }
  std::string text;
  for (std::string_view part; text.size() < longest_error && !(part = read_block()).empty();) text += part;
  if (text.empty()) text = "it closed the connection";
  lose_peer(text.starts_with(unsupported) ? Errc::not_supported : Errc::aborted,
            fmt::format("{}: {}", peer_name(), printable(text)));
}

void Control::lose_peer(Errc code, std::string sentence) {
  ended_ = true;
  shutdown(socket_.get(), SHUT_WR);
  throw PeerFailure({code, std::move(sentence)});
}

void Control::report(const std::exception& failure) noexcept {
  if (std::exchange(ended_, true)) return;

  const auto* ours = dynamic_cast<const Exception*>(&failure);
  std::string text(ours != nullptr && cannot_run_here(ours->error()) ? unsupported : "");
  text = text.append(failure.what()).substr(0, longest_error);
  // Back to back: qperf does not wait for the text, and TCP sends urgent data at once even when corked.
  ::send(socket_.get(), &error_mark, 1, MSG_OOB | MSG_DONTWAIT | MSG_NOSIGNAL);
  ::send(socket_.get(), text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  shutdown(socket_.get(), SHUT_WR);
  // Closing with input unread would reset the connection, and the text could be lost.
  std::array<char, 4096> ignored{};
  for (const auto end = Clock::now() + 1s; Clock::now() < end && wait_for(socket_.get(), POLLIN, end);) {
    if (recv(socket_.get(), ignored.data(), ignored.size(), MSG_DONTWAIT) <= 0) break;
  }
}

}  // namespace hawser::cli::perf
