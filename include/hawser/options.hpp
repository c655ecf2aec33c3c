#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <hawser/domain.hpp>
#include <hawser/transport.hpp>

namespace hawser {

/// Settings of a connection, or of a listener and all that it accepts. One that is left unset comes from
/// the environment variable named beside it, and failing that has the default given there.
struct Options {
  using Duration = std::chrono::nanoseconds;

  /// Sets one of those below from text, written as for its variable: `set("window", "1 MiB")`.
  Result<void> set(std::string_view name, std::string_view text);

  /// The transports that may be chosen. HAWSER_TRANSPORTS or HAWSER_TRANSPORT; all.
  std::optional<Transports> transports;
  /// Bytes that this end holds unread, 4 KiB to 1 GiB. HAWSER_WINDOW; 256 KiB, which TCP raises to as much
  /// as 8 MiB for a fast or starved reader, and RDMA lowers to fit the limit on locked memory.
  std::optional<std::size_t> window;
  /// RDMA work requests in flight each way, 8 to 16384, cut to the device's limit. HAWSER_QUEUE_DEPTH; 128.
  std::optional<unsigned> queue_depth;
  /// The largest message that the peer may send us, at least 1. HAWSER_MAX_MESSAGE; 1 GiB.
  std::optional<std::uint64_t> max_message;
  /// The limit on setting up a connection, name look-up included. HAWSER_CONNECT_TIMEOUT; 10 s.
  std::optional<Duration> connect_timeout;
  /// A dead host or link is reported within this time: 1 s or more, or 0 for never. HAWSER_KEEPALIVE; 15 s.
  std::optional<Duration> keepalive;
  /// How long `close()` and the destructor wait for delivery. HAWSER_LINGER; 10 s.
  std::optional<Duration> linger;
  /// The longest that a blocked call polls before it sleeps. HAWSER_SPIN; 50 us.
  std::optional<Duration> spin;
  /// The local IP address to connect from. HAWSER_SOURCE_ADDRESS; the system's choice.
  std::optional<std::string> source_address;
  /// The RDMA device to use here, as "mlx5_0" or, with a port, "mlx5_0:1". HAWSER_DEVICE; any.
  std::optional<std::string> device;
  /// The same for the peer's end. HAWSER_REMOTE_DEVICE; any.
  std::optional<std::string> remote_device;
  /// The IP type-of-service byte, which also selects the RoCE priority. HAWSER_TYPE_OF_SERVICE or HAWSER_TOS;
  /// the system's.
  std::optional<std::uint8_t> type_of_service;
  /// Connections that a listener completes ahead of `accept`. HAWSER_BACKLOG; 128.
  std::optional<unsigned> backlog;
  /// Lets several listeners share a port. HAWSER_REUSE_PORT; no.
  std::optional<bool> reuse_port;
  /// Whether RDMA may connect through the connection manager. Without it, queue-pair details travel in the
  /// hello, as they always do for a port with no IP address; iWARP cannot do that. HAWSER_RDMA_CM; yes.
  std::optional<bool> rdma_cm;
  /// Whether a Buffer that cannot be pinned is an error. Otherwise it is copied. HAWSER_MUST_PIN; no.
  std::optional<bool> must_pin;
  /// Whether shared memory and RDMA may be used though the hello came through a proxy or a tunnel, which the
  /// data then bypasses. Both ends must allow it. HAWSER_ALLOW_BYPASS; no.
  std::optional<bool> allow_bypass;
  /// Joins the connection to others whose peers trust each other. By default it stands alone.
  std::optional<Domain> domain;
};

/// What is wrong with one environment variable.
struct VariableFault {
  std::string name;      ///< Printable, like the message.
  std::string message;   ///< A sentence that names the variable.
  bool ignored = false;  ///< Its name is unknown. Otherwise its value fails every call that reads it.
};

/// Checks every variable whose name begins with HAWSER_. The log names the unknown ones once by itself.
std::vector<VariableFault> check_environment();

}  // namespace hawser
