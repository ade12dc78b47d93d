#pragma once

#include <string>
#include <string_view>

#include "jobs/text.hpp"

namespace hetra::cli {

/// Text as it must stand in HTML or SVG to show as it is.
std::string escaped(std::string_view text);

/// To four digits, and a dash for NaN.
std::string rounded(double value);

/// One HTML page that fetches nothing and runs nothing. It escapes all the text that it is given.
class Page {
 public:
  Page(std::string_view title, std::string_view subtitle);

  /// The main finding, in a box.
  void verdict(std::string_view text, bool is_warning);
  void warnings(const Notes& notes);
  void heading(std::string_view text);
  void paragraph(std::string_view text);
  /// The first row is the header. `alignment` has a '<' or '>' for each column.
  void table(const jobs::TextRows& rows, std::string_view alignment);
  /// The same, closed until its title is clicked.
  void folded_table(std::string_view title, const jobs::TextRows& rows, std::string_view alignment);
  /// `svg` comes from figures.hpp.
  void figure(std::string_view svg, std::string_view caption);

  [[nodiscard]] std::string html() const;

 private:
  std::string title_, body_;
};

}  // namespace hetra::cli
