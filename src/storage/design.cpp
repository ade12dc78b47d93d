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
    if (!variable.order.empty()) variables.back()["order"] = variable.order;
    if (std::isfinite(variable.mean)) variables.back()["mean"] = variable.mean;
  }
  Json aliases = Json::array();
  for (const auto& [term, weights, tolerance] : design.aliases)
    aliases.push_back({{"term", term}, {"weights", weights}, {"tolerance", tolerance}});
  return {{"domain", design.domain},
          {"response", design.response},
          {"intercept", kIntercepts.at(static_cast<std::size_t>(design.intercept))},
          {"variables", variables},
          {"time", design.time},
          {"dates", design.dates},
          {"weights", design.weights},
          {"formula", design.formula},
          {"groups", design.groups},
          {"bases", design.bases},
          {"logical", design.logical},
          {"aliases", aliases},
          {"checksums", design.checksums},
          {"months", design.has_months},
          {"fractions", design.reads_fractions},
          {"zero", design.zero},
          {"dispersion", design.dispersion},
          {"visits", design.visits}};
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
                json.value("bases", decltype(Design::bases)()),
                json.value("logical", decltype(Design::logical)()),
                {},
                json.value("checksums", decltype(Design::checksums)()),
                json.value("months", false)};
  for (const Json& alias : json.value("aliases", Json::array())) {
    design.aliases.push_back({alias.at("term").get<std::string>(),
                              alias.at("weights").get<std::map<std::string, double>>(),
                              alias.at("tolerance").get<double>()});
  }
  for (const Json& variable : json.at("variables")) {
    design.variables.push_back({variable.at("column").get<std::string>(), variable.at("varying").get<bool>(),
                                variable.at("levels").get<std::vector<std::string>>(),
                                variable.value("unit", ""), variable.value("outcome", false),
                                variable.value("order", std::vector<std::string>()),
                                variable.value("mean", double{NAN})});
  }
  design.zero = json.value("zero", "");
  design.dispersion = json.value("dispersion", "");
  design.visits = json.value("visits", "");
  // A design without this key read a workbook's 4.5% as 0.045, so any percentages in it came from text.
  design.reads_fractions =
      json.value("fractions", std::ranges::count(design.variables, "%", &Design::Variable::unit) == 0);
  if (!std::ranges::is_sorted(design.variables, {}, &Design::Variable::is_outcome) ||
      (!design.weights.empty() && (design.variables.empty() || !design.variables.back().is_outcome)))
    throw DataError("its response and weights are not its last variables");
  return design;
}

}  // namespace hetra::io
