#include "hetra/io/predictor_file.hpp"

#include <algorithm>
#include <array>

#include "files/input_file.hpp"
#include "hetra/io/output_file.hpp"
#include "storage/json.hpp"
#include "storage/market/fits.hpp"
#include "storage/market/schema.hpp"
#include "storage/seal.hpp"

namespace hetra::io {
namespace {

constexpr std::string_view kPredictorFormat = "hetra-predictor";
constexpr int kPredictorVersion = 2;
// In the order of the enumeration.
constexpr std::array<std::string_view, 7> kCombinationNames{"auto",  "route", "average", "vote",
                                                            "prune", "stack", "blend"};

Json recommendation_json(const learnware::Recommendation& found) {
  Json matches = Json::array();
  for (const auto& match : found.matches)
    matches.push_back(
        {{"place", match.learnware}, {"weight", match.weight}, {"missing_columns", match.missing_columns}});
  return {{"match", found.match},         {"reason", found.reason},
          {"distance", found.distance},   {"limit", found.limit},
          {"coverage", found.coverage},   {"learnwares", matches},
          {"shortlist", found.shortlist}, {"alternatives", found.alternatives}};
}

learnware::Recommendation read_recommendation(const Json& json) {
  learnware::Recommendation found;
  json.at("match").get_to(found.match);
  json.at("reason").get_to(found.reason);
  json.at("distance").get_to(found.distance);
  json.at("limit").get_to(found.limit);
  json.at("coverage").get_to(found.coverage);
  json.at("shortlist").get_to(found.shortlist);
  found.alternatives = json.value("alternatives", found.alternatives);
  for (const Json& match : json.at("learnwares"))
    found.matches.push_back({match.at("place"), match.at("weight"), match.at("missing_columns")});
  return found;
}

learnware::Predictor read_predictor(const Json& json) {
  learnware::Predictor predictor;
  json.at("columns").get_to(predictor.columns);
  json.at("categories").get_to(predictor.categories);
  json.at("classes").get_to(predictor.classes);
  const auto* const name = std::ranges::find(kCombinationNames, json.at("combination").get<std::string>());
  if (name == kCombinationNames.end() || name == kCombinationNames.begin())
    throw DataError("its combination is unknown");
  predictor.combination = static_cast<learnware::Combination>(name - kCombinationNames.begin());
  for (const auto& entry : json.at("parameters").items())
    predictor.parameters[entry.key()] = rows_from_json(entry.value());
  return predictor;
}

}  // namespace

std::string to_bytes(const SavedPredictor& saved) {
  const learnware::Predictor& predictor = saved.predictor;
  Json json{{"format", kPredictorFormat},
            {"version", kPredictorVersion},
            {"columns", predictor.columns},
            {"categories", predictor.categories},
            {"own_columns", saved.reading.own_columns},
            {"renames", saved.reading.renames},
            {"fractions", saved.reading.reads_fractions},
            {"units", saved.units},
            {"target_unit", saved.target_unit},
            {"classes", predictor.classes},
            {"combination", kCombinationNames.at(static_cast<std::size_t>(predictor.combination))},
            {"search", recommendation_json(saved.recommendation)},
            {"parameters", Json::object()},
            {"bundle_checksum", checksum(saved.bundle)}};
  for (const auto& [name, values] : predictor.parameters) json["parameters"][name] = rows_to_json(values);
  if (saved.subspace) json["subspace"] = subspace_json(*saved.subspace);
  std::string line = dump(json);
  line.pop_back();
  Seal seal;
  seal.add(line);
  return line + seal.ending() + "\n" + saved.bundle;
}

SavedPredictor predictor_from_bytes(std::string_view bytes, std::string_view source) {
  if (bytes.starts_with("SQLite format 3"))
    throw DataError(fmt::format(
        "cannot use {} as a predictor: it is a market or a bundle, from which reuse saves one", source));
  const std::size_t line_end = std::min(bytes.find('\n'), bytes.size());
  return read_document(bytes.substr(0, line_end), source, "predictor", [&](const Json& json) {
    require_format(json, kPredictorFormat, kPredictorVersion);
    SavedPredictor saved{.bundle = std::string(bytes.substr(std::min(line_end + 1, bytes.size()))),
                         .recommendation = read_recommendation(json.at("search")),
                         .predictor = read_predictor(json)};
    if (json.at("bundle_checksum") != checksum(saved.bundle)) throw DataError("it is cut off or damaged");
    json.at("own_columns").get_to(saved.reading.own_columns);
    json.at("renames").get_to(saved.reading.renames);
    saved.reading.reads_fractions = json.value("fractions", true);
    json.at("units").get_to(saved.units);
    json.at("target_unit").get_to(saved.target_unit);
    if (json.contains("subspace")) saved.subspace = read_subspace(json["subspace"]);
    Seal().verifies(bytes.substr(0, line_end));
    return saved;
  });
}

SavedPredictor load_predictor(const std::string& path) {
  return predictor_from_bytes(InputFile(path).read_all(), path);
}

void save_predictor(const SavedPredictor& saved, const std::string& path) {
  const std::string bytes = to_bytes(saved);
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace hetra::io
