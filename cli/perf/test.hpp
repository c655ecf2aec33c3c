#pragma once

#include <memory>
#include <optional>

#include "perf/settings.hpp"

namespace hawser::cli::perf {

class Lane;
struct Session;
struct Test;

/// What a test reports.
enum class Kind : std::uint8_t { conf, quit, latency, bandwidth, rate };

enum class Flow : std::uint8_t {
  ping_pong,
  to_server,
  both_ways,
  one_sided,  ///< The client works on the server's memory, and the server only waits.
};

/// What a group of tests has in common.
struct Family {
  /// Sets up one data connection. Both sides call it at the same time.
  std::unique_ptr<Lane> (*open)(Session&) = nullptr;
  Parameters uses;
  bool reliable = true;
  std::uint64_t smallest_message = 0;
  std::uint64_t largest_message = UINT64_MAX;
  /// Of a message's size, at each end of a connection.
  std::uint64_t buffers = 1;
  /// Fills in what a request to qperf's server must hold, and ours would work out itself.
  void (*fit_for_qperf)(const Test&, Settings& local, Settings& remote) = nullptr;
};

struct Test {
  std::string_view name;
  /// Its number in qperf's protocol, if qperf has it.
  std::optional<std::uint16_t> index;
  Kind kind;
  Flow flow;
  std::uint64_t default_size;
  Family family;
  std::string_view summary;

  bool measures() const noexcept { return kind != Kind::conf && kind != Kind::quit; }
  /// The parameters that have an effect on it.
  Parameters uses(const Settings& settings) const noexcept;
  /// An atomic operation moves one word, whatever `msg_size` says.
  std::uint64_t message_bytes(const Settings& settings) const noexcept {
    return kind == Kind::rate ? 8 : settings.msg_size;
  }
  /// The memory that one side needs for large messages, over all connections.
  std::uint64_t footprint(const Settings& settings) const noexcept;
  /// Whether messages arrive, or operations complete, at that side.
  bool counts_arrivals(Side side) const noexcept {
    return flow != (side == Side::client ? Flow::to_server : Flow::one_sided);
  }
};

std::span<const Test> all_tests() noexcept;
/// Null if there is none. They throw for a test of qperf's that is not offered.
const Test* find_test(std::string_view name);
const Test* find_test(std::uint16_t index);

/// Resets what must not affect this test.
Settings without_unused(const Test& test, Settings settings);
/// The same, and fills in what the user left open.
Settings with_defaults(const Test& test, Settings settings);
/// Throws unless the test can run with these settings. Both sides ask, before anything is allocated.
void check_settings(const Test& test, const Settings& settings);

}  // namespace hawser::cli::perf
