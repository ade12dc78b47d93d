#include "storage/market/details.hpp"

#include <algorithm>
#include <array>

#include "storage/json.hpp"

namespace hetra::io {

using Task = TargetInfo::Task;

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> kOutputNames{"auto", "value", "probability", "logit"};

std::string details_text(const Details& details) {
  const auto& [target_info, licence, options, allows_rows, rows_held, reliance, version, owner] = details;
  Json json{{"target", target_info.target},
            {"declared", target_info.is_declared},
            {"classes", target_info.classes},
            {"unit", target_info.unit},
            {"licence", licence},
            {"inputs", options.inputs},
            {"levels", options.levels},
            {"values", options.values},
            {"class_names", options.class_names},
            {"filled", options.filled},
            {"rounds", options.rounds == ModelOptions::Rounds::All    ? "all"
                       : options.rounds == ModelOptions::Rounds::Best ? "best"
                                                                      : "auto"}};
  if (target_info.task != Task::Unknown)
    json["task"] = target_info.task == Task::Regression ? "regression" : "classification";
  if (options.missing_value && !std::isnan(*options.missing_value))
    json["missing_value"] = *options.missing_value;
  json["output"] = kOutputNames.at(static_cast<std::size_t>(options.output));
  if (options.first_input) json["first_input"] = *options.first_input;
  if (rows_held) json["rows_held"] = *rows_held;
  if (!reliance.empty()) json["reliance"] = reliance;
  return dump(json);
}

Details read_details(std::string_view text, std::string_view source) {
  return read_document(text, source, "learnware", [&](const Json& json) {
    Details details;
    auto& [target_info, licence, options, allows_rows, rows_held, reliance, version, owner] = details;
    if (json.contains("rows_held")) rows_held = json["rows_held"].get<Index>();
    if (json.contains("reliance")) json["reliance"].get_to(reliance);
    json.at("target").get_to(target_info.target);
    json.at("declared").get_to(target_info.is_declared);
    json.at("classes").get_to(target_info.classes);
    json.at("unit").get_to(target_info.unit);
    if (json.contains("task"))
      target_info.task = json["task"] == "regression" ? Task::Regression : Task::Classification;
    json.at("licence").get_to(licence);

    json.at("inputs").get_to(options.inputs);
    json.at("levels").get_to(options.levels);
    json.at("values").get_to(options.values);
    json.at("class_names").get_to(options.class_names);
    json.at("filled").get_to(options.filled);
    if (json.at("rounds") == "best") options.rounds = ModelOptions::Rounds::Best;
    if (json["rounds"] == "all") options.rounds = ModelOptions::Rounds::All;
    if (json.contains("missing_value")) options.missing_value = json["missing_value"].get<double>();
    // Version 4 has no such key, and took a graph's numbers as they are.
    const auto* const output = std::ranges::find(kOutputNames, json.value("output", "value"));
    if (output == kOutputNames.end()) throw DataError("its kind of output is unknown");
    options.output = static_cast<ModelOptions::Output>(output - kOutputNames.begin());
    if (json.contains("first_input")) options.first_input = json["first_input"].get<int>();
    return details;
  });
}

}  // namespace hetra::io
