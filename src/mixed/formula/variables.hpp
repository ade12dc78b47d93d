// A design applied to a table: its variables as typed columns, and its terms as products of those.
#pragma once

#include <unordered_map>

#include "hetra/io/regression.hpp"
#include "mixed/formula/terms.hpp"
#include "tables/parsing/reading_notes.hpp"

namespace hetra::io {

using diffs::kInterceptName;

std::string level_term(const std::string& column, const std::string& level);

/// The factors of each global and then each varying term, where a reference level may have a term too.
std::vector<Term> factors_of(const Design& design, const diffs::Terms& terms);

/// Whether a logical column may hold it.
inline bool is_truth(double cell) { return cell == 0 || cell == 1 || std::isnan(cell); }

/// Whether the response is among the variables, as it is wherever all rows are kept.
inline bool has_outcomes(const Design& design) {
  return !design.formula.empty() || (!design.variables.empty() && design.variables.back().is_outcome);
}

/// The table's column for each of the design's variables, and then for its time if it has one.
std::vector<Index> columns_of(const Design& design, const TableReader& reader);

/// Adds what was assumed about the design's variables, which are these columns.
void add_notes(ReadingNotes& notes, const Design& design, const TableReader& reader,
               std::span<const Index> columns);

/// One batch's variables. The arguments must outlive it.
class Variables {
 public:
  /// Columns past the design's variables, which are its time and the response, are read as numbers.
  Variables(const Batch& batch, const Design& design, std::span<const Index> columns, int threads);

  /// For `evaluate_terms`. NaN is missing or no number, and the level -1 is one that the design lacks.
  [[nodiscard]] std::span<const Cells> cells() const { return cells_; }
  /// Whether each cell of the row had a value that the design knew at the start.
  [[nodiscard]] bool is_plain(Index row) const { return is_plain_[row] != 0; }

  struct Gaps {
    Index missing = -1;  ///< a variable, or the time, without a value
    Index unknown = -1;  ///< a category with a level that the design lacks
  };
  /// Text where a number belongs is a DataError, also in a variable that has no term.
  [[nodiscard]] Gaps inspect(Index row);
  /// After the design has gained a level of this category. `inspect` then gives it to the rows that have it.
  void learn_level(Index variable);
  [[noreturn]] void reject_unknown_level(Index row, Index variable) const;

 private:
  /// The variables and the time.
  [[nodiscard]] Index inputs() const;
  [[nodiscard]] bool is_category(Index variable) const;
  [[nodiscard]] bool is_date(Index variable) const;
  /// Such as 20200131 or 2019Q1, which is a date only as the rows' time.
  [[nodiscard]] bool is_compact_date(Index variable) const;
  void require_same_units() const;
  void require_same_scale(Index variable) const;
  void number_levels(Index variable);
  void read_dates(Index variable);
  [[noreturn]] void reject_cell(Index row, Index variable) const;

  const Batch& batch_;
  const Design& design_;
  std::span<const Index> columns_;
  std::vector<Cells> cells_;
  std::vector<std::vector<double>> copies_;  ///< of those that cannot be read in place
  std::vector<Labels> labels_;
  std::vector<std::unordered_map<std::string, double>> number_of_;  ///< each level of each category
  std::vector<char> is_plain_;
};

}  // namespace hetra::io
