#include "frontends/cli/report/figures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "frontends/cli/report/page.hpp"
#include "support/unicode.hpp"

namespace hetra::cli {
namespace {

constexpr double kFigureWidth = 800;
constexpr double kPlotHeight = 340;
constexpr double kRowHeight = 24;
constexpr double kTopMargin = 10;
constexpr double kNameMargin = 220;
constexpr double kNumberMargin = 80;
constexpr double kLegendMargin = 150;
// Okabe and Ito's colours, which most colour-blind readers can tell apart. Further groups are grey.
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
constexpr const char* kGrey = "#a3abb5";

const char* colour_of(Index group) { return group < std::ssize(kColours) ? kColours.at(group) : kGrey; }

/// Cut between two characters, to fit a margin.
std::string shortened(std::string_view name, int characters) {
  std::string_view rest = name;
  for (int k = 0; k < characters && !rest.empty(); ++k) take_character(rest);
  return std::string(name.substr(0, name.size() - rest.size())) + (rest.empty() ? "" : "\u2026");
}

/// From values to places in a figure.
struct Axis {
  double first_place, last_place;
  double low = HUGE_VAL, high = -HUGE_VAL;
  double step = 1;

  void include(double value) {
    if (!std::isfinite(value)) return;
    low = std::min(low, value);
    high = std::max(high, value);
  }

  /// Widens the range to about five steps of 1, 2 or 5 times a power of ten.
  void settle() {
    if (low > high) low = high = 0;
    const double span = std::max(high - low, 1e-6 * std::abs(high));
    const double rough = std::isnormal(span) ? span / 6 : 1;
    const double power = std::pow(10.0, std::floor(std::log10(rough)));
    step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    low = std::floor(low / step) * step;
    high = std::max(low + step, std::ceil(high / step) * step);
  }

  [[nodiscard]] double place(double value) const {
    return first_place + (value - low) / (high - low) * (last_place - first_place);
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    // Adding zero turns -0 into 0.
    for (int k = 0; k < 12 && low + (k - 0.5) * step < high; ++k)
      values.push_back(std::round(low / step + k) * step + 0.0);
    return values;
  }
};

class Drawing {
 public:
  /// Draws the horizontal axis under a plot of this height.
  Drawing(const Axis& x, const std::string& title, double height)
      : title_(title), bottom_(kTopMargin + height) {
    for (const double tick : x.ticks()) {
      line(x.place(tick), kTopMargin, x.place(tick), bottom_, tick == 0 ? kGrey : "#e6eaee");
      text(x.place(tick), bottom_ + 14, "middle", fmt::format("{:.8g}", tick));
    }
    text((x.first_place + x.last_place) / 2, bottom_ + 36, "middle", shortened(title, 80));
  }

  void vertical_axis(const Axis& x, const Axis& y, const std::string& title) {
    for (const double tick : y.ticks()) {
      line(x.first_place, y.place(tick), x.last_place, y.place(tick), "#e6eaee");
      text(x.first_place - 8, y.place(tick), "end", fmt::format("{:.8g}", tick));
    }
    shapes_ += "<g transform=\"rotate(-90)\">";
    text(-bottom_ / 2, 12, "middle", shortened(title, 45));
    shapes_ += "</g>";
  }

  void legend(std::span<const std::string> groups) {
    for (Index k = 0; groups.size() > 1 && k < std::min(std::ssize(groups), std::ssize(kColours) + 1); ++k) {
      const double y = kTopMargin + 10 + 20 * static_cast<double>(k);
      circle(kFigureWidth - kLegendMargin + 20, y, colour_of(k), "");
      text(kFigureWidth - kLegendMargin + 32, y, "start",
           k < std::ssize(kColours) ? shortened(groups[k], 16) : "The others");
    }
  }

  void line(double x1, double y1, double x2, double y2, std::string_view colour, int width = 1) {
    shapes_ += fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}" stroke-width="{}"/>)", x1,
                           y1, x2, y2, colour, width);
  }
  void box(double x, double y, double width, double height, std::string_view colour) {
    shapes_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)", x, y,
                           width, height, colour);
  }
  void circle(double x, double y, std::string_view colour, std::string_view name) {
    shapes_ += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="{}" opacity=".75"><title>{}</title></circle>)", x, y,
        colour, escaped(name));
  }
  void text(double x, double y, std::string_view anchor, std::string_view words) {
    shapes_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" dy=".35em" text-anchor="{}">{}</text>)", x, y,
                           anchor, escaped(words));
  }
  /// Names a row, and returns its height in the figure.
  double row(std::size_t number, const std::string& name) {
    const double y = kTopMargin + kRowHeight * (static_cast<double>(number) + 0.5);
    text(kNameMargin - 8, y, "end", shortened(name, 30));
    return y;
  }

  [[nodiscard]] std::string svg() const {
    return fmt::format(R"(<svg role="img" aria-label="{}" width="{}" viewBox="0 0 {} {}">{}</svg>)",
                       escaped(title_), kFigureWidth, kFigureWidth, bottom_ + 48, shapes_);
  }

 private:
  std::string title_;
  double bottom_;
  std::string shapes_;
};

