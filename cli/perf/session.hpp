#pragma once

#include <functional>

#include <hawser/transport.hpp>

#include "perf/measure/histogram.hpp"
#include "perf/protocol/control.hpp"
#include "perf/protocol/messages.hpp"
#include "perf/test.hpp"

namespace hawser::cli::perf {

/// What carried a test's data.
struct Medium {
  std::string transport;
  std::string device;
  std::optional<Path> path;  ///< Of a Hawser connection.
};

/// One side's view of one test.
struct Session {
  Control& control;
  const Test& test;
  /// Opening a lane may fit what the user left open to the path.
  Settings settings;
  /// Whether the peer is hawser perf rather than qperf.
  bool extended = false;
  bool show_progress = false;
  /// On a client, as the user gave it.
  std::string server_name;
  std::uint64_t lanes_open = 0;
  Medium medium;
  /// Waits until no other client is measuring; and, on a server, lets the next one start.
  std::function<void()> take_turn;
  std::function<void()> end_turn;

  Side side() const noexcept { return control.side(); }
  bool is_client() const noexcept { return side() == Side::client; }
  std::uint64_t message_bytes() const noexcept { return test.message_bytes(settings); }
  bool uses(Parameter parameter) const noexcept { return test.uses(settings).has(parameter); }
};

/// Counts over a whole run, from the warm-up until the last message has arrived.
struct Totals {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t unanswered = 0;
  std::uint64_t verified = 0;
  std::uint64_t copied = 0;
};

/// On a server, the remote half stays empty. qperf sends no totals.
struct Measurement {
  Results local;
  Results remote;
  Totals local_totals;
  Totals remote_totals;
  bool counts_copies = false;
  Histogram trips;
};

/// Runs this side of a test, from the end of the request to the end of the control connection.
Measurement measure(Session& session);

}  // namespace hawser::cli::perf
