#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace hawser::cli::perf {

/// Counts values exactly up to 255, and above that in buckets less than 1% wide.
class Histogram {
 public:
  void add(std::uint64_t value) noexcept {
    ++buckets_[bucket_of(value)];
    ++count_;
    sum_ += value;
    smallest_ = std::min(smallest_, value);
    largest_ = std::max(largest_, value);
  }
  void add(const Histogram& other) noexcept;

  std::uint64_t count() const noexcept { return count_; }
  double mean() const noexcept {
    return count_ == 0 ? 0 : static_cast<double>(sum_) / static_cast<double>(count_);
  }
  /// The value that `share` of all values do not exceed. 0 and 1 give the exact extremes.
  double quantile(double share) const noexcept;

 private:
  static constexpr unsigned fine_bits = 7;

  static std::size_t bucket_of(std::uint64_t value) noexcept {
    const auto shift = static_cast<unsigned>(std::bit_width(value >> (fine_bits + 1)));
    return (std::size_t{shift} << fine_bits) + (value >> shift);
  }

  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>(bucket_of(UINT64_MAX) + 1);
  std::uint64_t count_ = 0;
  std::uint64_t sum_ = 0;
  std::uint64_t smallest_ = UINT64_MAX;
  std::uint64_t largest_ = 0;
};

}  // namespace hawser::cli::perf
