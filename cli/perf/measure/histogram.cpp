#include "perf/measure/histogram.hpp"

#include <cmath>

namespace hawser::cli::perf {

void Histogram::add(const Histogram& other) noexcept {
  for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  sum_ += other.sum_;
  smallest_ = std::min(smallest_, other.smallest_);
  largest_ = std::max(largest_, other.largest_);
}

double Histogram::quantile(double share) const noexcept {
  if (count_ == 0) return 0;
  const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_)));
  if (rank <= 1) return static_cast<double>(smallest_);
  if (rank >= count_) return static_cast<double>(largest_);
  std::size_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
  const std::size_t shift = std::max<std::size_t>(bucket >> fine_bits, 1) - 1;
  const std::uint64_t first = (bucket - (shift << fine_bits)) << shift;
  const std::uint64_t middle = first + (std::uint64_t{1} << shift) / 2;
  return static_cast<double>(std::clamp(middle, smallest_, largest_));
}

}  // namespace hawser::cli::perf
