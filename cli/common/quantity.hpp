#pragma once

#include <cstdint>
#include <string>

namespace hawser::cli {

/// What a number stands for. Times and costs are given in seconds, sizes and bandwidths in bytes.
enum class Quantity : std::uint8_t { time, cost, bandwidth, rate, cpus, percent, count, size };

struct NumberStyle {
  unsigned precision = 3;  ///< Significant digits; those before the point are never dropped.
  bool one_unit = false;   ///< Always the smallest unit, and no commas.
  bool bits = false;       ///< Bandwidth in bits.
};

/// As in "64", "KiB" and "65,536".
struct Scaled {
  std::string number;
  std::string unit;
  std::string exact;
};

Scaled scale(double value, Quantity quantity, const NumberStyle& style = {});

/// As in "13.2 us".
std::string to_text(double value, Quantity quantity, const NumberStyle& style = {});

}  // namespace hawser::cli
