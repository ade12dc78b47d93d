// The contract with the module that converts units.
#pragma once

#include <string>
#include <utility>

namespace hetra::modules {

/// The factor and the offset. A text that is no unit is an InvalidArgument, and two units of different
/// quantities are a DataError.
using Convert = std::pair<double, double>(const std::string& from, const std::string& to);

}  // namespace hetra::modules
