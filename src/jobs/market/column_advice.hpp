// Notes on columns and levels that a user may have under another name or in another unit.
#pragma once

#include "jobs/market/column_sketch.hpp"
#include "jobs/market/user_table.hpp"

namespace hetra::jobs {

/// Names the columns that are filled in.
void note_filled_columns(const learnware::Recommendation& found, Notes& notes);

/// Suggests renaming a column or a level that no learnware takes, if one that the user lacks has a near name
/// or like values. `mine` are all her columns. `theirs` are those of some learnwares, and may be none.
void suggest_renames(const Sketches& mine, const Vocabulary& vocabulary, const Sketches& theirs,
                     Notes& notes);

/// Says what to do about the columns that are far from the learnwares'.
void note_far_values(const learnware::Recommendation& found, const learnware::Spec& user_spec, Notes& notes);

}  // namespace hetra::jobs
