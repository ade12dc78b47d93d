// Brings learnwares that declare different units for a column into one.
#pragma once

#include "jobs/market/market.hpp"

namespace hetra::jobs {

/// Checks units that a user gives, and returns them under the table's own spelling of its columns.
learnware::Units checked_units(const learnware::Units& given, std::span<const std::string> columns,
                               std::span<const std::string> categories);

/// For each column that some learnware declares a unit for, the user's or else the most frequent.
learnware::Units common_units(std::span<const Layout> all, const learnware::Spec& user_spec, Notes& notes);

/// Whether it declares another unit than these for some column.
bool needs_converting(const learnware::Spec& spec, const learnware::Units& units);

/// The learnwares with their specifications in those units, or `stored` itself if none has another. One whose
/// unit does not convert is taken out of both, with a note; if that leaves none, it is a DataError.
std::shared_ptr<Learnwares> convert_specs(std::shared_ptr<Learnwares>& stored, const learnware::Units& units,
                                          Notes& notes);

/// Notes the recommended learnwares that take a column whose unit the user gave, and declare none themselves.
void note_undeclared_units(const Learnwares& all, const learnware::Recommendation& found,
                           const learnware::Spec& user_spec, Notes& notes);

}  // namespace hetra::jobs
