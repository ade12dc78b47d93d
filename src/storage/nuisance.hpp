// A DiffS model's link and nuisance parameters, as JSON.
#pragma once

#include "hetra/prediction.hpp"
#include "storage/design.hpp"

namespace hetra::io {

Json nuisance_to_json(const diffs::Model& model);
/// Into a model that has its family.
void read_nuisance(const Json& json, diffs::Model& model);

}  // namespace hetra::io