Axis axis_across(std::span<const Dot> dots, std::size_t groups) {
  Axis x{kNumberMargin, kFigureWidth - (groups > 1 ? kLegendMargin : 30)};
  for (const Dot& dot : dots) x.include(dot.x);
  x.settle();
  return x;
}

}  // namespace

std::string scatter_plot(std::span<const Dot> dots, const std::string& x_title, const std::string& y_title,
                         std::span<const std::string> groups) {
  const Axis x = axis_across(dots, groups.size());
  Axis y{kTopMargin + kPlotHeight, kTopMargin};
  for (const Dot& dot : dots) y.include(dot.y);
  y.settle();
  Drawing drawing(x, x_title, kPlotHeight);
  drawing.vertical_axis(x, y, y_title);
  for (const Dot& dot : dots) {
    if (std::isfinite(dot.x + dot.y))
      drawing.circle(x.place(dot.x), y.place(dot.y), colour_of(dot.group), dot.name);
  }
  drawing.legend(groups);
  return drawing.svg();
}

std::string histogram(std::span<const Dot> dots, const std::string& x_title, const std::string& y_title,
                      std::span<const std::string> groups) {
  constexpr double kHeight = 200;
  const Axis x = axis_across(dots, groups.size());
  const double bins = std::round((x.high - x.low) / x.step) * (dots.size() < 100 ? 2 : 5);
  std::map<double, std::map<Index, double>> counts;  // by bin and group
  for (const Dot& dot : dots) {
    if (std::isfinite(dot.x))
      ++counts[std::clamp(std::floor((dot.x - x.low) / (x.high - x.low) * bins), 0.0, bins - 1)][dot.group];
  }
  Axis y{kTopMargin + kHeight, kTopMargin, 0, 5};
  for (auto& [bin, stack] : counts) {
    double total = 0;
    for (auto& [group, count] : stack) count = total += count;
    y.include(total);
  }
  y.settle();
  Drawing drawing(x, x_title, kHeight);
  drawing.vertical_axis(x, y, y_title);
  const double width = (x.last_place - x.first_place) / bins;
  for (const auto& [bin, stack] : counts) {
    double below = y.place(0);
    for (const auto& [group, total] : stack) {
      drawing.box(x.first_place + bin * width + 0.5, y.place(total), width - 1, below - y.place(total),
                  colour_of(group));
      below = y.place(total);
    }
  }
  drawing.legend(groups);
  return drawing.svg();
}

std::string bar_chart(std::span<const Bar> bars, const std::string& title) {
  Axis x{kNameMargin, kFigureWidth - kNumberMargin, 0, 0};
  for (const Bar& bar : bars) x.include(bar.value);
  x.settle();
  Drawing drawing(x, title, kRowHeight * static_cast<double>(bars.size()));
  for (std::size_t k = 0; k < bars.size(); ++k) {
    const double y = drawing.row(k, bars[k].name);
    const double end = x.place(std::isfinite(bars[k].value) ? bars[k].value : 0);
    drawing.box(kNameMargin, y - 8, end - kNameMargin, 16, bars[k].stands_out ? colour_of(0) : kGrey);
    drawing.text(end + 6, y, "start", rounded(bars[k].value));
  }
  return drawing.svg();
}

std::string interval_plot(std::span<const Interval> intervals, const std::string& title) {
  Axis x{kNameMargin, kFigureWidth - kNumberMargin};
  for (const Interval& interval : intervals) {
    for (const double value : {interval.lower, interval.estimate, interval.upper}) x.include(value);
  }
  x.settle();
  Drawing drawing(x, title, kRowHeight * static_cast<double>(intervals.size()));
  for (std::size_t k = 0; k < intervals.size(); ++k) {
    const auto& [name, lower, estimate, upper, group] = intervals[k];
    const double y = drawing.row(k, name);
    if (std::isfinite(upper - lower)) drawing.line(x.place(lower), y, x.place(upper), y, colour_of(group), 2);
    if (std::isfinite(estimate)) drawing.circle(x.place(estimate), y, colour_of(group), rounded(estimate));
  }
  return drawing.svg();
}

}  // namespace hetra::cli
