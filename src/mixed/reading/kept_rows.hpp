// From the variables of all rows to a model's input: summaries where those suffice, and otherwise
// observations.
#pragma once

#include "mixed/formula/response.hpp"
#include "mixed/reading/row_buffer.hpp"
#include "support/given_subgroups.hpp"

namespace hetra::io {

/// Whether a global term of so many levels is better stored sparsely than in each domain's summary.
bool is_smaller_sparse(Index levels, Index domains);

/// The arguments must outlive it. The design, which is `data`'s, gains its bases unless `ranks` is null.
class KeptRows {
 public:
  KeptRows(const Context& context, const RowBuffer& rows, RegressionData& data, diffs::Family family,
           Communicator* ranks, bool with_references);

  /// Chooses the terms and their storage. Collective.
  void prepare_fit(KeepRows wish);
  void summarise(const diffs::Terms& terms);
  /// In the terms and factors of a fitted model.
  [[nodiscard]] diffs::Observations observations(const diffs::Model& model) const;

 private:
  [[nodiscard]] diffs::Levels levels_of(std::size_t grouping) const;
  [[nodiscard]] diffs::Observations observations(const diffs::Terms& terms,
                                                 std::vector<diffs::SparseTerms> sparse) const;
  [[nodiscard]] std::vector<double> picked(const std::vector<double>& values) const;
  void describe_response();

  const Context& context_;
  const RowBuffer& rows_;
  RegressionData& data_;
  diffs::Family family_;
  Communicator* ranks_;
  ModelTerms terms_;
  std::vector<Cells> variables_;
  TermValues values_;
  Response response_;
  std::vector<Index> used_;  ///< the rows that have a weight and trials
};

}  // namespace hetra::io
