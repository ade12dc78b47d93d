// Figures as SVG. They escape their text, and leave out values that are not finite.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::cli {

struct Dot {
  double x, y;
  Index group;
  std::string name;  ///< shown under the pointer
};

struct Bar {
  std::string name;
  double value;
  bool stands_out = true;
};

struct Interval {
  std::string name;
  double lower, estimate, upper;
  Index group;
};

/// Each group has a colour. With two or more, `groups` are their names in a legend.
std::string scatter_plot(std::span<const Dot> dots, const std::string& x_title, const std::string& y_title,
                         std::span<const std::string> groups);
/// Of the dots' x, stacked by group.
std::string histogram(std::span<const Dot> dots, const std::string& x_title, const std::string& y_title,
                      std::span<const std::string> groups);
/// The values are not negative.
std::string bar_chart(std::span<const Bar> bars, const std::string& title);
std::string interval_plot(std::span<const Interval> intervals, const std::string& title);

}  // namespace hetra::cli
