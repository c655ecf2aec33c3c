#pragma once

#include <optional>

#include "perf/job.hpp"

namespace hawser::cli::perf {

struct Percentile {
  std::string_view name;
  double share;
};

inline constexpr Percentile percentiles[] = {{"min", 0},    {"p50", 0.5},    {"p90", 0.9},
                                             {"p99", 0.99}, {"p999", 0.999}, {"max", 1}};

/// What the counts of the two sides amount to. Times are in seconds.
struct Figures {
  explicit Figures(const Outcome& outcome);

  /// The latency that this share of the trips did not exceed.
  double quantile(double share) const noexcept;

  /// Each with what its peer counted on its behalf.
  Results local;
  Results remote;

  double latency = 0;
  double send_bandwidth = 0;
  double bandwidth = 0;
  double message_rate = 0;
  /// CPU time for each 10^9 bytes.
  double send_cost = 0;
  double receive_cost = 0;

  /// For a test that can lose messages.
  std::uint64_t lost = 0;
  double loss = 0;
  std::uint64_t verified = 0;
  std::optional<std::uint64_t> bytes_copied;

  const Histogram* trips;
  double seconds_per_sample;
};

/// Time that all of a side's CPUs together did not idle.
double cpu_time(const Results& side) noexcept;

}  // namespace hawser::cli::perf
