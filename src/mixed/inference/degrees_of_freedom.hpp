// The rule of nlme: a term that is constant within the levels of a factor has only those levels to go by, and
// any other has the rows. All are collective.
#pragma once

#include "mixed/inference/fit_result.hpp"

namespace hetra::diffs {

/// Of a coefficient that only differences between domains determine.
double df_between(const ReducedDomains& domains, Index subgroups);

/// Of all the fit's coefficients. `given` are the sums with the kept rows, and `domains` may be a working
/// model's.
void set_degrees_of_freedom(const ReducedDomains& domains, const Sums& given, const Estimates& estimates,
                            Fit& fit);

}  // namespace hetra::diffs
