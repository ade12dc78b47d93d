// From a mixture's components to subgroups. Components only describe a density: a skewed population
// takes several. So two are separate subgroups only if the density has a valley between them, and a handful
// of domains that lie apart are outliers.
#pragma once

#include "subgroups/mixture/mixture_likelihood.hpp"

namespace hetra::diffs {

struct MergedModes {
  Mixture mixture;                 ///< without the components of stray domains
  std::vector<Index> subgroup_of;  ///< for each component; every number below `count` occurs
  Index count = 0;
};

/// Of this rank's domains.
struct Membership {
  Matrix probabilities;  ///< of each subgroup
  std::vector<Index> labels;
  std::vector<double> distances;  ///< squared, from the most probable component
};

/// Each component as a subgroup.
MergedModes as_subgroups(Mixture mixture);

/// Joins the components that have no valley between them.
MergedModes join_modes(MixtureLikelihood& likelihood, Mixture mixture);

/// `probabilities`, of each component, stand in place of the likelihood's own unless they are empty.
Membership place_domains(MixtureLikelihood& likelihood, const MergedModes& modes,
                         const Matrix& probabilities = {});

/// Collective. Removes the subgroups with too few of these labels, and returns whether each was kept.
std::vector<bool> remove_strays(Communicator& ranks, MergedModes& modes, std::span<const Index> labels);

/// Collective. How many domains have each label below `count`. Others are not counted.
std::vector<double> count_labels(Communicator& ranks, std::span<const Index> labels, Index count);

}  // namespace hetra::diffs
