// Units of columns and targets, by UDUNITS-2. Three capitals that it does not know, such as EUR, are a
// currency, which converts only to itself.
#pragma once

#include <memory>
#include <string>

#include "hetra/model.hpp"
#include "hetra/spec.hpp"

namespace hetra::io {

/// A value becomes factor * value + offset.
struct Conversion {
  double factor = 1;
  double offset = 0;
};

/// Whether this build has UDUNITS-2. Without it units can be declared, but not converted.
HETRA_API bool has_units();

/// Throws an InvalidArgument if the text is no unit.
HETRA_API void require_unit(const std::string& unit);

/// Units of different quantities are a DataError.
HETRA_API Conversion conversion(const std::string& from, const std::string& to);

/// For each column, from the specification's unit to the one that `units` gives for it, if any.
HETRA_API std::vector<Conversion> conversions(const learnware::Spec& spec, const learnware::Units& units);

/// The specification with each column that declares a unit in the one that `units` gives for it, if any.
HETRA_API learnware::Spec in_units(learnware::Spec spec, const learnware::Units& units);

/// The model that goes with `in_units(spec, units)`. `output` converts a regression's values.
HETRA_API std::shared_ptr<const learnware::Model> in_units(std::shared_ptr<const learnware::Model> model,
                                                           const learnware::Spec& spec,
                                                           const learnware::Units& units,
                                                           Conversion output = {});

}  // namespace hetra::io
