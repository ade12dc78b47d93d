#include "storage/design.hpp"

#include <algorithm>
#include <array>

namespace hetra::io {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 3> kIntercepts{"varying", "global", "none"};

}  // namespace

Json design_to_json(const Design& design) {
  Json variables = Json::array();
  for (const auto& variable : design.variables) {
    variables.push_back(
        {{"column", variable.column}, {"varying", variable.varying}, {"levels", variable.levels}});
    if (!variable.unit.empty()) variables.back()["unit"] = variable.unit;
    if (variable.is_outcome) variables.back()["outcome"] = true;
  }
  return {{"domain", design.domain},
          {"response", design.response},
          {"intercept", kIntercepts.at(static_cast<std::size_t>(design.intercept))},
          {"variables", variables},
          {"time", design.time},
          {"dates", design.dates},
          {"weights", design.weights},
          {"formula", design.formula},
          {"groups", design.groups},
          {"bases", design.bases}};
}

Design design_from_json(const Json& json) {
  const auto* intercept =
      std::find(kIntercepts.begin(), kIntercepts.end(), json.at("intercept").get<std::string>());
  if (intercept == kIntercepts.end()) throw DataError("its intercept is of an unknown kind");
  Design design{json.at("domain").get<std::string>(),
                json.at("response").get<std::string>(),
                static_cast<Intercept>(intercept - kIntercepts.begin()),
                {},
                json.value("time", ""),
                json.value("dates", ""),
                json.value("weights", ""),
                json.value("formula", ""),
                json.value("groups", std::vector<std::string>()),
                json.value("bases", decltype(Design::bases)())};
  for (const Json& variable : json.at("variables")) {
    design.variables.push_back({variable.at("column").get<std::string>(), variable.at("varying").get<bool>(),
                                variable.at("levels").get<std::vector<std::string>>(),
                                variable.value("unit", ""), variable.value("outcome", false)});
  }
  if (!std::ranges::is_sorted(design.variables, {}, &Design::Variable::is_outcome) ||
      (!design.weights.empty() && (design.variables.empty() || !design.variables.back().is_outcome)))
    throw DataError("its response and weights are not its last variables");
  return design;
}

}  // namespace hetra::io
