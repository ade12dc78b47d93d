// The passes over all rows, which stay in the back end's memory for a whole fit.
#pragma once

#include "core/job.hpp"
#include "core/staging.hpp"
#include "mixed/crossproducts/design.hpp"

namespace hetra::diffs {

/// What `backend::EliminateLevels` gives for the leading term, with r effects to a level.
struct EliminatedLevels {
  Matrix choleskys;  ///< r rows for each level, of r columns
  Matrix whitened;   ///< r rows for each level, as wide as the design
  Dense rest;        ///< the Gram matrix of the scaled rows, less what the levels explain; only on request
};

class Reweighting {
 public:
  Reweighting(const Job& job, const MixedDesign& design);

  /// Expands each row's log-likelihood at these effects, and returns the deviance plus the spherical effects'
  /// sum of squares. With `starts` that value means nothing.
  double expand(const Factors& factors, const Effects& effects, bool starts);
  /// On the rows of the last expansion.
  void eliminate(const Dense& factor, const Dense& spherical, bool wants_rest,
                 EliminatedLevels& levels) const;

  [[nodiscard]] const std::vector<backend::Expansion>& expansions() const { return expansions_; }
  [[nodiscard]] const std::vector<double>& predictors() const { return predictors_; }

 private:
  /// The offsets, with all that is neither dense nor of the leading term.
  [[nodiscard]] std::vector<double> sparse_predictors(const Factors& factors, const Effects& effects) const;
  [[nodiscard]] Dense gram_of(backend::Rows<const double> rows) const;

  const Job& job_;
  const MixedDesign& design_;
  backend::Backend& backend_;
  Input<> rows_, priors_, offsets_;
  backend::Buffer<Index> level_of_;
  backend::Buffer<double> scaled_;
  std::vector<backend::Expansion> expansions_;
  std::vector<double> predictors_;
};

}  // namespace hetra::diffs
