#pragma once

#include <optional>

#include <hawser/address.hpp>
#include <hawser/error.hpp>

#include "common/descriptor.hpp"
#include "perf/protocol/wire.hpp"
#include "perf/settings.hpp"

namespace hawser::cli::perf {

/// The peer reported an error, left or fell silent.
class PeerFailure : public Exception {
 public:
  using Exception::Exception;
};

/// Whether an error says that this host lacks what the test needs.
inline bool cannot_run_here(const Error& error) noexcept {
  return error == Errc::not_supported || error == Errc::no_device || error == Errc::no_transport;
}

/// The TCP connection over which one test is agreed and its results are returned. `what` names a message
/// in errors and in the trace.
class Control {
 public:
  Control(Descriptor socket, Side side, Duration timeout, bool trace);

  Side side() const noexcept { return side_; }
  const Address& local_address() const noexcept { return local_; }
  const Address& peer_address() const noexcept { return peer_; }
  Duration timeout() const noexcept { return timeout_; }
  void set_timeout(Duration timeout) noexcept { timeout_ = timeout; }

  void send(std::string_view bytes, std::string_view what);
  std::string receive(std::size_t size, std::string_view what, std::optional<Deadline> deadline = {});
  /// Takes `bytes` if they come next, and otherwise leaves what came.
  bool accept(std::string_view bytes, std::string_view what);
  void expect(std::string_view text);

  void send_port(std::uint16_t port);
  std::uint16_t receive_port();
  void send(const Note& note, std::string_view what);
  Note receive_note(std::string_view what, std::optional<Deadline> deadline = {});
  Note exchange(const Note& note, std::string_view what, std::optional<Deadline> deadline = {});

  /// Shows that we are still here, in a test where the peer sees no traffic. `receive_note` passes over
  /// these.
  void send_heartbeat();
  /// Whether the peer has sent anything since the last call. Never waits.
  bool heard_from_peer();

  /// Sleeps until `descriptor` is readable (true) or the deadline, and throws as soon as the peer fails.
  bool watch(int descriptor, Deadline deadline);
  /// Tells the peer why we give up, unless it gave up first, and gives it a moment to hear.
  void report(const std::exception& failure) noexcept;

 private:
  std::string_view peer_name() const noexcept { return side_ == Side::client ? "server" : "client"; }
  void fill(std::size_t size, std::string_view what, Deadline deadline);
  [[noreturn]] void raise_reported_error();
  [[noreturn]] void lose_peer(Errc code, std::string sentence);

  Descriptor socket_;
  Side side_;
  Address local_;
  Address peer_;
  Duration timeout_;
  bool trace_;
  bool ended_ = false;
  std::string unread_;
};

}  // namespace hawser::cli::perf
