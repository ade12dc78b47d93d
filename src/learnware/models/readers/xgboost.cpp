// XGBoost's saved models, as forests. The library is not used for this: a distribution's version misreads the
// files of later ones, and none checks a tree's indices.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "hetra/spelling.hpp"
#include "learnware/models/readers/formats.hpp"
#include "storage/json.hpp"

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

/// XGBoost 2 writes a categorical split's threshold as NaN, as Python does a missing value. JSON does not
/// have it.
std::string without_nans(std::string_view text, std::string_view replacement) {
  std::string plain;
  plain.reserve(text.size());
  bool is_quoted = false;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') is_quoted = !is_quoted;
    if (text[at] == '\\') ++at;
    if (is_quoted || !text.substr(std::min(at, text.size())).starts_with("NaN")) continue;
    plain.append(text.substr(copied, at - copied)).append(replacement);
    copied = at + 3;
  }
  return plain.append(text.substr(copied));
}

/// For each categorical split, by its node, the codes that go right.
std::map<std::size_t, std::vector<std::int32_t>> read_level_sets(const Json& tree) {
  std::map<std::size_t, std::vector<std::int32_t>> sets;
  std::size_t end = 0;
  for (const std::size_t node : tree.value("categories_nodes", std::vector<std::size_t>())) {
    const std::size_t begin = end;
    end += tree.at("categories_sizes").at(sets.size()).get<std::size_t>();
    auto& set = sets[node];
    for (std::size_t k = begin; k < end; ++k) set.push_back(tree.at("categories").at(k).get<std::int32_t>());
    std::ranges::sort(set);
  }
  return sets;
}

/// Lays the nodes out breadth first, which leaves pruned ones behind.
ForestParameters::Tree read_tree(const Json& stored, Index output, double weight) {
  if (count(stored.at("tree_param"), "size_leaf_vector") > 1)
    throw DataError("its leaves hold vectors, which is not supported");
  auto sets = read_level_sets(stored);
  const Json& lefts = stored.at("left_children");
  std::vector<std::size_t> sources{0};
  ForestParameters::Tree tree{output};
  while (tree.nodes.size() < sources.size()) {
    if (sources.size() > lefts.size()) throw DataError("one of its trees has a cycle");
    const std::size_t source = sources[tree.nodes.size()];
    const auto value = stored.at("split_conditions").at(source).get<float>();
    if (lefts.at(source).get<Index>() < 0) {
      tree.nodes.push_back({.value = static_cast<float>(weight * value)});
      continue;
    }
    const Json& side = stored.at("default_left").at(source);
    ForestParameters::Node node{stored.at("split_indices").at(source).get<std::int32_t>(),
                                static_cast<std::int32_t>(sources.size()), value, side == 1 || side == true};
    if (auto set = sets.extract(source)) {
      node.value = 0;
      node.level_set = static_cast<std::int32_t>(tree.level_sets.size());
      tree.level_sets.push_back(std::move(set.mapped()));
    }
    tree.nodes.push_back(node);
    sources.push_back(lefts.at(source).get<std::size_t>());
    sources.push_back(stored.at("right_children").at(source).get<std::size_t>());
  }
  return tree;
}

const Json& tree_model(const Json& learner) {
  const Json& booster = learner.at("gradient_booster");
  if (booster.at("name") == "gblinear") throw DataError("it is a linear booster; convert it to ONNX");
  return (booster.contains("gbtree") ? booster["gbtree"] : booster).at("model");
}

std::vector<ForestParameters::Tree> read_trees(const Json& learner) {
  const Json& booster = learner.at("gradient_booster");
  const Json& model = tree_model(learner);
  // A DART booster has a weight for each tree.
  const auto weights = booster.value("weight_drop", model.value("weight_drop", std::vector<double>()));
  std::vector<ForestParameters::Tree> trees;
  for (const Json& tree : model.at("trees")) {
    const std::size_t t = trees.size();
    trees.push_back(
        read_tree(tree, model.at("tree_info").at(t).get<Index>(), t < weights.size() ? weights[t] : 1));
  }
  return trees;
}

