// Results as words and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "hetra/context.hpp"

namespace hetra::jobs {

using Json = nlohmann::ordered_json;
using Notes = std::vector<std::string>;
using TextRows = std::vector<std::vector<std::string>>;

/// On one line. Only a path can fail to be UTF-8, and then gets replacement characters.
std::string json_text(const Json& json);

/// Adds "backend", "backend_reason" and "seconds" to a result.
void add_report(Json& object, const Report& report);

/// Lines with the cells in columns. `alignment` has a '<' or '>' for each.
std::string aligned(const TextRows& rows, std::string_view alignment);

/// "a, b, c and 4 more"
std::string first_few(const std::vector<std::string>& names, std::size_t shown);

/// "1 row", "2 rows"
std::string counted(Index count, std::string_view noun);

/// Names are kept as typed, but two that differ only in letter case are more often a slip than two things.
void note_similar_names(std::span<const std::string> names, const std::string& kind, Notes& notes);

}  // namespace hetra::jobs
