#pragma once

// The measuring loops, for anything that sends and receives one whole message at a time.

#include <concepts>

#include "perf/measure/meter.hpp"
#include "perf/session.hpp"

namespace hawser::cli::perf {

/// Both calls answer false when no message moved: the test is over, or a lossy pipe ran out of patience.
template <class T>
concept Pipe = requires(T pipe) {
  { pipe.send() } -> std::same_as<bool>;
  { pipe.receive() } -> std::same_as<bool>;
};

/// Times every round trip, from one send to the next. The clock is read while the message is on its way,
/// when this thread has nothing else to do, so the reading costs the trip nothing.
template <Pipe P>
void ping(P& pipe, Meter& meter) {
  if (!pipe.send()) return;
  for (Clock::time_point last = Clock::now(); meter.sending() && pipe.receive() && pipe.send();) {
    const Clock::time_point now = Clock::now();
    meter.time(now - std::exchange(last, now));
    meter.count(Counter::sent);
    meter.count(Counter::received);
  }
}

/// A pipe whose `receive` can be told to give up.
template <class T>
concept LossyPipe = Pipe<T> && requires(T pipe) { pipe.set_patience(Duration()); };

/// After a ping has gone unanswered: repeats it until one is answered, and then waits for the answers that
/// were only late, which would otherwise pass for answers to later pings. Returns how many there were.
template <LossyPipe P>
unsigned recover(P& pipe, Meter& meter, Duration patience) {
  const Clock::time_point first_sent = Clock::now() - patience;
  Clock::time_point last_sent;
  std::uint64_t missing = 0;
  do {
    if (!meter.sending()) return 0;
    meter.count(Counter::sent);
    ++missing;
    last_sent = Clock::now();
  } while (!pipe.send() || !pipe.receive());
  const Clock::time_point answered = Clock::now();
  unsigned late = 0;
  while (late < missing && pipe.receive()) ++late;
  meter.time(answered - (late > 0 ? first_sent : last_sent));
  meter.count(Counter::sent);
  meter.count(Counter::received, 1 + late);
  meter.count(Counter::unanswered, missing - late);
  return late;
}

/// Patience starts long, for an unknown path, and then follows the trips, so that each loss wastes little.
template <LossyPipe P>
void ping_despite_loss(P& pipe, Meter& meter) {
  Duration least = std::chrono::milliseconds(20);
  for (Duration patience = 10 * least; meter.sending();) {
    pipe.set_patience(patience);
    ping(pipe, meter);
    if (recover(pipe, meter, patience) > 0) least = 2 * patience;
    patience = std::max(least, Duration(static_cast<std::int64_t>(10 * meter.trips().mean())));
  }
}

template <Pipe P>
void echo(P& pipe, Meter& meter) {
  while (meter.receiving()) {
    if (!pipe.receive()) continue;
    if (pipe.send()) meter.count(Counter::sent);
    meter.count(Counter::received);
  }
}

/// Times operations that are over when they return, and that count themselves. Here reading the clock cannot
/// be hidden, so quick operations are timed only as often as keeps its cost under 1%.
template <class Operation>
void time_each(Meter& meter, Operation operation) {
  Duration reading = Duration::max();
  for (int i = 0; i < 32; ++i) {
    const Clock::time_point before = Clock::now();
    reading = std::min(reading, Clock::now() - before);
  }
  for (Duration typical{}; meter.sending();) {
    const Clock::time_point start = Clock::now();
    if (!operation()) return;
    const Duration taken = std::max(Clock::now() - start - reading, Duration(1));
    meter.time(taken);
    typical = typical == Duration() ? taken : std::min(taken, typical + typical / 8 + Duration(1));
    for (auto untimed = std::min<std::int64_t>(200 * reading / typical, 1000); untimed > 0; --untimed) {
      if (!operation()) return;
    }
  }
}

/// Counts small messages a few at a time, which keeps the counter's stores out of their way.
template <class Step>
void repeat(Meter& meter, Counter counter, std::uint64_t message_size, Step step) {
  const std::uint64_t batch = std::clamp<std::uint64_t>(4096 / (message_size + 1), 1, 32);
  while (counter == Counter::sent ? meter.sending() : meter.receiving()) {
    std::uint64_t moved = 0;
    while (moved < batch && step()) ++moved;
    meter.count(counter, moved);
  }
}

/// The loop of this side of the session's test.
template <Pipe P>
void drive(P& pipe, Meter& meter, const Session& session) {
  if (session.test.flow == Flow::ping_pong) {
    if (!session.is_client()) return echo(pipe, meter);
    if constexpr (LossyPipe<P>) {
      if (!session.test.family.reliable) return ping_despite_loss(pipe, meter);
    }
    return ping(pipe, meter);
  }
  if (session.is_client()) {
    repeat(meter, Counter::sent, session.settings.msg_size, [&pipe] { return pipe.send(); });
  } else {
    repeat(meter, Counter::received, session.settings.msg_size, [&pipe] { return pipe.receive(); });
  }
}

}  // namespace hawser::cli::perf
