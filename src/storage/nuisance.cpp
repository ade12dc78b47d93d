#include "storage/nuisance.hpp"

namespace hetra::io {
namespace {

Json submodel_to_json(const diffs::Submodel& part) {
  Json estimates = Json::array();
  for (const diffs::Coefficient& each : part.coefficients) estimates.push_back(each.estimate);
  return {{"terms", part.terms}, {"estimates", estimates}};
}

diffs::Submodel submodel_from_json(const Json& json) {
  diffs::Submodel part{json.at("terms").get<std::vector<std::string>>()};
  for (const double estimate : json.at("estimates").get<std::vector<double>>())
    part.coefficients.push_back({estimate, NAN});
  return part;
}

}  // namespace

Json nuisance_to_json(const diffs::Model& model) {
  const diffs::Nuisance& own = model.nuisance;
  return {{"link", diffs::name_of(model.family.link)},
          {"hurdle", model.family.zeros == diffs::Zeros::Hurdle},
          {"dispersion", submodel_to_json(own.dispersion)},
          {"zero", submodel_to_json(own.zero)},
          {"thresholds", submodel_to_json(own.thresholds)},
          {"categories", own.categories},
          {"visits", own.visits},
          {"visit_covariance", rows_to_json(own.visit_covariance)},
          {"noise_variance", own.noise},
          {"overdispersion",
           {own.overdispersion.linear, own.overdispersion.quadratic, own.overdispersion.pearson}}};
}

void read_nuisance(const Json& json, diffs::Model& model) {
  const auto names = diffs::link_names();
  const auto link = std::ranges::find(names, json.at("link").get<std::string>());
  if (link == names.end()) throw DataError("its link is of an unknown kind");
  const auto excess = json.at("overdispersion").get<std::array<double, 3>>();
  model.nuisance = {submodel_from_json(json.at("dispersion")),
                    submodel_from_json(json.at("zero")),
                    submodel_from_json(json.at("thresholds")),
                    json.at("categories").get<std::vector<std::string>>(),
                    json.at("visits").get<std::vector<std::string>>(),
                    rows_from_json(json.at("visit_covariance")),
                    json.at("noise_variance").get<double>(),
                    {excess[0], excess[1], excess[2]}};
  model.family.link = static_cast<diffs::Link>(link - names.begin());
  if (!model.nuisance.zero.terms.empty())
    model.family.zeros = json.at("hurdle").get<bool>() ? diffs::Zeros::Hurdle : diffs::Zeros::Inflated;
}

}  // namespace hetra::io
