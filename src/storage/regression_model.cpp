#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "files/input_file.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/regression.hpp"
#include "storage/design.hpp"
#include "storage/nuisance.hpp"
#include "storage/seal.hpp"

namespace hetra::io {
namespace {

constexpr std::string_view kModelFormat = "hetra-diffs";
constexpr int kModelVersion = 4;

/// Moves each domain from the document to the model as soon as it is parsed, as it takes far less room there.
Json parse_taking_domains(std::string_view text, diffs::Model& model) {
  using Event = Json::parse_event_t;
  bool in_domains = false;
  return parse_json(text, "domains", [&](int depth, Event event, const Json& json) {
    if (depth == 1 && event == Event::key) in_domains = json == "domains";
    // A later version may hold its domains otherwise.
    if (!in_domains || depth != 2 || event != Event::object_end || !json.contains("products")) return true;
    const auto products = json.at("products").get<std::vector<double>>();
    if (model.domains.empty()) model.products = Matrix(0, std::ssize(products));
    if (std::ssize(products) != model.products.columns())
      throw DataError("a domain has the wrong number of products");
    model.domains.push_back(json.at("name").get<std::string>());
    model.subgroup_of.push_back(json.at("subgroup").get<Index>());
    model.products.append_row(products);
    if (json.contains("count")) {
      if (model.support.columns() == 0) model.support = Matrix(0, 4);
      model.support.append_row(std::array{json.at("count").get<double>(), HUGE_VAL, HUGE_VAL, HUGE_VAL});
    }
    if (json.contains("rows")) model.series.push_back(rows_from_json(json.at("rows")));
    return false;
  });
}

Json prediction_to_json(const diffs::Model& model) {
  Json json{{"correlation_time", model.correlation.time},
            {"correlation_step", model.correlation.step},
            {"forecast_widening", model.forecasts.widening},
            {"forecast_term", model.forecasts.term},
            {"forecast_step", model.forecasts.step},
            {"origin", model.centring.origin},
            {"intercept", model.centring.intercept},
            {"subgroups_predict_known", model.subgroups_predict_known},
            {"subgroups_predict_new", model.subgroups_predict_new},
            {"outliers", model.outliers},
            {"plain", nullptr}};
  if (const auto& plain = model.plain) {
    json["plain"] = {{"noise_variance", plain->variances.noise},
                     {"effect_covariance", rows_to_json(plain->variances.effect_covariance)},
                     {"coefficients", rows_to_json(plain->coefficients)[0]},
                     {"covariance", rows_to_json(plain->covariances[0])}};
  }
  return json;
}

diffs::Variances variances_from_json(const Json& json) {
  return {json.at("noise_variance").get<double>(), rows_from_json(json.at("effect_covariance"))};
}

/// A model's defaults stand for this in version 1.
void read_prediction(const Json& json, diffs::Model& model) {
  model.correlation = {json.at("correlation_time").get<double>(), json.value("correlation_step", 0.0)};
  model.forecasts = {json.at("forecast_widening").get<double>(), json.value("forecast_term", Index{-1}),
                     json.value("forecast_step", 0.0)};
  json.at("origin").get_to(model.centring.origin);
  json.at("intercept").get_to(model.centring.intercept);
  json.at("subgroups_predict_known").get_to(model.subgroups_predict_known);
  json.at("subgroups_predict_new").get_to(model.subgroups_predict_new);
  json.at("outliers").get_to(model.outliers);
  if (const Json& plain = json.at("plain"); !plain.is_null()) {
    model.plain = {variances_from_json(plain),
                   rows_from_json(Json::array({plain.at("coefficients")})),
                   {rows_from_json(plain.at("covariance"))}};
  }
}

Json factors_to_json(const diffs::Model& model) {
  Json factors = Json::array();
  const auto flat = [](const Matrix& values) {
    return std::vector(values.data(), values.data() + values.rows() * values.columns());
  };
  for (const diffs::LevelEffects& factor : model.factors) {
    factors.push_back({{"name", factor.name},
                       {"levels", factor.levels},
                       {"effects", flat(factor.effects)},
                       {"errors", flat(factor.errors)}});
    if (factor.is_random())
      factors.back().update({{"terms", factor.terms}, {"covariance", rows_to_json(factor.covariance)}});
  }
  return factors;
}

/// Version 1 lacks these. In version 3 the random factors have an intercept alone, with a variance.
void read_family_and_factors(const Json& json, diffs::Model& model) {
  const auto family =
      std::ranges::find(diffs::families(), json.at("family").get<std::string>(), &diffs::FamilyTraits::name);
  if (family == diffs::families().end()) throw DataError("its family is of an unknown kind");
  model.family = family->family;
  if (json.contains("distribution")) read_nuisance(json.at("distribution"), model);
  model.has_effects = json.value("has_effects", true);
  for (const Json& factor : json.at("factors")) {
    auto& read = model.factors.emplace_back();
    factor.at("name").get_to(read.name);
    factor.at("levels").get_to(read.levels);
    if (factor.contains("variance")) {
      read.terms = {diffs::kInterceptName};
      read.covariance = rows_from_json(Json::array({Json::array({factor.at("variance")})}));
    } else if (factor.contains("terms")) {
      factor.at("terms").get_to(read.terms);
      read.covariance = rows_from_json(factor.at("covariance"));
    }
    const auto by_level = [&](const char* key, Index width) {
      const auto values = factor.at(key).get<std::vector<double>>();
      if (std::ssize(values) % width != 0)
        throw DataError("each level of a factor needs its effects and their errors");
      return Matrix(MatrixView::row_major(values.data(), std::ssize(values) / width, width));
    };
    const Index width = std::max<Index>(1, std::ssize(read.terms));
    read.effects = by_level("effects", width);
    read.errors = by_level("errors", width * width);
  }
}

Json effects_to_json(const diffs::FixedEffects& effects) {
  Json slopes = Json::array();
  for (const Matrix& slope : effects.slopes) slopes.push_back(rows_to_json(slope));
  return {{"terms", effects.terms},
          {"origin", effects.centring.origin},
          {"intercept", effects.centring.intercept},
          {"estimates", effects.estimates},
          {"covariance", rows_to_json(effects.covariance)},
          {"slopes", slopes},
          {"adjusted", rows_to_json(effects.adjusted)}};
}

diffs::FixedEffects effects_from_json(const Json& json) {
  diffs::FixedEffects effects{
      json.at("terms").get<std::vector<std::string>>(),
      {json.at("intercept").get<Index>(), json.at("origin").get<std::vector<double>>()},
      json.at("estimates").get<std::vector<double>>(),
      rows_from_json(json.at("covariance"))};
  for (const Json& slope : json.at("slopes")) effects.slopes.push_back(rows_from_json(slope));
  if (json.contains("adjusted")) effects.adjusted = rows_from_json(json.at("adjusted"));
  return effects;
}

Json likelihoods_to_json(const diffs::Likelihoods& found) {
  Json json{
      {"parameters", found.parameters}, {"rows", found.rows}, {"response_squares", found.response_squares}};
  if (std::isfinite(found.maximum)) json["maximum"] = found.maximum;
  if (std::isfinite(found.finer)) json["finer"] = found.finer;
  if (found.error > 0) json["error"] = found.error;
  json["nodes"] = found.nodes;
  return json;
}

diffs::Model model_from_json(const Json& json, diffs::Model model) {
  model.variances = variances_from_json(json);
  if (json.at("version") == 2)
    throw DataError("it has format version 2, which no release wrote; fit it again");
  if (json.at("version") > 1) {
    read_prediction(json.at("prediction"), model);
    read_family_and_factors(json, model);
  }
  model.keeps_rows = json.at("version") < 4 || json.at("keeps_rows").get<bool>();
  json.at("global_terms").get_to(model.terms.global);
  json.at("varying_terms").get_to(model.terms.varying);
  json.at("uncertain_membership").get_to(model.uncertain_membership);
  for (const Json& subgroup : json.at("subgroups")) {
    model.subgroups.push_back({subgroup.at("name").get<std::string>(), subgroup.at("share").get<double>(),
                               subgroup.at("coefficients").get<std::vector<double>>(),
                               rows_from_json(subgroup.at("covariance"))});
    if (subgroup.contains("fixed_effects"))
      model.subgroups.back().effects = effects_from_json(subgroup.at("fixed_effects"));
  }
  if (const Json found = json.value("likelihoods", Json::object()); !found.empty()) {
    model.likelihoods = {found.value("maximum", double{NAN}), found.at("parameters").get<Index>(),
                         found.at("rows").get<Index>(),       found.at("response_squares").get<double>(),
                         found.value("nodes", Index{1}),      found.value("finer", double{NAN}),
                         std::abs(found.value("error", 0.0))};
  }
  if (!json.at("domains").empty()) throw DataError("a domain has no products");
  if (model.domains.empty())
    model.products = Matrix(0, std::ssize(model.terms.varying) * (model.terms.size() + 1));
  model.validate();
  return model;
}

void require_gathered(const diffs::Model& model) {
  if (model.elsewhere.count == 0) return;
  throw InvalidArgument(
      fmt::format("the fit was made on several ranks, and this one has {} of its {} domains; gather the fit, "
                  "and store it from a "
                  "rank that has them all",
                  model.domains.size(), std::ssize(model.domains) + model.elsewhere.count));
}

/// A piece at a time. `without_rows` validates the model before the first.
void write_model(const RegressionModel& stored, const std::function<void(std::string_view)>& put) {
  Seal seal;
  const auto write = [&](std::string_view piece) {
    seal.add(piece);
    put(piece);
  };
  const diffs::Model model = diffs::without_rows(stored.model);
  Json subgroups = Json::array();
  for (const auto& subgroup : model.subgroups) {
    subgroups.push_back({{"name", subgroup.name},
                         {"share", subgroup.share},
                         {"coefficients", subgroup.coefficients},
                         {"covariance", rows_to_json(subgroup.covariance)}});
    if (!subgroup.effects.terms.empty())
      subgroups.back()["fixed_effects"] = effects_to_json(subgroup.effects);
  }
  const std::string head = dump({{"format", kModelFormat},
                                 {"version", kModelVersion},
                                 {"design", design_to_json(stored.design)},
                                 {"global_terms", model.terms.global},
                                 {"varying_terms", model.terms.varying},
                                 {"noise_variance", model.variances.noise},
                                 {"effect_covariance", rows_to_json(model.variances.effect_covariance)},
                                 {"uncertain_membership", model.uncertain_membership},
                                 {"prediction", prediction_to_json(model)},
                                 {"family", diffs::traits_of(model.family).name},
                                 {"distribution", nuisance_to_json(model)},
                                 {"has_effects", model.has_effects},
                                 {"factors", factors_to_json(model)},
                                 {"keeps_rows", model.keeps_rows},
                                 {"likelihoods", likelihoods_to_json(model.likelihoods)},
                                 {"subgroups", subgroups},
                                 {"domains", Json::array()}});
  // The domains go into the closing "[]}" one by one: as a document, a million would take gigabytes.
  write(std::string_view(head).substr(0, head.size() - 2));
  for (Index i = 0; i < model.products.rows(); ++i) {
    write(i == 0 ? "\n" : ",\n");
    Json domain{{"name", model.domains[i]}, {"subgroup", model.subgroup_of[i]}};
    if (model.support.rows() > 0) domain["count"] = static_cast<Index>(model.support(i, 0));
    domain["products"] = std::vector(model.products.row(i).begin(), model.products.row(i).end());
    if (!model.series.empty()) domain["rows"] = rows_to_json(model.series[i]);
    write(dump(domain));
  }
  write("]");
  put(seal.ending() + "\n");
}

/// Whether the line is one whole domain as `write_model` puts it, not the last, and is not needed.
bool is_needless(std::string_view line, const DomainFilter& is_needed) {
  constexpr std::string_view kStart = R"({"name":")";
  if (!is_needed || !line.starts_with(kStart) || !line.ends_with("]},\n")) return false;
  line.remove_prefix(kStart.size());
  const std::string_view name = line.substr(0, line.find('"'));
  return name.find('\\') == std::string_view::npos && !is_needed(name);
}

constexpr std::string_view kModelKind = "DiffS model";

RegressionModel parse_model(std::string_view bytes, std::string_view source) {
  return naming_source(source, kModelKind, [&] {
    diffs::Model domains;
    const Json json = parse_taking_domains(bytes, domains);
    require_format(json, kModelFormat, kModelVersion);
    return RegressionModel{design_from_json(json.at("design")), model_from_json(json, std::move(domains))};
  });
}

}  // namespace

