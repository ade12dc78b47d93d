// A table's rows as a fitted model takes them.
#pragma once

#include "mixed/formula/response.hpp"
#include "mixed/formula/variables.hpp"

namespace hetra::io {

struct ModelRow {
  enum class Status { Complete, Incomplete, NotEstimable };

  Status status = Status::Complete;
  std::string domain;
  std::span<const double> terms;
  diffs::RowDetails details;   ///< for a `diffs::Predictor`
  diffs::RowDetails numbered;  ///< for a `diffs::Simulator`, with a number for each new level too
  double response = NAN;       ///< as in `diffs::Observations`
};

/// The arguments must outlive it.
class ModelRows {
 public:
  struct Wanted {
    bool names = true;    ///< of the domains and of the further factors' levels
    bool effects = true;  ///< whether `details` has those levels
    bool response = false;
  };
  using Use = std::function<void(const ModelRow&)>;

  ModelRows(TableReader& reader, const Design& design, const diffs::Model& model, Wanted wanted);

  /// Calls `use` for each row. A category that the fit never saw is a DataError. Returns the notes on what
  /// was assumed.
  Notes read(const Use& use);

 private:
  void read(const Batch& batch, const Use& use);
  [[nodiscard]] Response responses(const Batch& batch) const;
  [[nodiscard]] Notes notes() const;
  void take_factors();
  std::vector<bool> estimable_rows(const TermValues& values, std::span<const Index> rows);
  /// Empty if it is missing, or not wanted.
  [[nodiscard]] std::string name_in(const Batch& batch, Index row, std::size_t grouping) const;
  void set_entries(const Batch& batch, const TermValues& values, Index row);
  double weight_of(const Batch& batch, Index row);

  TableReader& reader_;
  const Design& design_;
  const diffs::Model& model_;
  Wanted wanted_;
  ModelTerms terms_;
  Design inputs_;  ///< without what only a fit reads
  std::vector<Term> factors_, nuisance_terms_;
  std::vector<Index> columns_, groups_;
  Index weights_ = -1;
  bool lacks_weights_ = false;
  std::vector<std::unordered_map<std::string, Index>> levels_;  ///< of each random factor
  std::vector<Term> slope_terms_;                               ///< of all random factors
  Matrix slopes_;                                               ///< their values in the batch
  std::vector<SparseCoder> coders_;
  std::vector<double> sparse_values_;
  std::vector<diffs::RowDetails::Entry> entries_, numbered_;
  std::vector<Index> new_rows_;
  Index unestimable_rows_ = 0;
  std::string broken_alias_;
};

}  // namespace hetra::io
