#pragma once

// The messages of qperf's control protocol, and their counterparts in our extension. See docs/perf.md.

#include <array>

#include "perf/protocol/wire.hpp"
#include "perf/settings.hpp"

namespace hawser::cli::perf {

inline constexpr std::uint16_t default_port = 19765;
inline constexpr std::string_view qperf_version = "0.4.11";
inline constexpr std::string_view before_test = "synchronization before test";
inline constexpr std::string_view after_test = "synchronization after test";
/// How our server takes up the offer in a request. Nothing that qperf sends first can begin like this.
inline constexpr std::string_view extension_accepted = "\xffHW1";

struct Request {
  static constexpr std::size_t size = 200;
  static constexpr std::size_t version_size = 6;

  std::uint16_t index = 0;
  /// Encoding rounds times up to whole seconds.
  Settings settings;
  bool offers_extension = false;

  /// Throws unless the first `version_size` bytes name a version that we speak.
  static void check_version(std::string_view bytes);
  static Request decode(std::string_view bytes);
  std::string encode() const;
};

Note to_note(const Settings& settings);
Settings to_settings(const Note& note);

/// Time that has passed, and how all of a machine's CPUs spent it.
enum class Timer : std::uint8_t { real, user, nice, system, idle, iowait, irq, softirq, steal };
using Timers = std::array<std::uint64_t, 9>;

struct Traffic {
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;
  std::uint64_t errors = 0;
};

/// What one side measured.
struct Results {
  static constexpr std::size_t size = 256;

  std::uint32_t cpus = 0;
  std::uint32_t ticks_per_second = 0;
  std::uint32_t largest_batch = 0;  ///< Of completions.
  Timers start{};
  Timers end{};
  Traffic sent;
  Traffic received;
  /// Counted for a peer whose CPU takes no part.
  Traffic peer_sent;
  Traffic peer_received;

  double seconds(Timer timer = Timer::real) const noexcept;
  static Results decode(std::string_view bytes);
  std::string encode() const;
};

/// The answer to conf.
struct Host {
  static constexpr std::size_t size = 256;

  std::string node;
  std::string cpu;
  std::string os;
  std::string qperf;

  /// The texts come out printable.
  static Host decode(std::string_view bytes);
  std::string encode() const;
};

}  // namespace hawser::cli::perf
