// XGBoost's saved models, as forests. The library is not used for this: a distribution's version misreads the
// files of later ones, and none checks a tree's indices.
#include <algorithm>
#include <cmath>
#include <map>

#include "storage/json.hpp"
#include "storage/models/formats.hpp"

namespace hetra::io {
namespace {

using learnware::ForestParameters;
using Link = ForestParameters::Link;

/// Settings are stored as text that holds a number or, from version 3.1, a list of them.
std::vector<double> setting(const Json& settings, const char* key) {
  const Json value = parse_json(settings.value(key, "0"));
  return value.is_array() ? value.get<std::vector<double>>() : std::vector{value.get<double>()};
}

Index count(const Json& settings, const char* key) {
  const auto values = setting(settings, key);
  return values.empty() ? 0 : static_cast<Index>(std::clamp(values[0], 0.0, 1e6));
}

struct Objective {
  Link link = Link::Identity;
  bool is_binary = false;
  bool has_raw_base = true;  ///< whether the base score is an output, not a prediction
};

Objective objective_named(const std::string& name) {
  static const std::map<std::string, Objective> known{{"reg:squarederror", {}},
                                                      {"reg:linear", {}},
                                                      {"reg:squaredlogerror", {}},
                                                      {"reg:pseudohubererror", {}},
                                                      {"reg:absoluteerror", {}},
                                                      {"reg:quantileerror", {}},
                                                      {"reg:logistic", {Link::Logistic, false, false}},
                                                      {"reg:gamma", {Link::Exponential, false, false}},
                                                      {"reg:tweedie", {Link::Exponential, false, false}},
                                                      {"count:poisson", {Link::Exponential, false, false}},
                                                      {"binary:logistic", {Link::Logistic, true, false}},
                                                      {"binary:logitraw", {Link::Logistic, true}},
                                                      {"binary:hinge", {Link::Logistic, true}},
                                                      {"multi:softmax", {Link::Exponential}},
                                                      {"multi:softprob", {Link::Exponential}}};
  const auto found = known.find(name);
  if (found == known.end())
    throw DataError(fmt::format("its objective '{}' is not supported; convert it to ONNX", name));
  return found->second;
}

/// Lays the nodes out breadth first, which leaves pruned ones behind.
std::vector<ForestParameters::Node> read_nodes(const Json& tree, double weight) {
  if (count(tree.at("tree_param"), "size_leaf_vector") > 1)
    throw DataError("its leaves hold vectors, which is not supported");
  if (tree.contains("categories_nodes") && !tree["categories_nodes"].empty())
    throw DataError("it has categorical splits; train it on a column for each level");
  const Json& lefts = tree.at("left_children");
  std::vector<std::size_t> sources{0};
  std::vector<ForestParameters::Node> nodes;
  while (nodes.size() < sources.size()) {
    if (sources.size() > lefts.size()) throw DataError("one of its trees has a cycle");
    const std::size_t source = sources[nodes.size()];
    const auto value = tree.at("split_conditions").at(source).get<float>();
    if (lefts.at(source).get<Index>() < 0) {
      nodes.push_back({.value = static_cast<float>(weight * value)});
      continue;
    }
    nodes.push_back({tree.at("split_indices").at(source).get<std::int32_t>(),
                     static_cast<std::int32_t>(sources.size()), value});
    sources.push_back(lefts.at(source).get<std::size_t>());
    sources.push_back(tree.at("right_children").at(source).get<std::size_t>());
  }
  return nodes;
}

std::vector<ForestParameters::Tree> read_trees(const Json& booster) {
  if (booster.at("name") == "gblinear") throw DataError("it is a linear booster; convert it to ONNX");
  const Json& model = (booster.contains("gbtree") ? booster["gbtree"] : booster).at("model");
  // A DART booster has a weight for each tree.
  const auto weights = booster.value("weight_drop", model.value("weight_drop", std::vector<double>()));
  std::vector<ForestParameters::Tree> trees;
  for (const Json& tree : model.at("trees")) {
    const std::size_t t = trees.size();
    trees.push_back(
        {model.at("tree_info").at(t).get<Index>(), read_nodes(tree, t < weights.size() ? weights[t] : 1)});
  }
  return trees;
}

}  // namespace

ForestParameters read_xgboost(std::string_view bytes, Names columns) {
  const Json file = bytes.starts_with("{L") ? parse_ubjson(bytes) : parse_json(bytes);
  const Json& learner = file.at("learner");
  const Json& settings = learner.at("learner_model_param");
  if (count(settings, "num_target") > 1)
    throw DataError("it predicts several targets, and a learnware has one");
  const Objective objective = objective_named(learner.at("objective").at("name").get<std::string>());
  ForestParameters forest{.columns = learner.value("feature_names", std::vector<std::string>()),
                          .link = objective.link,
                          .biases = setting(settings, "base_score"),
                          .trees = read_trees(learner.at("gradient_booster"))};
  if (forest.columns.empty()) forest.columns = positional_inputs(count(settings, "num_feature"), columns);
  const Index classes = objective.is_binary ? 2 : count(settings, "num_class");
  for (Index c = 0; c < classes; ++c) forest.classes.push_back(std::to_string(c));
  if (!objective.is_binary && classes > 0 && forest.biases.size() == 1)
    forest.biases.resize(classes, forest.biases[0]);
  for (double& bias : forest.biases) {
    if (!objective.has_raw_base) bias = std::log(objective.link == Link::Logistic ? bias / (1 - bias) : bias);
  }
  return forest;
}

}  // namespace hetra::io
