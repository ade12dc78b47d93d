#include "jobs/market/guarantee.hpp"

#include <fmt/core.h>

#include "hetra/io/spec_file.hpp"
#include "hetra/spelling.hpp"

namespace hetra::jobs {

void GuaranteeSettings::declare(Options& options) {
  options.add("epsilon", epsilon, "Make the specification differentially private, with this budget");
  options.add("delta", delta, "The delta that goes with epsilon; by default 1e-5");
  options
      .add("schema", schema,
           R"(For epsilon, a JSON file of public bounds and levels: {"age": [0, 110], "sex": ["F", "M"]})")
      .form = "FILE";
}

void GuaranteeSettings::validate() const {
  if (epsilon && schema.empty()) {
    throw InvalidArgument(fmt::format("{} needs {}: bounds that are read from the table would give rows away",
                                      spelt("epsilon"), spelt("schema")));
  }
  if (!epsilon && (delta || !schema.empty()))
    throw InvalidArgument(fmt::format("{} needs {}", spelt(delta ? "delta" : "schema"), spelt("epsilon")));
}

learnware::SpecOptions GuaranteeSettings::added_to(learnware::SpecOptions options,
                                                   std::span<const std::string> used, bool are_needed) const {
  if (!epsilon) return options;
  options.guarantee = {*epsilon, delta.value_or(learnware::Guarantee().delta)};
  const learnware::Schema known = io::load_schema(schema);
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const auto& entry : known) names.push_back(entry.first);
  const auto places = match_columns(used, names);
  for (std::size_t j = 0; j < used.size(); ++j) {
    if (places[j] >= 0) options.schema[used[j]] = known.at(names[places[j]]);
    if (places[j] < 0 && are_needed)
      throw DataError(fmt::format("{} has no bounds or levels for the column '{}'; add them, or leave it out",
                                  schema, used[j]));
  }
  if (options.schema.empty()) throw DataError(schema + " has none of the table's columns");
  options.validate();
  return options;
}

}  // namespace hetra::jobs
