// The JSON of hetra's own SVMs and forests.
#include <algorithm>
#include <array>

#include "storage/json.hpp"
#include "storage/models/formats.hpp"

namespace hetra::io {
namespace {

using learnware::Forest;
using learnware::ForestParameters;
using learnware::Svm;
using learnware::SvmParameters;

constexpr const char* kSvmFormat = "hetra-svm";
constexpr const char* kForestFormat = "hetra-forest";
constexpr int kVersion = 1;

// In the order of their enumerations.
constexpr std::array<std::string_view, 4> kKernels{"gaussian", "linear", "polynomial", "sigmoid"};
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
  }
  return {kSvmFormat, dump({{"format", kSvmFormat},
                            {"version", kVersion},
                            {"columns", parameters.columns},
                            {"classes", parameters.classes},
                            {"kernel", kKernels[static_cast<std::size_t>(parameters.kernel)]},
                            {"gamma", parameters.gamma},
                            {"constant", parameters.constant},
                            {"degree", parameters.degree},
                            {"offset", parameters.offset},
                            {"scale", parameters.scale},
                            {"decisions", decisions},
                            {"support_vectors", rows_to_json(parameters.support_vectors)}}) +
                          "\n"};
}

Svm read_hetra_svm(std::string_view bytes) {
  const Json json = parse_json(bytes);
  require_format(json, kSvmFormat, kVersion);
  SvmParameters parameters{.kernel = read_word<learnware::SvmKernel>(json, "kernel", kKernels),
                           .support_vectors = rows_from_json(json.at("support_vectors"))};
  json.at("columns").get_to(parameters.columns);
  json.at("classes").get_to(parameters.classes);
  json.at("gamma").get_to(parameters.gamma);
  json.at("offset").get_to(parameters.offset);
  json.at("scale").get_to(parameters.scale);
  parameters.constant = json.value("constant", parameters.constant);
  parameters.degree = json.value("degree", parameters.degree);
  for (const Json& stored : json.at("decisions")) {
    auto& decision = parameters.decisions.emplace_back();
    stored.at("bias").get_to(decision.bias);
    stored.at("features").get_to(decision.features);
    stored.at("coefficients").get_to(decision.coefficients);
  }
  return Svm(std::move(parameters));
}

ModelFile model_file(const Forest& forest) {
  const ForestParameters& parameters = forest.parameters();
  Json trees = Json::array();
  for (const auto& tree : parameters.trees) {
    Json nodes = Json::array();
    for (const auto& node : tree.nodes) nodes.push_back({node.input, node.left, node.value});
    trees.push_back({{"output", tree.output}, {"nodes", std::move(nodes)}});
  }
  return {kForestFormat, dump({{"format", kForestFormat},
                               {"version", kVersion},
                               {"columns", parameters.columns},
                               {"classes", parameters.classes},
                               {"link", kLinks[static_cast<std::size_t>(parameters.link)]},
                               {"biases", parameters.biases},
                               {"trees", std::move(trees)}}) +
                             "\n"};
}

Forest read_hetra_forest(std::string_view bytes) {
  const Json json = parse_json(bytes);
  require_format(json, kForestFormat, kVersion);
  ForestParameters parameters{.link = read_word<ForestParameters::Link>(json, "link", kLinks)};
  json.at("columns").get_to(parameters.columns);
  json.at("classes").get_to(parameters.classes);
  json.at("biases").get_to(parameters.biases);
  for (const Json& stored : json.at("trees")) {
    auto& tree = parameters.trees.emplace_back();
    stored.at("output").get_to(tree.output);
    for (const Json& node : stored.at("nodes"))
      tree.nodes.push_back(
          {node.at(0).get<std::int32_t>(), node.at(1).get<std::int32_t>(), node.at(2).get<float>()});
  }
  return Forest(std::move(parameters));
}

}  // namespace hetra::io
