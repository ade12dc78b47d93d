// A model in the form that the back end fits in batches; shared/batch/design.hpp describes that.
#pragma once

#include "batches/refit.hpp"
#include "buffer.hpp"

namespace hetra::diffs {

class BatchPlan {
 public:
  /// Null for a model that only the solver of single fits takes, or takes faster. `row_of` is as in
  /// `Responses`.
  static std::unique_ptr<BatchPlan> of(const Refit& refit, std::span<const Index> row_of);

  BatchPlan(const Refit& refit, Index leading, std::span<const Index> row_of);

  /// Multiply-adds for one response, at the rate of a single fit's rows.
  [[nodiscard]] double operations() const;

  /// Copies it to the back end, which must outlive it.
  void send(backend::Backend& backend);
  /// Queues the fits of these columns, which are in the back end's memory.
  [[nodiscard]] backend::Buffer<double> start(backend::Picked<double> cells, Index count) const;
  /// Takes one response's row of their results. Returns false if it needs a single fit.
  bool record(const double* results, Index response, ResponseFits& fits) const;
  [[nodiscard]] Index result_columns() const { return on_host_.columns(); }

 private:
  /// Writes the term's standardised columns among the values, from this one on.
  void take_term(const Grouping& grouping, Index width, Index first_column);
  void take_variables(const RandomTerm& term, Covariance form, Index width);
  void take_fixed(Index first_column);
  void list_levels(const Grouping& leading);
  template <class Put>
  [[nodiscard]] backend::FitResponses task(const Put& put) const;

  const Refit& refit_;
  std::vector<Index> groupings_;  ///< in the order of the terms
  std::vector<Index> order_, source_rows_;
  std::vector<Index> free_;  ///< the fixed columns that the earlier ones do not explain
  Index intercept_ = -1;     ///< among those
  double deviance_shift_ = 0, log_priors_ = 0;
  int entries_ = 0, random_ = 0;
  std::vector<backend::BatchTerm> terms_;
  std::vector<int> variable_of_;
  std::vector<backend::BatchVariable> variables_;
  std::vector<Index> starts_, column_starts_;
  std::vector<std::int32_t> columns_, slots_;
  Dense values_, contrasts_;
  std::vector<double> priors_, trials_, offsets_, sums_, bases_, sizes_;
  std::vector<Index> ladder_;
  std::vector<Dense> grids_;
  backend::FitResponses on_host_{}, sent_{};
  backend::Backend* backend_ = nullptr;
  std::vector<backend::Buffer<std::byte>> buffers_;
};

}  // namespace hetra::diffs
