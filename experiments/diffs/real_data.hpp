// The paper's two real data sets.
#pragma once

#include <optional>

#include "diffs/problem.hpp"
#include "runner/run.hpp"

namespace hetra::experiments {

enum class Climate {
  /// Up to 2020, with NOAA's missing-value codes for August to December of that year read as data.
  AsPublished,
  Clean,
};

/// Monthly temperature in each division, a row for each month from January 1895. A quick run has 40
/// divisions.
Domains climate_domains(const Run& run, Climate version);

/// Each plastidial gene from the 21 others, of which the 12 whose coefficients differ most are the varying
/// ones.
/// No script can fetch these data, so without their file there are none, and a note says so.
std::optional<Domains> gene_domains(const Run& run);

/// Both variances at that of the residuals of each domain's own regression. The authors' likelihood is flat
/// in the effects' variance, and their results agree with this value for it.
diffs::Variances authors_variances(const Context& context, const diffs::Summaries& summaries);

}  // namespace hetra::experiments
