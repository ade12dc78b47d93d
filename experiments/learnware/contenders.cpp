#include "learnware/contenders.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "learnware/platt.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

using learnware::Spec;

constexpr Index kHerdedRows = 200;
constexpr double kMostJitteredRows = 1000;

Labels ask(const Arena& arena, Index learnware, MatrixView rows) {
  return labels_of(arena.paper_market[learnware].model->predict(arena.context, rows));
}

void append(Table& table, const Matrix& rows) {
  if (table.columns.empty()) table.values = Matrix(0, rows.columns());
  while (std::ssize(table.columns) < rows.columns())
    table.columns.push_back(std::to_string(table.columns.size()));
  for (Index i = 0; i < rows.rows(); ++i) table.values.append_row(rows.row(i));
}

/// The expected accuracy of a choice between the models with her columns: by a fair coin, or as the paper's
/// fell.
Scorer random_choice(const Arena& arena, bool is_fair) {
  return [&arena, is_fair](const User& user) {
    const auto of = [&](Index l) { return accuracy(ask(arena, l, user.table.values), user.labels); };
    return std::lerp(of(arena.same_columns.back()), of(arena.same_columns.front()),
                     is_fair ? 0.5 : user.first_choice);
  };
}

/// Adds the models' class probabilities.
Scorer ensemble(const Arena& arena) {
  std::vector<std::shared_ptr<const learnware::Model>> models;
  for (const Index l : arena.same_columns)
    models.push_back(with_probabilities(arena.split, arena.split.developers[l]));
  return [&arena, models](const User& user) {
    std::vector<std::map<std::string, double>> sums(user.labels.size());
    for (const auto& model : models) {
      const auto answers = model->predict(arena.context, user.table.values);
      for (Index i = 0; i < std::ssize(sums); ++i) {
        for (Index c = 0; c < std::ssize(answers.classes); ++c)
          sums[i][answers.classes[c]] += answers.probabilities(i, c);
      }
    }
    Labels labels;
    for (const auto& sum : sums)
      labels.push_back(std::max_element(sum.begin(), sum.end(), [](const auto& a, const auto& b) {
                         return a.second < b.second;
                       })->first);
    return accuracy(labels, user.labels);
  };
}

/// The model whose specification is nearest to the user's raw rows.
Scorer nearest_by_mmd(const Arena& arena) {
  return [&](const User& user) {
    const std::vector<double> even(user.labels.size(), 1 / static_cast<double>(user.labels.size()));
    std::map<double, Index> by_distance;
    for (const Index l : arena.same_columns) {
      const Spec& spec = arena.paper_market[l].spec;
      by_distance[kernel_sum(arena.context, spec.points, spec.weights, spec.points, spec.weights,
                             spec.gamma) -
                  2 * kernel_sum(arena.context, spec.points, spec.weights, user.table.values, even,
                                 spec.gamma)] = l;
    }
    return accuracy(ask(arena, by_distance.begin()->second, user.table.values), user.labels);
  };
}

/// As it was run: an SVM on the raw reduced sets picks a model for each row, and there are no auxiliary data.
Scorer auxiliary(const Arena& arena) {
  Table points;
  Labels owners;
  for (const Index l : arena.same_columns) {
    append(points, arena.paper_market[l].spec.points);
    owners.resize(points.values.rows(), std::to_string(l));
  }
  const auto selector = learnware::train_classifier(points, owners,
                                                    {.kernel = learnware::SvmKernel::Gaussian,
                                                     .gamma = arena.split.scenario.setup.gamma,
                                                     .scale_inputs = false});
  return [&arena, selector](const User& user) {
    std::map<std::string, Labels> answers;
    for (const Index l : arena.same_columns) answers[std::to_string(l)] = ask(arena, l, user.table.values);
    Labels labels = labels_of(selector.predict(arena.context, user.table.values));
    for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = answers[labels[i]][i];
    return accuracy(labels, user.labels);
  };
}

/// As it was run: five times the training size of reduced points, with noise whose deviation is gamma.
/// They repeat ten points, so one in `thinning` of them at that multiple of the SVM's cost is the same
/// problem.
Matrix jittered_points(const Spec& spec, double thinning, std::uint64_t seed) {
  Random random(seed);
  const Categorical point(spec.weights);
  Normal normal;
  Matrix rows(0, spec.points.columns());
  for (Index i = 0; i < std::lround(5 * static_cast<double>(spec.rows) / thinning); ++i) {
    rows.append_row(spec.points.row(point(random)));
    for (double& value : rows.row(i)) value += spec.gamma * normal(random);
  }
  return rows;
}

