// From the variables of all rows to a model's summaries.
#pragma once

#include "mixed/formula/response.hpp"
#include "mixed/reading/row_buffer.hpp"
#include "support/given_subgroups.hpp"

namespace hetra::io {

/// Whether a global term of so many levels is better stored sparsely than in each domain's summary.
bool is_smaller_sparse(Index levels, Index domains);

/// Collective. R takes the constants of scale and its like before it drops rows, so the design gets them from
/// the rows that are kept and from the variables of those that were dropped, in which NaN is missing.
void fit_bases(Communicator& ranks, Design& design, std::span<const Cells> kept,
               std::vector<std::vector<double>> dropped, Index rows);

/// The arguments must outlive it. The design, which is `data`'s, gains its bases unless `ranks` is null.
class KeptRows {
 public:
  /// `variables` are the design's, and then its time.
  KeptRows(const Context& context, const RowBuffer& rows, std::vector<Cells> variables, RegressionData& data,
           diffs::Distribution family, Communicator* ranks, bool is_part);

  /// Chooses the terms and their storage. Collective.
  void summarise_for_fit(bool stores_sparsely, Keeps keeps);
  /// In the terms and factors of a fitted model.
  void summarise_for(const diffs::Model& model);
  /// The rows that have no weight, or no trials.
  [[nodiscard]] Index unused() const { return rows_.size() - std::ssize(used_); }

 private:
  /// Of these grouping columns together.
  [[nodiscard]] diffs::Levels levels_of(std::span<const Index> columns) const;
  /// Where the model has none, blocks of rows stand for them.
  [[nodiscard]] diffs::Levels domains() const;
  /// Sums the rows a few at a time, for a model that keeps none.
  [[nodiscard]] diffs::Summaries summed(const diffs::Terms& terms, const diffs::Structure& structure,
                                        const diffs::Levels& domains, Cells weights) const;
  void summarise(ModelTerms::Layout layout, Keeps keeps = Keeps::Summaries);
  void summarise_part();
  void fill(diffs::Factor& factor, std::size_t grouping) const;
  /// Of the rows that are used. `response` is one more variable.
  [[nodiscard]] Matrix values_of(std::vector<Term> terms, Cells response = {}) const;
  [[nodiscard]] std::vector<double> picked(Cells values) const;
  void describe_response();
  /// Their means, and the checksums.
  void describe_variables();

  const Context& context_;
  const RowBuffer& rows_;
  RegressionData& data_;
  diffs::Distribution family_;
  Communicator* ranks_;
  bool is_part_;
  ModelTerms terms_;
  std::vector<Cells> variables_;
  TermValues values_;
  Response response_;
  std::vector<Index> used_;  ///< the rows that have a weight and trials
};

}  // namespace hetra::io
