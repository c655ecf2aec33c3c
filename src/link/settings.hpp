#pragma once

#include <hawser/address.hpp>
#include <hawser/options.hpp>
#include <hawser/waiter.hpp>

namespace hawser::link {

inline constexpr std::size_t min_window = 4 << 10;
inline constexpr std::size_t default_window = 256 << 10;
inline constexpr std::size_t max_window = 1 << 30;

/// `Options` with the environment and the defaults applied, and every value checked.
struct Settings {
  using Duration = Options::Duration;

  Transports transports = Transports::all();
  std::optional<std::size_t> window;  ///< Unset: the link chooses.
  unsigned queue_depth = 128;
  std::uint64_t max_message = 1 << 30;
  Duration connect_timeout = std::chrono::seconds(10);
  Duration keepalive = std::chrono::seconds(15);
  Duration linger = std::chrono::seconds(10);
  Duration spin = Waiter::default_spin;
  Address source_address;
  std::string device;  ///< Trimmed; empty for any.
  std::string remote_device;
  std::optional<std::uint8_t> type_of_service;
  unsigned backlog = 128;
  bool reuse_port = false;
  bool rdma_cm = true;
  bool must_pin = false;
  bool allow_bypass = false;
  std::shared_ptr<const void> domain;  ///< The same for connections that trust each other, else null.

  static Result<Settings> resolve(const Options& options);
};

}  // namespace hawser::link