RegressionModel regression_from_bytes(std::string_view bytes, std::string_view source) {
  RegressionModel stored = parse_model(bytes, source);
  naming_source(source, kModelKind, [&] { return Seal().verifies(bytes); });
  return stored;
}

std::string to_bytes(const RegressionModel& stored) {
  require_gathered(stored.model);
  std::string bytes;
  write_model(stored, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

RegressionModel load_regression(const std::string& path) {
  return regression_from_bytes(InputFile(path).read_all(), path);
}

RegressionModel load_regression_for(const std::string& path,
                                    const std::function<DomainFilter(const Design&)>& choose) {
  DomainFilter is_needed;
  bool is_first = true;
  bool is_sound = false;
  Seal seal;
  InputFile file(path, true);
  const std::string text = file.read_lines([&](std::string_view line) {
    if (std::exchange(is_first, false) && line.ends_with("\"domains\":[\n"))
      is_needed = choose(parse_model(std::string(line) + "]}", path).design);
    is_sound = is_needed && naming_source(path, kModelKind, [&] { return seal.verifies(line); });
    return !is_needless(line, is_needed);
  });
  if (is_sound) return parse_model(text, path);
  if (!is_needed) return regression_from_bytes(text, path);
  // Without a checksum, only parsing can show that the other domains are sound.
  file.rewind();
  return regression_from_bytes(file.read_all(), path);
}

void save_regression(const RegressionModel& stored, const std::string& path) {
  require_gathered(stored.model);
  OutputFile file(path);
  write_model(stored, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

}  // namespace hetra::io
