#include "perf/output/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/quantity.hpp"

namespace hawser::cli::perf {
namespace {

constexpr double left = 84;
constexpr double right = 570;
constexpr double top = 12;
constexpr double bottom = 296;

// These stay apart for colour-blind readers, and on light and dark pages.
constexpr std::string_view colours[] = {"#2a7fd4", "#e6862a", "#1ba377", "#cc5fa0",
                                        "#8a6bd1", "#d6483b", "#8a8f33"};
constexpr std::string_view markers[] = {"m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
                                        "m-3.2-3.2h6.4v6.4h-6.4z", "m0-4.5l4.2 7.5h-8.4z",
                                        "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z", "m0 4.5l4.2-7.5h-8.4z"};

std::string_view colour(const Series& series) { return colours[series.look % std::size(colours)]; }

std::string marker(const Series& series, double x, double y, std::string_view tip) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}{}" fill="{}"><title>{}</title></path>)", x, y,
                     markers[series.look % std::size(markers)], colour(series), escaped(tip));
}

/// Every scale is logarithmic, and has a grid line at each whole step.
class Axis {
 public:
  Axis(Scale scale, bool bits, double from, double to) : scale_(scale), bits_(bits), from_(from), to_(to) {}

  void cover(double value) {
    low_ = std::min(low_, std::floor(step_of(value) + 1e-6));
    high_ = std::max(high_, std::ceil(step_of(value) - 1e-6));
  }
  /// Gives a lone value room.
  void settle() {
    if (high_ > low_) return;
    high_ += 1;
    if (scale_ != Scale::nines && (scale_ != Scale::sizes || low_ > 0)) low_ -= 1;
  }
  double place(double value) const {
    return from_ + (to_ - from_) * (step_of(value) - low_) / (high_ - low_);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    const int steps = static_cast<int>(high_ - low_);
    for (int step = 0; step <= steps; step += steps <= 10 ? 1 : steps <= 20 ? 2 : 4) {
      const double value = value_at(low_ + step);
      values.push_back(value);
      if (steps <= 3 && step < steps && scale_ != Scale::sizes && scale_ != Scale::nines) {
        values.insert(values.end(), {2 * value, 5 * value});
      }
    }
    return values;
  }

  std::string label(double value) const {
    // A power of ten that is a hair short would be shown in the unit below.
    const double nudged = value * (1 + 1e-9);
    switch (scale_) {
      case Scale::sizes:
        return value < 1024 ? fmt::format("{:.0f} B", value) : to_text(value, Quantity::size);
      case Scale::times:
        return to_text(nudged, Quantity::time);
      case Scale::rates:
        return to_text(nudged, Quantity::rate);
      case Scale::bandwidths:
        return to_text(nudged, Quantity::bandwidth, {.bits = bits_});
      case Scale::nines:
        break;
    }
    return fmt::format("{:.8g}%", value * 100);
  }

 private:
  double unit() const { return scale_ == Scale::bandwidths && bits_ ? 8 : 1; }
  double step_of(double value) const {
    if (scale_ == Scale::sizes) return std::log2(std::max(value, 1.0));
    return scale_ == Scale::nines ? -std::log10(1 - value) : std::log10(value * unit());
  }
  double value_at(double step) const {
    if (scale_ == Scale::sizes) return std::exp2(step);
    return scale_ == Scale::nines ? 1 - std::pow(10, -step) : std::pow(10, step) / unit();
  }

  Scale scale_;
  bool bits_;
  double from_;
  double to_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

std::string grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (const double value : x.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
        x.place(value), top, bottom, bottom + 18, x.label(value));
  }
  for (const double value : y.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
        y.place(value), left, right, left - 8, y.label(value));
  }
  return svg + '\n';
}

std::string line(const Series& series, const Axis& x, const Axis& y) {
  std::string path;
  std::string marks;
  for (const auto& [across, up] : series.points) {
    path += fmt::format("{:.1f},{:.1f} ", x.place(across), y.place(up));
    marks += marker(series, x.place(across), y.place(up),
                    fmt::format("{}\n{}: {}", series.name, x.label(across), y.label(up)));
  }
  return fmt::format("<polyline points=\"{}\" stroke=\"{}\"/>{}\n", path, colour(series), marks);
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    safe += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

std::string draw(const Chart& chart) {
  Axis x(chart.x, false, left, right);
  Axis y(chart.y, chart.bits, bottom, top);
  std::vector<Series> all = chart.series;
  for (Series& series : all) {
    std::erase_if(series.points, [](const auto& point) { return !(point.second > 0); });
    std::ranges::sort(series.points);
    for (const auto& [across, up] : series.points) {
      x.cover(across);
      y.cover(up);
    }
  }
  std::erase_if(all, [](const Series& series) { return series.points.empty(); });
  if (all.empty()) return "";
  x.settle();
  y.settle();

  std::string lines;
  std::string legend;
  for (const Series& series : all) {
    lines += line(series, x, y);
    legend += fmt::format(
        R"(<li><svg viewBox="0 0 24 12"><polyline points="0,6 24,6" stroke="{}"/>{}</svg>{}</li>)",
        colour(series), marker(series, 12, 6, series.name), escaped(series.name));
  }
  return fmt::format(
      "<figure><figcaption>{0}</figcaption>\n<svg viewBox=\"0 0 600 340\" role=\"img\" "
      "aria-label=\"{0}\">\n{1}{2}"
      "<text x=\"{3}\" y=\"335\" text-anchor=\"middle\">{4}</text></svg>\n<ul>{5}</ul></figure>\n",
      escaped(chart.title), grid(x, y), lines, (left + right) / 2, escaped(chart.x_title), legend);
}

}  // namespace hawser::cli::perf
