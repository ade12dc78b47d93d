// Rare outcomes, wrong models and wrong tables.
#include <random>

#include "market_support.hpp"

namespace hetra::test {
namespace {

using learnware::Reuse;
using testing::ElementsAre;
using testing::HasSubstr;
using Formula = std::function<double(std::span<const double>)>;

double sigmoid(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

/// A regression, or a classifier of "0" and "1" with these log odds.
std::shared_ptr<learnware::Model> model_of(const Formula& formula, bool classifies = false) {
  return std::make_shared<learnware::Callback>([=](MatrixView view) {
    const Matrix rows(view);
    learnware::Answers answers{classifies ? Names{"0", "1"} : Names(), {}, Matrix(0, classifies ? 2 : 0)};
    for (Index i = 0; i < rows.rows(); ++i) {
      const double value = formula(rows.row(i));
      answers.values.push_back(classifies ? static_cast<double>(value > 0) : value);
      if (classifies) answers.probabilities.append_row(std::array{sigmoid(-value), sigmoid(value)});
    }
    return answers;
  });
}

Table site_rows(Index rows, std::uint64_t seed) { return named(normal_matrix(rows, 3, seed)); }

Learnwares sites_with(const std::vector<std::shared_ptr<learnware::Model>>& models) {
  Learnwares market;
  for (const auto& model : models) {
    market.push_back(learnware_of(site_rows(300, 10 + market.size()), model));
    market.back().name = "site " + std::to_string(market.size() - 1);
  }
  return market;
}

Reuse reuse_of(const Learnwares& market, const Table& table, const learnware::ReuseOptions& options = {}) {
  return reuse(Context(), market, search(Context(), market, quick_spec(table)), table, options);
}

Names labels_of(const Table& table, const Formula& log_odds, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Names labels;
  for (Index i = 0; i < table.values.rows(); ++i)
    labels.emplace_back(
        std::ldexp(static_cast<double>(random()), -64) < sigmoid(log_odds(table.values.row(i))) ? "1" : "0");
  return labels;
}

/// Over labels that are drawn from the truth.
double expected_log_loss(const Reuse& result, const Table& table, const Formula& log_odds) {
  double sum = 0;
  for (Index i = 0; i < table.values.rows(); ++i) {
    const double truth = sigmoid(log_odds(table.values.row(i)));
    sum -= truth * std::log(result.probabilities(i, 1)) + (1 - truth) * std::log(result.probabilities(i, 0));
  }
  return sum / static_cast<double>(table.values.rows());
}

double rare(std::span<const double> row) { return 1.5 * row[0] - 5; }

TEST(RareOutcome, CorrectLabelsDoNoHarmAndSetNoFloor) {
  const Learnwares market = sites_with({model_of(rare, true)});
  const Table table = site_rows(1000, 1);
  const double best = expected_log_loss(reuse_of(market, table, {.probabilities = true}), table, rare);
  for (const Index count : {10, 50, 200}) {
    for (std::uint64_t seed = 2; seed < 6; ++seed) {
      const Table known = site_rows(count, seed);
      const Names labels = labels_of(known, rare, seed);
      const Reuse result = reuse_of(market, table, {.labelled = {{known, labels}}, .probabilities = true});
      EXPECT_LT(expected_log_loss(result, table, rare), 1.1 * best) << count << " labels";
      EXPECT_LT(std::ranges::min(values_of(result.probabilities)), 1e-3);
    }
  }
}

TEST(RareOutcome, ManyLabelsFindTheTrueLogOdds) {
  const Learnwares market = sites_with({model_of(rare, true)});
  const Formula truth = [](auto row) { return 1.5 * row[0] - row[1] - 3; };
  const Table table = site_rows(300, 1);
  const Table known = site_rows(4000, 2);
  const Names labels = labels_of(known, truth, 3);
  const Reuse result = reuse_of(market, table, {.labelled = {{known, labels}}, .probabilities = true});
  double squares = 0;
  for (Index i = 0; i < 300; ++i)
    squares += std::pow(
        std::log(result.probabilities(i, 1) / result.probabilities(i, 0)) - truth(table.values.row(i)), 2);
  EXPECT_LT(std::sqrt(squares / 300), 0.25);  // the model alone is off by 2.2
}

TEST(RareOutcome, TheScoresAreThoseOfTheirDefinitionsAndOfNewRows) {
  const Learnwares market = sites_with({model_of(rare, true)});
  const Formula truth = [](auto row) { return 1.5 * row[0] - row[1] - 1; };
  const Table table = site_rows(1000, 1);
  const Table known = site_rows(250, 2);
  const Names labels = labels_of(known, truth, 3);
  const Reuse result = reuse_of(market, table, {.labelled = {{known, labels}}, .probabilities = true});
  double loss = 0;
  double pairs = 0;
  double ordered = 0;
  for (Index i = 0; i < 250; ++i) {
    loss -= std::log(sigmoid((labels[i] == "1" ? 1 : -1) * rare(known.values.row(i)))) / 250;
    for (Index k = 0; k < 250; ++k) {
      if (labels[i] != "1" || labels[k] != "0") continue;
      ++pairs;
      ordered += static_cast<double>(known.values(i, 0) > known.values(k, 0));
    }
  }
  const auto own = result.model_scores[0].value_or(learnware::ClassScores());
  EXPECT_NEAR(own.log_loss, loss, 1e-9);
  EXPECT_NEAR(own.auc, ordered / pairs, 1e-12);
  // Two standard errors of a mean over 250 rows.
  EXPECT_NEAR(result.trials.back().scores.value_or(learnware::ClassScores()).log_loss,
              expected_log_loss(result, table, truth), 0.07);
}

/// Models of 3 + x that are each a little off, and then the given ones.
Learnwares sound_and(Index sound, std::vector<std::shared_ptr<learnware::Model>> others) {
  for (Index k = 0; k < sound; ++k)
    others.insert(others.begin(),
                  model_of([k](auto row) { return 3 + row[0] + 0.1 * row[1 + k % 2] * (k < 2 ? 1 : -1); }));
  return sites_with(others);
}

std::vector<Index> left_out_of(const Reuse& result) {
  std::vector<Index> places;
  places.reserve(result.left_out.size());
  for (const auto& each : result.left_out) places.push_back(each.learnware);
  std::ranges::sort(places);
  return places;
}

TEST(Dissent, AModelOnAnotherScaleOrLevelIsLeftOutForGood) {
  const Table table = site_rows(300, 1);
  for (const Formula& wrong : std::vector<Formula>{
           [](auto row) { return std::exp(3 + row[0]); }, [](auto row) { return (3 + row[0]) / 1000; },
           [](auto row) { return 2.2 * (3 + row[0]); }, [](auto row) { return 3 - row[0]; }}) {
    Learnwares market = sound_and(4, {model_of(wrong), model_of(wrong)});
    market[5].spec = quick_spec(table);  // so the search prefers it to all
    const auto found = search(Context(), market, quick_spec(table));
    ASSERT_EQ(found.matches[0].learnware, 5);
    const Reuse result = reuse(Context(), market, found, table);
    EXPECT_THAT(left_out_of(result), ElementsAre(4, 5));
    const Reuse again = predict(Context(), market, found, result.predictor, table);
    for (Index i = 0; i < 300; ++i) {
      ASSERT_NEAR(result.predictions[i].value, 3 + table.values(i, 0), 0.4);
      ASSERT_EQ(again.predictions[i].value, result.predictions[i].value);
    }
  }
  EXPECT_THAT(left_out_of(reuse_of(sound_and(4, {}), table)), ElementsAre());
}

TEST(Dissent, SwappedClassesAreLeftOutEvenOnAFewRows) {
  const auto swapped = model_of([](auto row) { return -rare(row); }, true);
  const Learnwares market = sites_with({model_of(rare, true), swapped, model_of(rare, true)});
  const auto found = search(Context(), market, quick_spec(site_rows(300, 1)));
  for (const Index rows : {2, 300})
    EXPECT_THAT(left_out_of(reuse(Context(), market, found, site_rows(rows, 1))), ElementsAre(1));
}

TEST(Dissent, WithoutAMajorityItStopsUnlessLabelsDecide) {
  const auto dollars = model_of([](auto row) { return 1000 * (3 + row[0]); });
  const Table table = site_rows(300, 1);
  const Table known = site_rows(5, 2);
  for (const Learnwares& market : {sound_and(1, {dollars}), sound_and(2, {dollars, dollars})}) {
    EXPECT_THAT([&] { reuse_of(market, table, {.force = true}); },
                fails_with<DataError>("contradict each other"));
    for (const double unit : {1, 1000}) {
      std::vector<double> values(5);
      for (Index i = 0; i < 5; ++i) values[i] = unit * (3 + known.values(i, 0));
      const Reuse result = reuse_of(market, table, {.labelled = {{known, {}, values}}});
      EXPECT_EQ(2 * result.left_out.size(), market.size());
      for (Index i = 0; i < 300; ++i)
        ASSERT_NEAR(result.predictions[i].value / unit, 3 + table.values(i, 0), 0.5);
    }
  }
}

TEST(Dissent, ModelsOfOtherRowsOrOtherClassesAreNotCompared) {
  const auto constant = [](double value) { return row_by_row({}, [=](double) { return value; }); };
  const Learnwares apart{learnware_of(task_rows({0}, 200, 6, 1), constant(1)),
                         learnware_of(task_rows({0}, 200, 6, 4), constant(1)),
                         learnware_of(task_rows({1}, 200, 6, 2), constant(5000))};
  EXPECT_THAT(left_out_of(reuse_of(apart, task_rows({0, 1}, 200, 6, 3))), ElementsAre());
  const auto sign = [](double x) { return x > 0; };
  const auto same = row_by_row({"a", "b"}, sign);
  EXPECT_THAT(
      left_out_of(reuse_of(sites_with({same, same, same, row_by_row({"c", "d"}, sign)}), site_rows(300, 1))),
      ElementsAre());
}

TEST(Dissent, LabelsAdmitAShortlistedModelThatTheSearchPassedOver) {
  const Formula truth = [](auto row) { return std::sin(3 * row[0] * row[1]); };
  Learnwares market = sound_and(1, {model_of(truth)});
  market[1].spec = quick_spec(named(normal_matrix(300, 3, 5, 4, 1)));
  const Table table = site_rows(300, 1);
  ASSERT_EQ(search(Context(), market, quick_spec(table)).matches.size(), 1);
  const Table known = site_rows(15, 2);
  std::vector<double> values(15);
  for (Index i = 0; i < 15; ++i) values[i] = truth(known.values.row(i)) + 0.05 * known.values(i, 2);
  const Reuse result = reuse_of(market, table, {.labelled = {{known, {}, values}}});
  for (Index i = 0; i < 300; ++i) ASSERT_NEAR(result.predictions[i].value, truth(table.values.row(i)), 0.25);
}

TEST(NoMatch, RelianceIsEachInputsShareOfALinearModelsVariance) {
  const auto model = model_of([](auto row) { return 3 * row[0] + row[1]; });
  EXPECT_THAT(reliance_of(Context(), quick_spec(site_rows(3000, 1), 100), *model), near({0.9, 0.1, 0}, 0.05));
}

TEST(NoMatch, AnAnswerMayNotRestOnInputsThatAreFilledIn) {
  const auto verdict = [](const Table& theirs, const Names& columns) {
    Learnwares market{learnware_of(theirs, model_of([](auto row) { return 5 * row[0] + row[1]; }))};
    market[0].reliance = reliance_of(Context(), market[0].spec, *market[0].model);
    return search(Context(), market, quick_spec(only(theirs, columns)));
  };
  Table table = named(normal_matrix(600, 6, 1));
  EXPECT_TRUE(verdict(table, {"c0", "c5"}).match);
  EXPECT_THAT(verdict(table, {"c0"}).reason, HasSubstr("only 1 of the 6 inputs"));
  const auto found = verdict(table, {"c1", "c2", "c3", "c4", "c5"});
  EXPECT_FALSE(found.match);
  EXPECT_THAT(found.reason, HasSubstr("filled in, above all 'c0'"));
  // An input that the others determine is no guess.
  for (Index i = 0; i < 600; ++i) table.values(i, 2) = table.values(i, 3) = table.values(i, 0);
  EXPECT_TRUE(verdict(table, {"c1", "c2", "c3", "c4", "c5"}).match);
}

TEST(NoMatch, OneFarColumnAmongManyIsEnough) {
  const auto rows = [](std::uint64_t seed) { return named(normal_matrix(500, 12, seed, 3, 1)); };
  const Learnwares market{learnware_of(rows(1)), learnware_of(rows(2))};
  for (const auto& [factor, shift, is_far] : {std::tuple(1.0, 0.0, false),
                                              {1.0, 0.5, false},
                                              {0.3, 3.3, false},
                                              {1.0, 2.0, true},
                                              {1 / 12.0, 0.0, true},
                                              {12.0, 0.0, true}}) {
    Table table = rows(3);
    for (Index i = 0; i < 500; ++i) table.values(i, 4) = factor * table.values(i, 4) + shift;
    const auto found = search(Context(), market, quick_spec(table));
    EXPECT_EQ(found.match, !is_far) << factor << " x + " << shift;
    EXPECT_EQ(found.far_columns, is_far ? Names{"c4"} : Names());
  }
}

}  // namespace
}  // namespace hetra::test
