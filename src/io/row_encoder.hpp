#pragma once

#include <map>

#include "hetra/io/regression.hpp"

namespace hetra::io {

constexpr const char* kInterceptName = "(Intercept)";

std::string level_term(const std::string& column, const std::string& level);

/// Turns one file's rows into values of the terms.
class RowEncoder {
 public:
  /// A variable, or a level, that has no term is read and checked all the same.
  RowEncoder(const Design& design, const diffs::Terms& terms, const TableReader& reader);

  /// The file's column for each variable.
  [[nodiscard]] const std::vector<Index>& columns() const { return columns_; }

  /// Each variable's term; -1 for a category.
  [[nodiscard]] const std::vector<Index>& places() const { return places_; }

  struct Outcome {
    Index missing = -1;  ///< a variable without a value
    Index unknown = -1;  ///< a category with a level that the design lacks
  };
  /// Writes [X Z] for the reader's current row. Text where a number belongs is a DataError.
  Outcome encode(const TableReader& reader, std::span<double> row) const;

 private:
  std::vector<Index> columns_;
  std::vector<Index> places_;  ///< of each number's term
  std::vector<std::map<std::string, Index, std::less<>>> levels_;
  Index intercept_ = -1;
};

[[noreturn]] void reject_unknown_level(const TableReader& reader, Index column);

}  // namespace hetra::io
