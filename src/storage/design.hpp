// A regression's design, as models and parts store it.
#pragma once

#include "hetra/io/regression.hpp"
#include "storage/json.hpp"

namespace hetra::io {

Json design_to_json(const Design& design);
Design design_from_json(const Json& json);

}  // namespace hetra::io
