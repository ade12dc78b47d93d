// What the two readers of workbooks share.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "plugins/number_format.hpp"
#include "plugins/tables.hpp"

namespace hetra::modules {

/// One of the sheets of a workbook, or of the data sets of a transport file.
struct SheetName {
  std::string name;
  bool is_visible = true;  ///< and no chart
};

inline std::string listed(const std::vector<SheetName>& sheets) {
  std::string text;
  for (const SheetName& sheet : sheets) text += fmt::format("{}'{}'", text.empty() ? "" : ", ", sheet.name);
  return text;
}

/// The place of the one that the options name, in any letter case, or else of the first that is visible.
inline std::size_t chosen_sheet(const std::vector<SheetName>& sheets, const io::TableOptions& options) {
  const auto found = std::ranges::find_if(sheets, [&](const SheetName& sheet) {
    return options.sheet.empty() ? sheet.is_visible : folded(sheet.name) == folded(options.sheet);
  });
  if (found != sheets.end()) return found - sheets.begin();
  throw DataError(options.sheet.empty()
                      ? "it has no visible sheet"
                      : fmt::format("it has no sheet '{}', only {}", options.sheet, listed(sheets)));
}

/// Quotes also tell the text 4.5% from a number that is shown so.
inline std::string text_cell(std::string_view text) {
  if (text.find_first_of("\t\r\n\"%") == std::string_view::npos) return std::string(text);
  std::string quoted = "\"";
  for (const char byte : text) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

/// Collects cells in any order, and writes them as `ReadSheet` gives them.
class Sheet {
 public:
  using Place = std::pair<int, int>;  ///< the row and the column, from 0

  /// A program that writes formulas without computing them stores a placeholder as each one's result. Where
  /// all formulas of a column have such a result, they count as never computed.
  enum class Origin { Constant, Formula, MaybePlaceholder };

  void add(Place place, std::string text, Origin origin) {
    if (origin == Origin::Formula) computed_columns_.insert(place.second);
    if (text.empty() && origin != Origin::MaybePlaceholder) return;
    cells_.push_back({place, std::move(text), origin});
    columns_ = std::max(columns_, place.second + 1);
    rows_ = std::max(rows_, place.first + 1);
  }

  /// Cells that are merged down a column, as a group's name often is, hold their value at the top.
  void merge_down(Place top, int last_row) { merged_to_[top] = last_row; }

  std::string text() {
    // A stray entry in a sheet's far corner would otherwise take hours.
    constexpr double kMostCells = 1e8;
    if (static_cast<double>(rows_) * columns_ > kMostCells) {
      throw DataError(
          fmt::format("its sheet spans {} rows and {} columns, and at most 100 million cells are read; "
                      "delete stray cells, or save it as CSV",
                      rows_, columns_));
    }
    if (!std::ranges::is_sorted(cells_, {}, &Cell::place)) std::ranges::stable_sort(cells_, {}, &Cell::place);
    std::vector<std::pair<int, std::string_view>> above(columns_, {-1, ""});
    auto next = cells_.begin();
    std::string all;
    for (Place place{0, 0}; place.first < rows_; ++place.first) {
      for (place.second = 0; place.second < columns_; ++place.second) {
        auto& [last_row, value] = above[place.second];
        while (next != cells_.end() && next->place < place) ++next;
        if (place.first > last_row) {
          value = next != cells_.end() && next->place == place ? shown(*next) : "";
          if (const auto found = merged_to_.find(place); found != merged_to_.end()) last_row = found->second;
        }
        all.append(value) += place.second + 1 < columns_ ? '\t' : '\n';
      }
    }
    return all;
  }

 private:
  struct Cell {
    Place place;
    std::string text;
    Origin origin;
  };

  [[nodiscard]] std::string_view shown(const Cell& cell) const {
    const bool is_uncomputed =
        cell.origin == Origin::MaybePlaceholder && !computed_columns_.contains(cell.place.second);
    return is_uncomputed ? kUncomputed : cell.text;
  }

  std::vector<Cell> cells_;
  std::map<Place, int> merged_to_;
  std::set<int> computed_columns_;
  int rows_ = 0, columns_ = 0;
};

}  // namespace hetra::modules
