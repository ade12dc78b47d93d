#pragma once

#include <array>

#include "hetra/prediction.hpp"
#include "mixed/crossproducts/sums.hpp"

namespace hetra::diffs {

Model model_without_domains(const Terms& terms, const Fit& fit);

/// Adds a domain's rows to the model's products and series at `place`, which may be one past their end. If
/// the model has serial correlation, the rows must have times.
void add_domain(Model& model, const Sums& sums, Index domain, Index place);

/// Adds to a row of `Model::support`, if the model has that.
void add_support(Model& model, Index place, const std::array<double, 3>& counts);

}  // namespace hetra::diffs
