#pragma once

#include "hetra/io/regression.hpp"

namespace hetra::io {

/// By their declared order and then by name, without repeats. With `by_value`, as under a formula, levels
/// that are all numbers go by those, as in R.
void sort_levels(Design::Variable& variable, bool by_value);

/// Works out, as the rows go by, which columns are categories and what levels they have.
class DesignBuilder {
 public:
  /// The first file, which only rank 0 gives, decides what the patterns stand for and how the columns are
  /// spelt.
  DesignBuilder(Communicator& ranks, const TableReader* first, const RegressionColumns& columns);

  [[nodiscard]] const Design& design() const { return design_; }
  [[nodiscard]] bool has_kinds() const { return first_line_ > 0; }

  /// Tells numbers from categories by this row, which is the first without a missing value. `columns` are
  /// those of `columns_of`.
  void decide_kinds(const Batch& batch, Index row, std::span<const Index> columns);
  /// Takes a cell as a new level.
  void add_level(const Batch& batch, Index row, Index variable, Index column);

  /// While reading, every level has a term: the reference is known only at the end.
  [[nodiscard]] diffs::Terms all_terms() const;
  /// Joins the ranks' levels, and sorts them.
  void settle(Communicator& ranks);
  /// Without the reference levels.
  [[nodiscard]] diffs::Terms final_terms() const;

  /// While the rows are at hand, a global category may have many more levels.
  void allow_sparse(bool allows) { allows_sparse_ = allows; }

 private:
  void settle_dates(Communicator& ranks);
  void choose_variables(const TableReader& first, const RegressionColumns& columns);
  void take_formula(const TableReader& first, const RegressionColumns& columns);
  /// What the first rank has made of the columns.
  void take_chosen(std::string_view chosen);
  void take_orders(const TableReader& first, const RegressionColumns& columns);
  void require_ranking(const Design::Variable& response) const;
  [[nodiscard]] bool is_ranked(const Design::Variable& variable) const;
  void find_logical(Communicator& ranks);
  void decide_time(const Batch& batch, Index row, Index column);
  /// Whether a column whose levels label numbers gives those numbers.
  [[nodiscard]] bool needs_number(Index variable) const;
  void add_outcome(const std::string& column);
  [[nodiscard]] bool varies(const Design::Variable& variable) const;
  [[nodiscard]] std::size_t most_levels(const Design::Variable& variable) const;

  Design design_;
  bool keeps_references_;
  diffs::Distribution family_;
  bool allows_sparse_ = false;
  std::vector<bool> declared_;
  std::vector<std::string> asked_;  ///< the columns whose order the caller gave
  std::vector<std::string> logical_;
  std::set<std::string> in_bars_;  ///< the columns whose coefficients a formula lets vary
  Index first_line_ = 0;
};

}  // namespace hetra::io
