// A user's names for columns and levels, as the learnwares have them. "MINE=THEIRS" renames a column, and
// "COLUMN:MINE=THEIRS" one of its levels.
#pragma once

#include <map>

#include "hetra/io/table_reader.hpp"
#include "hetra/spec.hpp"

namespace hetra::jobs {

using Renames = std::map<std::string, std::string>;

/// The name that a column has after renaming.
std::string renamed(const std::string& name, const Renames& renames);

/// A name that the specification lacks is a DataError.
learnware::Spec renamed(learnware::Spec spec, const Renames& renames, const std::string& source);

/// Renames those of the columns that the table has. If `must_have`, any other is a DataError. Returns the new
/// names of levels, as `FeatureOptions` takes them.
Renames rename_columns(io::TableReader& reader, const Renames& renames, bool must_have);

/// Whether an entry of the renames is for one of these columns, or for a level of one.
bool concerns(const std::string& mine, std::span<const std::string> columns, const Renames& renames);

}  // namespace hetra::jobs
