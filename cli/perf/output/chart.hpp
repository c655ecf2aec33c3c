#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hawser::cli::perf {

/// Makes any text safe inside an HTML or SVG element or attribute.
std::string escaped(std::string_view text);

enum class Scale : std::uint8_t {
  sizes,       ///< Bytes, by powers of two.
  times,       ///< Seconds, by powers of ten.
  rates,       ///< Messages a second, by powers of ten.
  bandwidths,  ///< Bytes a second, by powers of ten.
  nines,       ///< A share, where each further nine is as far again: 0.9, 0.99, 0.999.
};

struct Series {
  std::string name;
  /// Picks the colour and the marker.
  std::size_t look = 0;
  std::vector<std::pair<double, double>> points;
};

struct Chart {
  std::string title;
  std::string x_title;
  Scale x;
  Scale y;
  bool bits = false;
  std::vector<Series> series;
};

/// A figure element with its legend, or nothing if there is no point to draw.
std::string draw(const Chart& chart);

}  // namespace hawser::cli::perf
