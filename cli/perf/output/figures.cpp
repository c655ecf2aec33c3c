#include "perf/output/figures.hpp"

namespace hawser::cli::perf {
namespace {

double ratio(double amount, double whole) { return whole > 0 ? amount / whole : 0; }
double ratio(std::uint64_t amount, double whole) { return ratio(static_cast<double>(amount), whole); }

Results with_share_from(const Results& peer, Results side) {
  const auto add = [](Traffic& to, const Traffic& more) {
    to = {to.bytes + more.bytes, to.messages + more.messages, to.errors + more.errors};
  };
  add(side.sent, peer.peer_sent);
  add(side.received, peer.peer_received);
  return side;
}

/// qperf's rule: one side's amount goes by the time given for it, and two sides' by the mean of the times.
double qperf_rate(std::uint64_t local, double local_time, std::uint64_t remote, double remote_time) {
  if (local_time == 0 || remote_time == 0) return 0;
  if (local == 0) return ratio(remote, remote_time);
  return remote == 0 ? ratio(local, local_time) : ratio(local + remote, (local_time + remote_time) / 2);
}

void rate_like_qperf(Figures& figures) {
  const Results& local = figures.local;
  const Results& remote = figures.remote;
  const double here = local.seconds();
  const double there = remote.seconds();
  figures.latency = ratio(here, static_cast<double>(local.received.messages + remote.received.messages));
  figures.send_bandwidth = qperf_rate(local.sent.bytes, here, remote.sent.bytes, there);
  figures.bandwidth = qperf_rate(local.received.bytes, here, remote.received.bytes, there);
  figures.message_rate = qperf_rate(local.received.messages, there, remote.received.messages, here);
}

// Our two sides time windows of their own, so each count goes by the clock of the side that made it.
void rate_each_side(Figures& figures, const Measurement& measurement, double legs) {
  for (const Results* side : {&measurement.local, &measurement.remote}) {
    figures.send_bandwidth += ratio(side->sent.bytes + side->peer_sent.bytes, side->seconds());
    figures.bandwidth += ratio(side->received.bytes + side->peer_received.bytes, side->seconds());
    figures.message_rate += ratio(side->received.messages + side->peer_received.messages, side->seconds());
  }
  figures.latency =
      ratio(measurement.local.seconds(), static_cast<double>(measurement.local.received.messages) * legs);
}

void find_costs(Figures& figures) {
  for (const auto& [from, to] :
       {std::pair(&figures.local, &figures.remote), {&figures.remote, &figures.local}}) {
    if (from->received.bytes != 0 || to->sent.bytes != 0 || from->seconds() == 0 || to->seconds() == 0)
      continue;
    figures.send_cost += ratio(cpu_time(*from) * 1e9, static_cast<double>(from->sent.bytes));
    figures.receive_cost += ratio(cpu_time(*to) * 1e9, static_cast<double>(to->received.bytes));
  }
}

void find_loss(Figures& figures, const Outcome& outcome) {
  const Totals& here = outcome.measurement.local_totals;
  const Totals& there = outcome.measurement.remote_totals;
  std::uint64_t sent = here.sent + there.sent;
  std::uint64_t arrived = here.received + there.received;
  if (outcome.job.test->kind == Kind::latency) {
    arrived = here.received;
    sent = arrived + here.unanswered;
  } else if (!outcome.extended) {
    sent = figures.local.sent.messages + figures.remote.sent.messages;
    arrived = figures.local.received.messages + figures.remote.received.messages;
  }
  figures.lost = sent - std::min(sent, arrived);
  figures.loss = ratio(figures.lost, static_cast<double>(sent));
}

}  // namespace

Figures::Figures(const Outcome& outcome)
    : local(with_share_from(outcome.measurement.remote, outcome.measurement.local)),
      remote(with_share_from(outcome.measurement.local, outcome.measurement.remote)),
      verified(outcome.measurement.local_totals.verified + outcome.measurement.remote_totals.verified),
      trips(&outcome.measurement.trips) {
  const Test& test = *outcome.job.test;
  const double legs = test.flow == Flow::ping_pong ? 2 : 1;
  seconds_per_sample = 1e-9 / legs;
  outcome.extended ? rate_each_side(*this, outcome.measurement, legs) : rate_like_qperf(*this);
  latency *= static_cast<double>(outcome.job.local.parallel);
  find_costs(*this);
  if (const Measurement& measured = outcome.measurement; measured.counts_copies) {
    bytes_copied = measured.local_totals.copied + measured.remote_totals.copied;
  }
  if (!test.family.reliable) find_loss(*this, outcome);
  // The timed stretch cuts trips at both its ends and includes the waits for lost ones, so it is not used
  // where every trip has been timed.
  if (test.flow == Flow::ping_pong && trips->count() != 0) latency = trips->mean() * seconds_per_sample;
}

double Figures::quantile(double share) const noexcept {
  const double sampled = trips->quantile(share) * seconds_per_sample;
  // A sample can miss the extremes, which lie on either side of the mean.
  return share == 0 ? std::min(sampled, latency) : share == 1 ? std::max(sampled, latency) : sampled;
}

double cpu_time(const Results& side) noexcept {
  using enum Timer;
  double total = 0;
  for (const Timer busy : {user, nice, system, iowait, irq, softirq, steal}) total += side.seconds(busy);
  return total;
}

}  // namespace hawser::cli::perf
