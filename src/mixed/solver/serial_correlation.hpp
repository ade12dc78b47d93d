// The correlation time of AR(1) noise, by the profile of the REML likelihood. series.hpp has the algebra.
#pragma once

#include <span>

#include "core/job.hpp"
#include "mixed/crossproducts/sums.hpp"

namespace hetra::diffs {

struct SerialCorrelation {
  double time = 0;  ///< 0 for independent noise
  Sums sums;        ///< of the decorrelated rows, if the time is positive
  Notes notes;
};

/// Collective. For the mixed model of the partition that the labels give. `isotropic` is as in REML.
SerialCorrelation estimate_serial_correlation(const Job& job, const Sums& sums, const MixtureOptions& options,
                                              std::span<const Index> labels, Covariance isotropic);

}  // namespace hetra::diffs
