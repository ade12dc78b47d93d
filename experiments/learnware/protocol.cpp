#include "learnware/protocol.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "hetra/io/model_file.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

constexpr Index kDevelopers = 6;
using Pair = std::array<Index, 2>;
constexpr std::array<Pair, kDevelopers> kComponents{{{0, 1}, {0, 1}, {1, 2}, {1, 2}, {0, 2}, {0, 2}}};
constexpr std::array<Pair, kDevelopers> kGroups{{{0, 1}, {2, 3}, {2, 5}, {3, 4}, {0, 5}, {1, 4}}};
// How often the paper's fifty users had each set of developers: the sets of one, two and three, each in
// lexical order.
constexpr std::array kDraws{5, 6, 9, 10, 8, 12, 1, 4, 2, 1, 1, 6, 4, 5, 5, 3, 4, 5, 2, 2, 5,
                            1, 1, 2, 3,  3, 1,  4, 0, 2, 1, 3, 5, 6, 4, 1, 2, 2, 2, 4, 3};

// For how many of those its Random baseline drew the first of the two models. Its seed was the user's own.
constexpr std::array kFirstChoices{2, 2, 1, 3, 5, 7, 1, 1, 0, 0, 1, 0, 1, 3, 3, 1, 1, 2, 1, 1, 4,
                                   0, 0, 0, 2, 0, 0, 1, 0, 0, 1, 0, 1, 4, 3, 1, 2, 0, 1, 1, 3};

}  // namespace

std::shared_ptr<const learnware::Model> train_model(const Setup& setup, const Table& inputs,
                                                    const Labels& labels, std::uint64_t seed) {
  if (setup.model == ModelKind::Forest)
    return std::make_shared<learnware::Forest>(
        io::train_forest_classifier(inputs, labels, {.seed = seed, .most_membership = 1}));
  const auto kernel =
      setup.model == ModelKind::LinearSvm ? learnware::SvmKernel::Linear : learnware::SvmKernel::Gaussian;
  return std::make_shared<learnware::Svm>(learnware::train_classifier(
      inputs, labels, {.kernel = kernel, .gamma = setup.model_gamma, .scale_inputs = false}));
}

void Split::add(Developer developer) {
  if (!developer.model)
    developer.model = train_model(scenario.setup, scenario.part(developer.rows, developer.columns),
                                  scenario.labels_of(developer.rows), seed);
  developers.push_back(std::move(developer));
}

Split papers_split(const Scenario& scenario, std::uint64_t seed) {
  Split split{scenario, seed};
  Random random(seed);
  std::map<Index, Places> rows_by_class;
  for (Index i = 0; i < std::ssize(scenario.labels); ++i) rows_by_class[scenario.labels[i]].push_back(i);
  rows_by_class.erase(-1);
  for (auto& [label, rows] : rows_by_class) {
    shuffle_items(rows, random);
    const auto cut = rows.begin() + std::lround(0.7 * static_cast<double>(rows.size()));
    split.train.insert(split.train.end(), rows.begin(), cut);
    split.test.insert(split.test.end(), cut, rows.end());
  }
  for (Index d = 0; d < kDevelopers; ++d) {
    Developer developer{scenario.columns_of(kComponents[d]), split.train, split.test};
    const auto is_foreign = [&](Index row) {
      return std::count(kGroups[d].begin(), kGroups[d].end(), scenario.labels[row] % 6) == 0;
    };
    std::erase_if(developer.rows, is_foreign);
    std::erase_if(developer.test_rows, is_foreign);
    split.add(std::move(developer));
  }
  return split;
}

Learnwares Split::market(const Context& context, learnware::SpecOptions options) const {
  options.seed = seed;
  Learnwares learnwares;
  for (const Developer& developer : developers) {
    learnwares.push_back({std::to_string(learnwares.size()),
                          user_spec_of(context, scenario.part(developer.rows, developer.columns), options),
                          developer.model});
  }
  return learnwares;
}

User Split::user_of(const Places& tasks) const {
  User user{.mix = std::ssize(tasks)};
  for (const Index d : tasks) {
    user.rows.insert(user.rows.end(), developers[d].test_rows.begin(), developers[d].test_rows.end());
    user.sources.resize(user.rows.size(), d);
  }
  user.table = scenario.part(user.rows, scenario.columns_of(scenario.setup.user_components));
  user.labels = scenario.labels_of(user.rows);
  return user;
}

std::vector<User> Split::users(bool quick) const {
  std::vector<User> all;
  std::size_t set = 0;
  for (Index mix = 1; mix <= 3; ++mix) {
    std::array<bool, kDevelopers> is_chosen{};
    std::fill_n(is_chosen.begin(), mix, true);
    do {
      Places tasks;
      for (Index d = 0; d < kDevelopers; ++d) {
        if (is_chosen[d]) tasks.push_back(d);
      }
      if (quick || kDraws[set] > 0) all.push_back(user_of(tasks));
      if (!quick && kDraws[set] > 0) {
        all.back().share = kDraws[set] / 50.0;
        all.back().first_choice = kFirstChoices[set] / static_cast<double>(kDraws[set]);
      }
      ++set;
    } while (!quick && std::prev_permutation(is_chosen.begin(), is_chosen.end()));
  }
  return all;
}

learnware::Spec user_spec_of(const Context& context, TableView table, learnware::SpecOptions options) {
  options.exact_rows = 0;
  std::erase_if(options.schema,
                [&](const auto& entry) { return std::ranges::count(table.columns, entry.first) == 0; });
  return create_spec(context, table, options).spec;
}

Labels labels_of(const learnware::Reuse& result) {
  Labels labels;
  for (const auto& prediction : result.predictions) labels.push_back(result.classes[prediction.label]);
  return labels;
}

Labels labels_of(const learnware::Answers& answers) {
  Labels labels;
  for (const double place : answers.values) labels.push_back(answers.classes[static_cast<Index>(place)]);
  return labels;
}

double accuracy(const Labels& predicted, const Labels& truth) {
  return std::inner_product(predicted.begin(), predicted.end(), truth.begin(), 0.0, std::plus(),
                            std::equal_to()) /
         static_cast<double>(truth.size());
}

Labels mixture_labels(const Context& context, const Learnwares& market, TableView table,
                      const learnware::SpecOptions& options) {
  const auto found = search(context, market, user_spec_of(context, table, options));
  return found.match ? labels_of(reuse(context, market, found, table)) : Labels();
}

Labels oracle_labels(const Context& context, const Split& split, const User& user) {
  Labels labels;
  for (auto first = user.sources.begin(); first != user.sources.end();) {
    const auto last = std::find_if(first, user.sources.end(), [&](Index source) { return source != *first; });
    const Developer& developer = split.developers[*first];
    const auto rows = std::span(user.rows).subspan(first - user.sources.begin(), last - first);
    const Labels more =
        labels_of(developer.model->predict(context, split.scenario.part(rows, developer.columns).values));
    labels.insert(labels.end(), more.begin(), more.end());
    first = last;
  }
  return labels;
}

}  // namespace hetra::experiments
