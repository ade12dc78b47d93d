// The JSON of hetra's own SVMs and forests.
#include <algorithm>
#include <array>

#include "learnware/models/readers/formats.hpp"
#include "storage/json.hpp"

namespace hetra::io {
namespace {

using learnware::Forest;
using learnware::ForestParameters;
using learnware::Svm;
using learnware::SvmParameters;

constexpr const char* kSvmFormat = "hetra-svm";
constexpr const char* kForestFormat = "hetra-forest";
constexpr int kSvmVersion = 3;
constexpr int kForestVersion = 2;

// In the order of their enumerations.
constexpr std::array<std::string_view, 5> kKernels{"gaussian", "linear", "polynomial", "sigmoid",
                                                   "random-features"};
constexpr std::array<std::string_view, 3> kLinks{"identity", "logistic", "exponential"};

template <class Enumeration>
Enumeration read_word(const Json& json, const char* key, std::span<const std::string_view> words) {
  const auto word = json.at(key).get<std::string>();
  const auto found = std::find(words.begin(), words.end(), word);
  if (found == words.end()) throw DataError(fmt::format("its {} '{}' is unknown", key, word));
  return static_cast<Enumeration>(found - words.begin());
}

}  // namespace

ModelFile model_file(const Svm& svm) {
  const SvmParameters& parameters = svm.parameters();
  Json decisions = Json::array();
  for (const auto& decision : parameters.decisions) {
    decisions.push_back(
        {{"bias", decision.bias}, {"features", decision.features}, {"coefficients", decision.coefficients}});
    if (parameters.has_probabilities) decisions.back()["sigmoid"] = {decision.slope, decision.shift};
  }
  return {kSvmFormat, dump({{"format", kSvmFormat},
                            {"version", kSvmVersion},
                            {"target", parameters.target},
                            {"columns", parameters.columns},
                            {"classes", parameters.classes},
                            {"kernel", kKernels[static_cast<std::size_t>(parameters.kernel)]},
                            {"gamma", parameters.gamma},
                            {"constant", parameters.constant},
                            {"degree", parameters.degree},
                            {"offset", parameters.offset},
                            {"scale", parameters.scale},
                            {"decisions", decisions},
                            {"frequencies", rows_to_json(parameters.frequencies)},
                            {"support_vectors", rows_to_json(parameters.support_vectors)}}) +
                          "\n"};
}

Svm read_hetra_svm(std::string_view bytes) {
  const Json json = parse_json(bytes);
  require_format(json, kSvmFormat, kSvmVersion);
  SvmParameters parameters{.kernel = read_word<learnware::SvmKernel>(json, "kernel", kKernels),
                           .support_vectors = rows_from_json(json.at("support_vectors"))};
  json.at("columns").get_to(parameters.columns);
  json.at("classes").get_to(parameters.classes);
  json.at("gamma").get_to(parameters.gamma);
  json.at("offset").get_to(parameters.offset);
  json.at("scale").get_to(parameters.scale);
  parameters.target = json.value("target", "");
  if (json.contains("frequencies")) parameters.frequencies = rows_from_json(json["frequencies"]);
  parameters.constant = json.value("constant", parameters.constant);
  parameters.degree = json.value("degree", parameters.degree);
  for (const Json& stored : json.at("decisions")) {
    auto& decision = parameters.decisions.emplace_back();
    stored.at("bias").get_to(decision.bias);
    stored.at("features").get_to(decision.features);
    stored.at("coefficients").get_to(decision.coefficients);
    if (!stored.contains("sigmoid")) continue;
    std::tie(decision.slope, decision.shift) = stored["sigmoid"].get<std::pair<double, double>>();
    parameters.has_probabilities = true;
  }
  return Svm(std::move(parameters));
}

ModelFile model_file(const Forest& forest) {
  const ForestParameters& parameters = forest.parameters();
  Json trees = Json::array();
  for (const auto& tree : parameters.trees) {
    Json nodes = Json::array();
    for (const auto& node : tree.nodes) {
      nodes.push_back({node.input, node.left, node.value});
      if (!(parameters.takes_blanks && node.blank_goes_left) && node.level_set < 0) continue;
      nodes.back().push_back(node.blank_goes_left);
      nodes.back().push_back(node.level_set);
    }
    trees.push_back({{"output", tree.output}, {"nodes", std::move(nodes)}});
    if (!tree.level_sets.empty()) trees.back()["level_sets"] = tree.level_sets;
  }
  return {kForestFormat, dump({{"format", kForestFormat},
                               {"version", kForestVersion},
                               {"target", parameters.target},
                               {"columns", parameters.columns},
                               {"classes", parameters.classes},
                               {"link", kLinks[static_cast<std::size_t>(parameters.link)]},
                               {"takes_blanks", parameters.takes_blanks},
                               {"biases", parameters.biases},
                               {"trees", std::move(trees)}}) +
                             "\n"};
}

Forest read_hetra_forest(std::string_view bytes) {
  const Json json = parse_json(bytes);
  require_format(json, kForestFormat, kForestVersion);
  ForestParameters parameters{.link = read_word<ForestParameters::Link>(json, "link", kLinks)};
  json.at("columns").get_to(parameters.columns);
  json.at("classes").get_to(parameters.classes);
  parameters.target = json.value("target", "");
  parameters.takes_blanks = json.value("takes_blanks", false);
  json.at("biases").get_to(parameters.biases);
  for (const Json& stored : json.at("trees")) {
    auto& tree = parameters.trees.emplace_back();
    stored.at("output").get_to(tree.output);
    tree.level_sets = stored.value("level_sets", tree.level_sets);
    for (const Json& node : stored.at("nodes")) {
      auto& read = tree.nodes.emplace_back(ForestParameters::Node{
          node.at(0).get<std::int32_t>(), node.at(1).get<std::int32_t>(), node.at(2).get<float>()});
      if (node.size() == 3) continue;
      node.at(3).get_to(read.blank_goes_left);
      node.at(4).get_to(read.level_set);
    }
  }
  return Forest(std::move(parameters));
}

}  // namespace hetra::io
