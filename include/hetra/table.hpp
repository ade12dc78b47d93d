#pragma once

#include <span>
#include <string>
#include <vector>

#include "hetra/error.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

/// A `Table` in the caller's memory.
struct TableView {
  std::span<const std::string> columns;
  MatrixView values;
  // NOLINTNEXTLINE(readability-redundant-member-init): callers may leave it out, even with -Wextra.
  std::span<const std::string> categories = {};
};

/// Numbers in named columns. NaN is a missing cell.
struct Table {
  std::vector<std::string> columns;
  Matrix values;
  /// The text columns that stand here as a column "name=level" of zeros and ones for each level. A level
  /// without a column is zero throughout, where any other absent column is unknown.
  std::vector<std::string> categories = {};  // NOLINT(readability-redundant-member-init): as above

  operator TableView() const { return {columns, values, categories}; }
};

/// For each column the place among `categories` of the one that it is a level of, or -1.
HETRA_API std::vector<Index> match_categories(std::span<const std::string> columns,
                                              std::span<const std::string> categories);

/// For each wanted name its place among the available ones, or -1. An exact match comes first; failing
/// that, the only unclaimed name that differs in ASCII letter case or in Unicode's form alone. All of hetra
/// matches columns so.
HETRA_API std::vector<Index> match_columns(std::span<const std::string> wanted,
                                           std::span<const std::string> available);

/// The names that columns had before they were encoded: a category's stands once for all its levels.
HETRA_API std::vector<std::string> source_columns(std::span<const std::string> columns,
                                                  std::span<const std::string> categories);

/// A table's values in these columns: 0 for an absent level of its categories, and NaN for any other that it
/// lacks. A category's missing cell is NaN in all its levels.
HETRA_API Matrix align_columns(TableView table, std::span<const std::string> columns);

/// Each missing cell takes its column's mean, or 0 if the whole column is missing.
HETRA_API Matrix filled_with_means(TableView table);

}  // namespace hetra
