// Results as words, with the control characters in names escaped.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hetra/matrix.hpp"
#include "hetra/note.hpp"

namespace hetra::jobs {

using TextRows = std::vector<std::vector<std::string>>;

/// Lines with the cells in columns. `alignment` has a '<' or '>' for each.
std::string aligned(TextRows rows, std::string_view alignment);

/// "a, b, c and 4 more"
std::string first_few(const std::vector<std::string>& names, std::size_t shown);

/// "1 row", "2 rows"
std::string counted(Index count, std::string_view noun);

/// Names are kept as typed, but two that differ only in letter case, or as 1 and 1.0 do, are more often a
/// typo than two things.
void note_similar_names(std::span<const std::string> names, const std::string& kind, Notes& notes);

}  // namespace hetra::jobs
