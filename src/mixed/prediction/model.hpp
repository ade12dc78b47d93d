#pragma once

#include <array>

#include "hetra/prediction.hpp"
#include "mixed/crossproducts/sums.hpp"

namespace hetra::diffs {

Model model_without_domains(const Terms& terms, const Fit& fit);

/// Adds a domain's sums to the model's products at `place`, which may be one past their end. Under serial
/// correlation its `series` stands for them.
void add_domain(Model& model, const Sums& sums, Index domain, Index place, std::span<const Matrix> series);
void add_series(Model& model, const Matrix& rows, Index place);

/// Adds to a row of `Model::support`, if the model has that.
void add_support(Model& model, Index place, const std::array<double, 3>& counts);

}  // namespace hetra::diffs