struct File {
  explicit File(std::string_view bytes) {
    Json all = bytes.starts_with("{L") ? parse_ubjson(bytes) : parse_json(without_nans(bytes, "0.0"));
    version = all.value("version", version);
    learner = std::move(all.at("learner"));
    attributes = learner.value("attributes", Json::object());
    estimator = parse_json(without_nans(attributes.value("scikit_learn", "{}"), "null"));
  }

  std::array<int, 3> version{1, 0, 0};
  Json learner, attributes;
  Json estimator;  ///< before version 2, all the settings of the scikit-learn estimator that saved it
};

/// XGBoost moves a probability of 0 or 1, as a table without positives gives, this far in.
constexpr double kLeastBaseScore = 1e-6;

ForestParameters read_forest(const File& file) {
  const Json& learner = file.learner;
  const Json& settings = learner.at("learner_model_param");
  if (count(settings, "num_target") > 1)
    throw DataError("it predicts several targets, and a learnware has one");
  const auto name = learner.at("objective").at("name").get<std::string>();
  Objective objective = objective_named(name);
  if (name == "binary:logitraw" && file.version < std::array{1, 3, 1}) objective.has_raw_base = false;
  ForestParameters forest{.columns = numbered_names(count(settings, "num_feature")),
                          .link = objective.link,
                          .biases = setting(settings, "base_score"),
                          .trees = read_trees(learner),
                          .takes_blanks = true};
  const Index classes = objective.is_binary ? 2 : count(settings, "num_class");
  for (Index c = 0; c < classes; ++c) forest.classes.push_back(std::to_string(c));
  if (!objective.is_binary && classes > 0 && forest.biases.size() == 1)
    forest.biases.resize(classes, forest.biases[0]);
  for (double& bias : forest.biases) {
    if (objective.has_raw_base) continue;
    const double probability = std::clamp(bias, kLeastBaseScore, 1 - kLeastBaseScore);
    bias =
        std::log(objective.link == Link::Logistic ? probability / (1 - probability) : std::max(bias, 1e-300));
  }
  return forest;
}

/// The trees that a round adds for each output. Before version 1.6 only the best round's count of trees
/// tells.
Index parallel_trees(const File& file, Index best_rounds) {
  const Json& settings = tree_model(file.learner).at("gbtree_model_param");
  const Index trees = settings.contains("num_parallel_tree") ? count(settings, "num_parallel_tree")
                      : file.attributes.contains("best_ntree_limit")
                          ? count(file.attributes, "best_ntree_limit") / best_rounds
                          : file.estimator.value("best_ntree_limit", Index{0}) / best_rounds;
  return std::clamp<Index>(trees, 1, 1'000'000);
}

/// Early stopping leaves the rounds after the best one in the file.
void choose_rounds(const File& file, ModelOptions::Rounds choice, ForestParameters& forest, RawModel& raw) {
  if (!file.attributes.contains("best_iteration")) return;
  const Index rounds = count(file.attributes, "best_iteration") + 1;
  const Index each = std::ssize(forest.biases) * parallel_trees(file, rounds);
  const Index all = std::ssize(forest.trees) / std::max<Index>(each, 1);
  if (rounds >= all) return;
  const bool is_open = choice == ModelOptions::Rounds::Auto;
  const bool stops =
      is_open ? file.attributes.contains("scikit_learn") : choice == ModelOptions::Rounds::Best;
  if (stops) forest.trees.resize(rounds * each);
  if (!is_open) return;
  if (!stops) raw.doubt = RawModel::Doubt::Rounds;
  raw.notes.add(
      NoteKind::AssumedInputs,
      fmt::format("early stopping found the best iteration at {} of {} rounds{}", rounds, all,
                  stops ? ", and the later trees are left out, as the estimator's predict does" : ""));
}

void read_estimator(const Json& estimator, RawModel& raw) {
  if (const Json missing = estimator.value("missing", Json()); missing.is_number())
    raw.missing_value = missing;
  for (const Json& label : estimator.value("classes_", Json::array())) {
    raw.class_labels.push_back(label.is_string()    ? label.get<std::string>()
                               : label.is_boolean() ? (label == true ? "True" : "False")
                                                    : fmt::format("{}", label.get<double>()));
  }
}