/// Each recommended model labels rows that mimic its data, and one SVM learns from those in the subspace.
Scorer projection(const Arena& arena, bool herds) {
  double thinning = 1;
  for (const auto& learnware : arena.paper_market) {
    if (!herds)
      thinning = std::max(thinning, 5 * static_cast<double>(learnware.spec.rows) / kMostJitteredRows);
  }
  std::vector<std::pair<Matrix, Labels>> mimics;
  for (Index l = 0; l < std::ssize(arena.paper_market); ++l) {
    const Spec& spec = arena.paper_market[l].spec;
    const Matrix rows = herds ? herd(arena.context, spec, kHerdedRows, arena.split.seed)
                              : jittered_points(spec, thinning, arena.split.seed);
    mimics.emplace_back(project(arena.context, arena.subspace, {spec.columns, rows}), ask(arena, l, rows));
  }
  return [&arena, mimics, thinning, trained = std::map<Places, learnware::Svm>()](const User& user) mutable {
    Places kept;
    for (const auto& match : arena.recommend(arena.subspace, user).matches) kept.push_back(match.learnware);
    std::sort(kept.begin(), kept.end());
    Table rows;
    Labels labels;
    for (const Index l : kept) {
      append(rows, mimics[l].first);
      labels.insert(labels.end(), mimics[l].second.begin(), mimics[l].second.end());
    }
    if (std::count(labels.begin(), labels.end(), labels[0]) == std::ssize(labels))
      return accuracy(Labels(user.labels.size(), labels[0]), user.labels);
    if (!trained.contains(kept))
      trained.emplace(
          kept, learnware::train_classifier(
                    rows, labels,
                    {.kernel = learnware::SvmKernel::Gaussian, .cost = thinning, .scale_inputs = false}));
    return accuracy(labels_of(trained.at(kept).predict(arena.context,
                                                       project(arena.context, arena.subspace, user.table))),
                    user.labels);
  };
}

Scorer with_learnt_weights(const Arena& arena) {
  auto options = arena.subspace_options();
  options.weight_penalty = 1;
  return papers_method(arena, learn_subspace(arena.context, arena.paper_market, options));
}

/// With the library's default specifications and settings.
Scorer mixture(const Arena& arena) {
  return [&arena, market = arena.split.market(arena.context)](const User& user) {
    return accuracy(mixture_labels(arena.context, market, user.table), user.labels);
  };
}

/// The same with every specification private at epsilon 1. The data set's ranges stand in for public bounds.
Scorer private_mixture(const Arena& arena) {
  const Table& all = arena.split.scenario.table;
  learnware::SpecOptions options{.guarantee = learnware::Guarantee()};
  for (Index j = 0; j < all.values.columns(); ++j) {
    auto& bounds = options.schema[all.columns[j]].numbers = {all.values(0, j), all.values(0, j)};
    for (Index i = 0; i < all.values.rows(); ++i)
      bounds = {std::min(bounds[0], all.values(i, j)), std::max(bounds[1], all.values(i, j))};
    if (bounds[0] == bounds[1]) bounds[1] += 1;
  }
  return [&arena, options, market = arena.split.market(arena.context, options)](const User& user) {
    const auto found = search(arena.context, market, user_spec_of(arena.context, user.table, options));
    return accuracy(labels_of(reuse(arena.context, market, found, user.table, {.force = true})), user.labels);
  };
}

Scorer oracle(const Arena& arena) {
  return [&](const User& user) {
    return accuracy(oracle_labels(arena.context, arena.split, user), user.labels);
  };
}

}  // namespace

Arena::Arena(const Context& on, const Split& of)
    : context(on),
      split(of),
      paper_market(of.market(on, paper_spec_options())),
      subspace(learn_subspace(on, paper_market, subspace_options())) {
  for (Index l = 0; l < std::ssize(split.developers); ++l) {
    if (split.developers[l].columns == split.scenario.columns_of(split.scenario.setup.user_components))
      same_columns.push_back(l);
  }
}

learnware::SpecOptions Arena::paper_spec_options() const {
  return {.size = 10,
          .gamma = split.scenario.setup.gamma,
          .scaling = learnware::Scaling::None,
          .min_support = 1,
          .steps = 0,
          .seed = split.seed};
}

learnware::SubspaceOptions Arena::subspace_options() const {
  const Setup& setup = split.scenario.setup;
  return {.dimension = setup.dimension,
          .sweeps = setup.sweeps,
          .step_size = setup.step_size,
          .consensus_weight = setup.consensus_weight,
          .scaling = learnware::Scaling::None,
          .seed = split.seed};
}

learnware::Recommendation Arena::recommend(const learnware::Subspace& in, const User& user) const {
  const Setup& setup = split.scenario.setup;
  return search(context, paper_market, in, user_spec_of(context, user.table, paper_spec_options()),
                {.threshold = setup.threshold, .gamma = setup.gamma});
}

Scorer papers_method(const Arena& arena, const learnware::Subspace& subspace) {
  return [&arena, subspace](const User& user) {
    return accuracy(labels_of(reuse(arena.context, arena.paper_market, subspace,
                                    arena.recommend(subspace, user), user.table, {.force = true})),
                    user.labels);
  };
}

std::vector<Contender> contenders() {
  return {{"random", [](const Arena& arena) { return random_choice(arena, false); }},
          {"random-fair", [](const Arena& arena) { return random_choice(arena, true); }},
          {"ensemble", ensemble},
          {"mmd", nearest_by_mmd},
          {"auxiliary", auxiliary},
          {"projection", [](const Arena& arena) { return projection(arena, false); }},
          {"projection-herding", [](const Arena& arena) { return projection(arena, true); }},
          {"subspace", [](const Arena& arena) { return papers_method(arena, arena.subspace); }},
          {"subspace-weighted", with_learnt_weights},
          {"mixture", mixture},
          {"oracle", oracle}};
}

std::vector<Contender> private_contenders() {
  return {{"mixture", mixture}, {"mixture-private", private_mixture}};
}

}  // namespace hetra::experiments
