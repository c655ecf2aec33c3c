#pragma once

#include <future>
#include <list>

#include "support/suite.hpp"

// Endless traffic of each kind, checked as it arrives, for faults to strike in the middle of.

namespace hawser::test {

enum class Flow : std::uint8_t { messages, slow_stream, conversation, polled, bulk, remote };
inline constexpr std::array all_flows{Flow::messages, Flow::slow_stream, Flow::conversation,
                                      Flow::polled,   Flow::bulk,        Flow::remote};

struct Progress {
  std::atomic<std::uint64_t> steps = 0;
  std::atomic<bool> enough = false;
};

/// Runs one end of a flow. The leader goes on until it has had enough; then the two compare counts and close.
/// An error of the library is thrown as `Exception`, and a broken promise as another exception.
void run_flow(Flow flow, bool leads, Connection& connection, Progress& progress);

/// Every flow in both directions, each on a connection and a thread of its own.
class AllTraffic {
 public:
  /// One side passes a `Stage` and the other its `Peer`.
  explicit AllTraffic(Stage& stage, const Options& options = narrow());
  explicit AllTraffic(Peer& peer, const Options& options = narrow());
  /// Both sides in this process.
  AllTraffic();
  AllTraffic(const AllTraffic&) = delete;
  AllTraffic& operator=(const AllTraffic&) = delete;
  ~AllTraffic();

  /// A window that every flow soon fills.
  static Options narrow() { return {.window = 32 << 10}; }

  /// Waits until each flow that is led from here has moved on.
  void await_progress();
  /// Lets each flow move on once more, and end in order.
  void finish();

 private:
  struct End {
    Flow flow;
    bool leads;
    Connection connection;
    Progress progress;
    std::future<void> outcome;
  };

  void open(bool first, const std::function<Connection()>& connect);
  void start();

  std::list<End> ends_;
};

}  // namespace hawser::test
