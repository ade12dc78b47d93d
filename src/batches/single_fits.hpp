// The responses that no batch takes, or that it has left in doubt, go to the solver of single fits.
#pragma once

#include "batches/refit.hpp"

namespace hetra::diffs {

struct SingleFit {
  Summaries summaries;
  Fit fit;
  std::vector<Alias> aliases;  ///< that its own rows have
};

/// To the rows in which the response, which has a value for each, is not blank. The context has no ranks.
SingleFit fit_alone(const Context& context, const Refit& refit, std::span<const double> response);

/// Records that fit, or the reason for which there is none.
void record_single(const Context& context, const Refit& refit, std::span<const double> response, Index place,
                   ResponseFits& fits);

constexpr const char* kBlankResponse = "the response is blank in every row";

}  // namespace hetra::diffs
