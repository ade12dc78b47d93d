#include "jobs/market/common_units.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {

using learnware::Units;

Units checked_units(const Units& given, std::span<const std::string> columns,
                    std::span<const std::string> categories) {
  Units units;
  for (const auto& [name, unit] : given) {
    if (match_columns({&name, 1}, categories)[0] >= 0)
      throw DataError(fmt::format("{} names '{}', which is a category", spelt("unit"), name));
    const Index place = match_columns({&name, 1}, columns)[0];
    if (place < 0) {
      const std::string* nearest = nearest_name(name, columns);
      throw DataError(fmt::format("{} names '{}', which is none of the columns in use{}", spelt("unit"), name,
                                  nearest != nullptr ? fmt::format("; the nearest is '{}'", *nearest) : ""));
    }
    units[columns[place]] = unit;
  }
  return units;
}

Units common_units(std::span<const Layout> all, const learnware::Spec& user_spec, Notes& notes) {
  std::map<std::string, std::map<std::string, Index>> counts;
  for (const auto& [spec, count] : all) {
    for (const auto& [column, unit] : spec->units) counts[folded(column)][unit] += count;
  }
  Units units;
  for (const auto& [column, unit] : user_spec.units) {
    if (counts.erase(folded(column)) > 0) units[folded(column)] = unit;
  }
  std::vector<std::string> assumed;
  for (const auto& [column, tally] : counts) {
    const std::string& unit = units[column] =
        std::ranges::max_element(tally, {}, &std::pair<const std::string, Index>::second)->first;
    if (const Index place = match_columns({&column, 1}, user_spec.columns)[0]; place >= 0)
      assumed.push_back(fmt::format("'{}' in {}", user_spec.columns[place], unit));
  }
  if (!assumed.empty()) {
    notes.push_back({NoteKind::AssumedUnits,
                     fmt::format("the table is taken to have the learnwares' units: {}; {} gives its own",
                                 first_few(assumed, 10), spelt("unit"))});
  }
  return units;
}

bool needs_converting(const learnware::Spec& spec, const Units& units) {
  return std::ranges::any_of(spec.units, [&](const auto& entry) {
    const auto wanted = units.find(folded(entry.first));
    return wanted != units.end() && wanted->second != entry.second;
  });
}

std::shared_ptr<Learnwares> convert_specs(std::shared_ptr<Learnwares>& stored, const Units& units,
                                          Notes& notes) {
  const auto has_other = [&](const learnware::Learnware& each) { return needs_converting(each.spec, units); };
  if (std::ranges::none_of(*stored, has_other)) return stored;
  auto kept = std::make_shared<Learnwares>();
  auto converted = std::make_shared<Learnwares>();
  std::vector<std::string> refused;
  std::string cause;
  for (const learnware::Learnware& each : *stored) {
    try {
      converted->push_back(
          {each.name, io::in_units(each.spec, units), nullptr, each.donor, each.reliance, each.version});
      kept->push_back(each);
    } catch (const DataError& error) {
      if (!each.donor) refused.push_back(each.name);
      if (!each.donor && cause.empty()) cause = fmt::format("in '{}', {}", each.name, error.what());
    }
  }
  if (std::ranges::all_of(*kept, &learnware::Learnware::donor)) throw DataError(cause);
  if (!refused.empty()) {
    notes.push_back({NoteKind::AssumedUnits, fmt::format("left out, as their units do not convert: {}; {}",
                                                         first_few(refused, 5), cause)});
  }
  stored = std::move(kept);
  return converted;
}

void note_undeclared_units(const Learnwares& all, const learnware::Recommendation& found,
                           const learnware::Spec& user_spec, Notes& notes) {
  for (const auto& entry : user_spec.units) {
    const std::string& column = entry.first;
    std::vector<std::string> names;
    for (const auto& match : found.matches) {
      const learnware::Spec& spec = all[match.learnware].spec;
      const auto is_it = [&](const auto& own) { return folded(own.first) == folded(column); };
      if (match_columns({&column, 1}, spec.columns)[0] >= 0 && std::ranges::none_of(spec.units, is_it))
        names.push_back(all[match.learnware].name);
    }
    if (names.empty()) continue;
    notes.push_back(
        {NoteKind::AssumedUnits,
         fmt::format("these learnwares declare no unit for '{}', and get it unconverted, in {}: {}", column,
                     entry.second, first_few(names, 5))});
  }
}

}  // namespace hetra::jobs
