#pragma once

#include "hetra/io/regression.hpp"

namespace hetra::io {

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
  /// Joins the ranks' levels, sorts them, and leaves the references out.
  diffs::Terms final_terms(Communicator& ranks);

 private:
  void choose_variables(const TableReader& first, const RegressionColumns& columns);

  Design design_;
  std::vector<bool> declared_;
  Index first_line_ = 0;
};

}  // namespace hetra::io
