// Notes on columns that a user may have under another name or in another unit.
#pragma once

#include "jobs/market/market.hpp"

namespace hetra::jobs {

/// Names the columns that are filled in.
void note_filled_columns(const learnware::Recommendation& found, Notes& notes);

/// Suggests renaming a column that no learnware takes, if a column that is lacked has a near name.
void suggest_renames(std::span<const std::string> lacked, std::span<const std::string> unused, Notes& notes);

/// Warns of each column whose values are far from those of every recommended learnware that takes it.
void note_far_values(const Learnwares& all, const learnware::Recommendation& found,
                     const learnware::Spec& user_spec, Notes& notes);

/// The columns that the recommended learnwares take and the user lacks.
std::vector<std::string> lacked_columns(const learnware::Recommendation& found);

}  // namespace hetra::jobs