/// From version 3.1 the file has a category's levels: as numbers, or as the bytes of their names end to end.
std::vector<std::string> read_levels(const Json& encoding) {
  std::vector<std::string> levels;
  if (!encoding.contains("offsets")) {
    for (const Json& value : encoding.at("values")) levels.push_back(fmt::format("{}", value.get<double>()));
    return levels;
  }
  const auto bytes = encoding.at("values").get<std::vector<std::int8_t>>();
  // XGBoost 3.2 counts characters for bytes, and so cuts up every name from the first that is not ASCII.
  if (std::ranges::any_of(bytes, [](std::int8_t byte) { return byte < 0; })) return {};
  const std::string names(bytes.begin(), bytes.end());
  const auto offsets = encoding["offsets"].get<std::vector<std::size_t>>();
  for (std::size_t k = 1; k < offsets.size(); ++k)
    levels.push_back(names.substr(std::min(offsets[k - 1], names.size()), offsets[k] - offsets[k - 1]));
  return levels;
}

std::vector<ModelInput> read_inputs(const File& file, const ForestParameters& forest) {
  const Json& learner = file.learner;
  const auto names = learner.value("feature_names", std::vector<std::string>());
  const auto types = learner.value("feature_types", std::vector<std::string>());
  const Json encodings = tree_model(learner).value("cats", Json::object()).value("enc", Json::array());
  std::vector<ModelInput> inputs(forest.columns.size(), {.blank = Takes::Yes, .other_level = Takes::Yes});
  for (std::size_t j = 0; j < inputs.size(); ++j) {
    if (j < names.size()) inputs[j].name = names[j];
    if (j < types.size() && types[j] == "c") inputs[j].kind = ModelInput::Kind::Code;
    if (j < encodings.size()) inputs[j].levels = read_levels(encodings[j]);
    // Only a frame has categories of its own, and from version 3.1 the file would list them.
    inputs[j].takes_numbers = names.empty() || (file.version >= std::array{3, 1, 0} && encodings.empty());
  }
  return inputs;
}

/// What the splits show of the training rows.
void read_evidence(const ForestParameters& forest, RawModel& raw) {
  std::vector<std::set<float>> thresholds(raw.inputs.size());
  std::set<bool> sides;
  for (const auto& tree : forest.trees) {
    for (const auto& node : tree.nodes) {
      if (node.input < 0) continue;
      ModelInput& input = raw.inputs[node.input];
      if (node.level_set < 0) {
        thresholds[node.input].insert(node.value);
        sides.insert(node.blank_goes_left);
      } else if (const auto& set = tree.level_sets[node.level_set]; !set.empty()) {
        input.kind = ModelInput::Kind::Code;
        input.least_levels = std::max<Index>(input.least_levels, set.back() + Index{1});
      }
    }
  }
  for (std::size_t j = 0; j < thresholds.size(); ++j) {
    raw.inputs[j].thresholds = std::ssize(thresholds[j]);
    if (!thresholds[j].empty())
      raw.inputs[j].middle = *std::next(thresholds[j].begin(), raw.inputs[j].thresholds / 2);
  }
  // Without blanks to learn from, all splits send them the same way.
  raw.has_seen_blanks = sides.size() > 1;
}

}  // namespace

bool is_xgboost(std::string_view bytes) {
  return bytes.starts_with("{L") || parse_json(without_nans(bytes, "0.0")).contains("learner");
}

std::vector<ForestParameters::Tree> read_xgboost_trees(std::string_view bytes) {
  return read_trees(File(bytes).learner);
}

RawModel read_xgboost(std::string_view bytes, ModelOptions::Rounds rounds) {
  const File file(bytes);
  ForestParameters parameters = read_forest(file);
  RawModel raw{.inputs = read_inputs(file, parameters)};
  choose_rounds(file, rounds, parameters, raw);
  read_estimator(file.estimator, raw);
  const auto forest = std::make_shared<learnware::Forest>(std::move(parameters));
  read_evidence(forest->parameters(), raw);
  raw.model = forest;
  return raw;
}

}  // namespace hetra::io
