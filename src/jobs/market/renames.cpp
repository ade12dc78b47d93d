#include "jobs/market/renames.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "support/names.hpp"

namespace hetra::jobs {
namespace {

bool has(std::span<const std::string> columns, const std::string& name) {
  return match_columns({&name, 1}, columns)[0] >= 0;
}

/// The column "name=level" that an entry stands for, under the column's new name; empty if it is not for a
/// level. The column may be given by either name, and both it and the level may hold colons.
std::string level_column(const std::string& mine, std::span<const std::string> columns,
                         const Renames& renames) {
  if (has(columns, mine)) return "";
  for (auto colon = mine.find(':'); colon != std::string::npos; colon = mine.find(':', colon + 1)) {
    const std::string name = renamed(mine.substr(0, colon), renames);
    const auto is_it = [&](const std::string& column) {
      return folded(renamed(column, renames)) == folded(name);
    };
    if (std::ranges::any_of(columns, is_it)) return name + "=" + mine.substr(colon + 1);
  }
  return "";
}

void rename_levels(learnware::Spec& spec, const Renames& levels, const std::string& source) {
  const auto columns = spec.columns;
  const auto category = match_categories(columns, spec.categories);
  for (const auto& [column, level] : levels) {
    const Index place = match_columns({&column, 1}, columns)[0];
    if (place < 0 || category[place] < 0)
      throw DataError(fmt::format("{} has no level '{}' to rename", source, column));
    spec.columns[place] = spec.categories[category[place]] + "=" + level;
  }
  for (const std::string& column : std::span(spec.columns).first(levels.empty() ? 0 : columns.size())) {
    if (std::ranges::count(spec.columns, column) > 1)
      throw DataError(
          fmt::format("{} would have the level '{}' twice; join them in the table", source, column));
  }
}

}  // namespace

std::string renamed(const std::string& name, const Renames& renames) {
  for (const auto& [mine, theirs] : renames) {
    if (folded(mine) == folded(name)) return theirs;
  }
  return name;
}

learnware::Spec renamed(learnware::Spec spec, const Renames& renames, const std::string& source) {
  if (renames.empty()) return spec;
  const auto sources = source_columns(spec.columns, spec.categories);
  Renames levels;
  for (const auto& [mine, theirs] : renames) {
    const auto gets_it = [&, wanted = folded(theirs)](const std::string& name) {
      return folded(renamed(name, renames)) == wanted;
    };
    if (const std::string column = level_column(mine, sources, renames); !column.empty()) {
      levels[column] = theirs;
    } else if (!has(sources, mine)) {
      throw DataError(fmt::format("{} has no column '{}' to rename", source, mine));
    } else if (std::ranges::count_if(sources, gets_it) > 1) {
      throw DataError(fmt::format("{}: '{}' cannot be renamed to '{}', since another column has that name",
                                  source, mine, theirs));
    }
  }
  const auto category = match_categories(spec.columns, spec.categories);
  for (std::size_t j = 0; j < spec.columns.size(); ++j) {
    const std::string name = category[j] < 0 ? spec.columns[j] : spec.categories[category[j]];
    spec.columns[j].replace(0, name.size(), renamed(name, renames));
  }
  for (auto* names : {&spec.categories, &spec.partial_categories}) {
    for (std::string& name : *names) name = renamed(name, renames);
  }
  for (const auto& [name, unit] : std::exchange(spec.units, {})) spec.units[renamed(name, renames)] = unit;
  rename_levels(spec, levels, source);
  return spec;
}

Renames rename_columns(io::TableReader& reader, const Renames& renames, bool must_have) {
  std::map<Index, std::string> by_place;
  Renames levels;
  for (const auto& [mine, theirs] : renames) {
    if (const std::string column = level_column(mine, reader.columns(), renames); !column.empty()) {
      levels[column] = theirs;
    } else if (must_have || has(reader.columns(), mine)) {
      by_place[reader.find(mine)] = theirs;
    }
  }
  reader.rename(by_place);
  return levels;
}

bool concerns(const std::string& mine, std::span<const std::string> columns, const Renames& renames) {
  return has(columns, mine) || !level_column(mine, columns, renames).empty();
}

}  // namespace hetra::jobs
