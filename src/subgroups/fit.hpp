#pragma once

#include "mixed/inference/fit_result.hpp"
#include "subgroups/mixture/true_mixture.hpp"

namespace hetra::diffs {

/// Collective. The mixture of the paper's model as it stands, with normal effects and one noise variance,
/// whose components are the subgroups. The pairwise search takes its variances.
Fit fit_paper_mixture(const Context& context, const Summaries& summaries, const MixtureOptions& options);

/// For the number of subgroups that the options ask for.
void require_enough_domains(Index domains, const MixtureOptions& options);

/// A search's fit with what lies behind it, which is in the centred columns and the order of the labels.
struct Search {
  Fit fit;
  Index components = 0;
  std::vector<Index> labels;
  std::vector<bool> is_outlier;
  Estimates estimates;
  Regression of_partition;  ///< the estimates before any allowance for doubt about the subgroups
};

/// `fit_mixture` for sums on one rank, with options that are valid and allow several subgroups. `truth` is
/// null unless the sums only approximate the likelihood.
Search search_sums(const Context& context, const Sums& sums, const MixtureOptions& options,
                   const TrueMixture* truth);

}  // namespace hetra::diffs
