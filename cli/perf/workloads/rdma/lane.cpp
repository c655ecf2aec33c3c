

#include "perf/workloads/loops.hpp"
#include "perf/workloads/rdma/engine.hpp"

namespace hawser::cli::perf::rdma {
namespace {

using namespace std::chrono_literals;

// How long a wait for completions goes without looking whether the test is over.
constexpr Duration glance = 25ms;

class RdmaLane final : public Lane {
 public:
  RdmaLane(Session& session, Variant variant)
      : session_(session), variant_(variant), engine_(session, variant, meter) {}

  void run() override {
    const Test& test = session_.test;
    if (test.flow == Flow::ping_pong) return drive(*this, meter, session_);
    if (test.flow == Flow::one_sided && !session_.is_client()) return;
    if (test.kind != Kind::latency) return flood();
    time_each(meter, [this] { return read(); });
  }

  void finish() override { engine_.disconnect(); }

  bool send() {
    if (!wait_until([this] { return engine_.room() > 0; })) return false;
    engine_.post(1, false);
    // Now, while the message is on its way.
    engine_.replenish();
    return true;
  }

  bool receive() {
    if (variant_.operation == Operation::write_poll) return watch_memory();
    if (!wait_until([this] { return engine_.arrived() > taken_; }, patience_)) return false;
    ++taken_;
    return true;
  }

  void set_patience(Duration patience) { patience_ = patience; }

 private:
  /// Keeps the send queue and the receive queue full, whichever of them this side of the test uses.
  void flood() {
    const bool sends = session_.is_client() || session_.test.flow == Flow::both_ways;
    const std::uint64_t wanted = session_.settings.no_msgs == 0 ? UINT64_MAX : session_.settings.no_msgs;
    while (meter.receiving() && (sends ? engine_.completed() : engine_.arrived()) < wanted) {
      while (sends && meter.sending() && engine_.posted() < wanted && engine_.room() > 0) {
        engine_.post(std::min(engine_.room(), wanted - engine_.posted()));
      }
      const std::uint64_t completed = engine_.completed();
      const std::uint64_t arrived = engine_.arrived();
      if (!engine_.progress(glance)) continue;
      engine_.replenish();
      count_completed(engine_.completed() - completed);
      meter.count(Counter::received, engine_.arrived() - arrived);
    }
  }

  bool read() {
    engine_.post(1);
    if (!wait_until([this] { return engine_.completed() == engine_.posted(); })) return false;
    count_completed(1);
    return true;
  }

  void count_completed(std::uint64_t count) {
    const bool reads = variant_.operation == Operation::read;
    meter.count(reads ? Counter::received : Counter::sent, count);
    if (reads || variant_.is_atomic())
      meter.count(reads ? Counter::peer_sent : Counter::peer_received, count);
  }

  template <class Condition>
  bool wait_until(Condition holds, Duration patience = Duration::max()) {
    for (Duration waited{}; !holds();) {
      if (!meter.receiving() || waited >= patience) return false;
      if (!engine_.progress(glance)) waited += glance;
    }
    return true;
  }

  bool watch_memory() {
    for (std::optional<Clock::time_point> since; meter.receiving();) {
      if (engine_.take_polled()) return true;
      // A long wait: the write may have failed or been lost.
      engine_.progress(no_wait);
      if (!since) since = Clock::now();
      if (Clock::now() - *since >= patience_) break;
    }
    return false;
  }

  const Session& session_;
  Variant variant_;
  Engine engine_;
  std::uint64_t taken_ = 0;
  Duration patience_ = Duration::max();
};

}  // namespace

std::unique_ptr<Lane> open_lane(Session& session, Variant variant) {
  return std::make_unique<RdmaLane>(session, variant);
}

}  // namespace hawser::cli::perf::rdma
