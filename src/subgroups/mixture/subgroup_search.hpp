// The search from start to end: the noise, the mixture on a sample and then on all domains, and its
// subgroups.
#pragma once

#include "mixed/solver/working_model.hpp"
#include "subgroups/mixture/mixture_search.hpp"
#include "subgroups/mixture/mode_merging.hpp"

namespace hetra::diffs {

struct FoundSubgroups {
  Dense basis;
  Eigen::VectorXd global;
  Noise noise;
  Dense plain_ratio;  ///< the sample's `rough_ratio`, unless the variances are given
  MergedModes modes;  ///< in that basis, and in units of that noise

  // Of this rank's domains.
  Membership membership;
  std::vector<bool> is_outlier;
  std::vector<double> weights;  ///< the common noise variance over each domain's own; empty if they are equal

  std::vector<TriedCount> tried;
  double stability = 1;  ///< one subgroup divides nothing, so it cannot be unstable
  double p_value = 1;    ///< of `valley_p_value`
};

/// Collective. `sample` is some or all of `all`. If the sums are a working model's, `laplace` has the last
/// word on the number of components and on each domain's place.
FoundSubgroups search_subgroups(Job& job, const ReducedDomains& sample, const ReducedDomains& all,
                                const MixtureOptions& options, Shape shape,
                                const DomainLikelihood::Basis* laplace);

}  // namespace hetra::diffs
