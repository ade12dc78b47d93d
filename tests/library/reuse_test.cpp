#include "market_support.hpp"

namespace hetra::test {
namespace {

using learnware::Answers;
using learnware::Callback;
using learnware::Combination;

/// Learnwares with one specification, so that each row's shares are the given weights.
struct Twins {
  Twins(const std::vector<std::shared_ptr<learnware::Model>>& models, const std::vector<double>& weights) {
    for (Index l = 0; l < std::ssize(models); ++l) {
      market.push_back(learnware_of(table, models[l]));
      found.matches.push_back({l, weights[l]});
      found.shortlist.push_back(l);
    }
  }

  /// These models are made to disagree, so that each one's part in the result shows.
  [[nodiscard]] learnware::Reuse run(learnware::ReuseOptions options) const {
    options.disagreement = HUGE_VAL;
    return reuse(Context(), market, found, table, options);
  }

  Table table = named(normal_matrix(200, 2, 1));
  Table known = named(normal_matrix(40, 2, 2));
  Learnwares market;
  learnware::Recommendation found{.match = true};
};

/// Of a table whose halves are of tasks 0 and 1, the rows that even the true densities would misplace.
Index nearer_the_other_centre(const Table& table) {
  Index count = 0;
  for (Index i = 2; i < table.values.rows(); ++i) {
    std::array<double, 2> distances{};
    for (const Index task : {0, 1}) {
      const Matrix centre = align_columns(named(normal_matrix(1, 6, task, 0, 5)), table.columns);
      for (Index j = 0; j < centre.columns(); ++j)
        distances[task] +=
            std::isnan(table.values(i, j)) ? 0 : std::pow(table.values(i, j) - centre(0, j), 2);
    }
    count += static_cast<Index>((distances[1] < distances[0]) != (2 * i >= table.values.rows()));
  }
  return count;
}

TEST(Reuse, RoutesEachRowFillsItsGapsAndMarksStrays) {
  // Twice the least support for each of 20 points, so that the guard leaves them where they fit best.
  const Learnwares market{learnware_of(task_rows({0}, 400, 6, 1), echo(5)),
                          learnware_of(task_rows({1}, 400, 6, 2), echo(0))};
  const Table whole = task_rows({0, 1}, 2500, 6, 3);
  Table table = only(whole, {"c4", "c3", "c2", "c1", "c0"});
  for (Index i = 10; i < 5000; i += 3) table.values(i, i % 4) = std::nan("");
  table.values(0, 0) = 1e9;
  std::fill_n(table.values.row(1).begin(), 5, std::nan(""));
  const auto rows =
      reuse(Context(), market, search(Context(), market, quick_spec(table)), table, {Combination::Route})
          .predictions;
  EXPECT_FALSE(rows[0].covered);
  EXPECT_FALSE(rows[1].covered);
  Index misrouted = 0;
  double covered = 0;
  double squared_error = 0;
  for (Index i = 2; i < 5000; ++i) {
    misrouted += static_cast<Index>(rows[i].learnware != i / 2500);
    if (rows[i].learnware != i / 2500) continue;
    covered += static_cast<double>(rows[i].covered) / 5000;
    if (i < 2500) squared_error += std::pow(rows[i].value - whole.values(i, 5), 2) / 2500;
    ASSERT_TRUE(i < 2500 || rows[i].value == whole.values(i, 0));
  }
  EXPECT_LE(misrouted, 2 * nearer_the_other_centre(table));
  EXPECT_GT(covered, 0.97);
  EXPECT_LT(squared_error, 1.3);  // the noise alone gives 1
}

TEST(Reuse, FillsAColumnFromThoseThatGoWithIt) {
  const auto curve = [](std::uint64_t seed) {
    Table table = named(normal_matrix(600, 2, seed));
    for (Index i = 0; i < 600; ++i) table.values(i, 1) = std::abs(table.values(i, 0));
    return table;
  };
  const Learnwares market{learnware_of(curve(1), echo(1))};
  const Table table = only(curve(2), {"c0"});
  const auto rows = reuse(Context(), market, search(Context(), market, quick_spec(table)), table).predictions;
  double squared_error = 0;
  for (Index i = 0; i < 600; ++i)
    squared_error += std::pow(rows[i].value - std::abs(table.values(i, 0)), 2) / 600;
  EXPECT_LT(squared_error, 0.1);  // the mean, or any line, gives 0.36
}

TEST(Reuse, RefusesWithoutAMatchUnlessForced) {
  const Learnwares market{learnware_of(task_rows({0}, 200, 6, 1))};
  const Table table = task_rows({1}, 100, 6, 2);
  const auto found = search(Context(), market, quick_spec(table));
  EXPECT_THAT([&] { reuse(Context(), market, found, table); }, fails_with<DataError>(found.reason));
  EXPECT_THAT(reuse(Context(), market, found, table, {.force = true}).predictions,
              testing::Each(testing::Field(&learnware::Prediction::covered, false)));
}

TEST(Reuse, AveragesAndVotesByTheWeights) {
  const auto constant = [](const Names& classes, double value) {
    return row_by_row(classes, [=](double) { return value; });
  };
  const Twins numbers({constant({}, 10), constant({}, 1), constant({}, 2)}, {0.4, 0.35, 0.25});
  EXPECT_EQ(numbers.run({Combination::Route}).predictions[0].value, 10);
  EXPECT_NEAR(numbers.run({Combination::Average}).predictions[0].value, 4.85, 1e-12);
  EXPECT_EQ(numbers.run({Combination::Vote}).predictions[0].value, 2);

  const auto unsure = std::make_shared<Callback>([](MatrixView rows) {
    Answers answers{{"a", "c"}, std::vector<double>(rows.rows, 1), Matrix(0, 2)};
    for (Index i = 0; i < rows.rows; ++i) answers.probabilities.append_row(std::vector{0.45, 0.55});
    return answers;
  });
  const Twins labels({constant({"a", "b"}, 0), constant({"b", "c"}, 1), unsure}, {0.4, 0.35, 0.25});
  for (const auto& [combination, expected] :
       {std::pair(Combination::Route, "a"), {Combination::Vote, "c"}, {Combination::Average, "a"}}) {
    const auto result = labels.run({combination});
    EXPECT_EQ(result.classes[result.predictions[0].label], expected);
  }
  const Twins mixed({constant({}, 1), unsure}, {0.5, 0.5});
  EXPECT_THAT([&] { return mixed.run({Combination::Vote}); }, fails_with<DataError>("cannot be combined"));
}

TEST(Reuse, LabelledRowsOverruleAWrongModel) {
  const auto right = row_by_row({"low", "high"}, [](double x) { return x > 0; });
  const auto wrong = row_by_row({"high", "low"}, [](double x) { return x > 0; });
  for (const auto& [combination, is_misled] : {std::pair(Combination::Prune, true),
                                               {Combination::Prune, false},
                                               {Combination::Auto, true},
                                               {Combination::Auto, false}}) {
    const Twins twins({is_misled ? wrong : right, is_misled ? right : wrong}, {0.7, 0.3});
    Names labels;
    for (Index i = 0; i < 40; ++i) labels.emplace_back(twins.known.values(i, 0) > 0 ? "HIGH" : "low");
    const auto result = twins.run({combination, {{twins.known, labels}}});
    EXPECT_THAT(result.model_errors, near({is_misled ? 1.0 : 0.0, is_misled ? 0.0 : 1.0}, 0));
    for (Index i = 0; i < 200; ++i) {
      ASSERT_EQ(result.classes[result.predictions[i].label], twins.table.values(i, 0) > 0 ? "high" : "low");
      if (combination == Combination::Prune) {
        ASSERT_EQ(result.predictions[i].learnware, is_misled ? 1 : 0);
      }
    }
  }
}

TEST(Reuse, LabelledRowsTeachOtherUnitsAndOtherLabels) {
  for (const auto combination : {Combination::Stack, Combination::Auto}) {
    const Twins numbers({echo(0), echo(1)}, {0.6, 0.4});
    const auto truth = [](std::span<const double> row) { return 32 + 1.8 * row[0] - row[1]; };
    std::vector<double> values(40);
    for (Index i = 0; i < 40; ++i) values[i] = truth(numbers.known.values.row(i));
    const auto result = numbers.run({combination, {{numbers.known, {}, values}}});
    for (Index i = 0; i < 200; ++i)
      ASSERT_NEAR(result.predictions[i].value, truth(numbers.table.values.row(i)), 1e-3);

    const Twins classes({row_by_row({"0", "1"}, [](double x) { return x > 0; })}, {1});
    Names labels;
    for (Index i = 0; i < 40; ++i) labels.emplace_back(classes.known.values(i, 0) > 0 ? "yes" : "no");
    const auto renamed = classes.run({combination, {{classes.known, labels}}});
    for (Index i = 0; i < 200; ++i)
      ASSERT_EQ(renamed.classes[renamed.predictions[i].label], classes.table.values(i, 0) > 0 ? "yes" : "no");
  }
}

double mean_squared_error(const learnware::Reuse& result, const Table& table,
                          double (*truth)(std::span<const double>)) {
  double sum = 0;
  for (Index i = 0; i < table.values.rows(); ++i)
    sum += std::pow(result.predictions[i].value - truth(table.values.row(i)), 2);
  return sum / static_cast<double>(table.values.rows());
}

/// Reuses the twins with so many labelled rows, whose noise has variance 1.
learnware::Reuse with_noisy_labels(const Twins& twins, Index count, std::uint64_t seed,
                                   double (*truth)(std::span<const double>)) {
  const Table known = named(normal_matrix(count, 2, 500 + seed));
  std::vector<double> values = values_of(normal_matrix(count, 1, 100 + seed));
  for (Index i = 0; i < count; ++i) values[i] += truth(known.values.row(i));
  return twins.run({.labelled = {{known, {}, values}}});
}

// The default always blends, so there is no count of how often noise displaces one rule by another. What
// such a count would guard against is the error that noisy labels add, and that is bounded here.
TEST(Reuse, LabelsWithNothingToTeachDoNoHarmAndReportTheirTrueError) {
  const Twins twins({echo(0)}, {1});
  const auto truth = [](std::span<const double> row) { return row[0]; };
  for (const Index count : {3, 10, 40}) {
    double excess = 0;
    double worst = 0;
    double reported = 0;
    double covered = 0;
    constexpr int kTrials = 100;
    for (std::uint64_t seed = 0; seed < kTrials; ++seed) {
      const auto result = with_noisy_labels(twins, count, seed, truth);
      const double error = mean_squared_error(result, twins.table, truth);
      excess += error / kTrials;
      worst = std::max(worst, error);
      reported += result.trials.back().error / kTrials;
      covered += std::erf(result.half_width.value_or(0) / std::sqrt(2 * (1 + error))) / kTrials;
    }
    // In units of the noise's variance. Fitting no more than an offset would cost 1 / count.
    EXPECT_LT(excess, 0.2 / static_cast<double>(count));
    EXPECT_LT(worst, 0.7);
    EXPECT_NEAR(reported, 1 + excess, 0.2);
    EXPECT_NEAR(covered, 0.95, 0.025);
  }
}

TEST(Reuse, ManyLabelsReplaceAUselessMarket) {
  const Twins twins({echo(0)}, {1});
  const auto truth = [](std::span<const double> row) { return 3 * std::sin(2 * row[1]); };
  // The second count is past those that the evidence takes.
  for (const Index count : {250, 1500}) {
    const auto result = with_noisy_labels(twins, count, 1, truth);
    const double error = mean_squared_error(result, twins.table, truth);
    EXPECT_LT(error, 100.0 / static_cast<double>(count));  // the best line leaves 4
    EXPECT_NEAR(result.trials.back().error, 1 + error, 0.25);
    EXPECT_NEAR(result.scratch_error.value_or(0), 1 + error, 0.25);
    EXPECT_GT(result.model_errors[0], 5);
  }
}

TEST(Reuse, AnExactLineInTheUsersColumnsIsFoundBesideAWobblyModel) {
  const Twins twins({row_by_row({}, [](double x) { return 10 * x + std::sin(9 * x); })}, {1});
  const auto truth = [](std::span<const double> row) { return 5 + 10 * row[0] + 3 * row[1]; };
  std::vector<double> values(40);
  for (Index i = 0; i < 40; ++i) values[i] = truth(twins.known.values.row(i));
  EXPECT_LT(mean_squared_error(twins.run({.labelled = {{twins.known, {}, values}}}), twins.table, truth),
            1e-6);
}

TEST(Reuse, TheBlendAveragesAlikeSourcesAndRoutesBetweenDistantOnes) {
  const auto constant = [](double value) { return row_by_row({}, [=](double) { return value; }); };
  const Twins alike({constant(0), constant(1)}, {0.8, 0.2});
  const double even = std::pow(0.2, 0.3) / (std::pow(0.2, 0.3) + std::pow(0.8, 0.3));
  for (const auto& row : alike.run({}).predictions) ASSERT_NEAR(row.value, even, 1e-9);

  const Learnwares market{learnware_of(task_rows({0}, 200, 6, 1), constant(0)),
                          learnware_of(task_rows({0}, 200, 6, 4), constant(0)),
                          learnware_of(task_rows({1}, 200, 6, 2), constant(1))};
  const Table table = task_rows({0, 1}, 300, 6, 3);
  const auto rows = reuse(Context(), market, search(Context(), market, quick_spec(table)), table).predictions;
  double squared_error = 0;
  for (Index i = 0; i < 600; ++i) squared_error += std::pow(rows[i].value - (i < 300 ? 0 : 1), 2) / 600;
  EXPECT_LT(squared_error, 0.002);
}

TEST(Reuse, APredictorGivesARowTheSameAnswerAlone) {
  const auto sign = row_by_row({"low", "high"}, [](double x) { return x > 0; });
  const Learnwares market{learnware_of(only(task_rows({0}, 200, 6, 1), {"c0", "c1", "c5"}), sign),
                          learnware_of(task_rows({0, 1}, 200, 6, 2), sign)};
  Table table = only(task_rows({0, 1}, 20, 6, 3), {"c1", "c2", "c3", "c4"});
  table.values(3, 1) = std::nan("");
  Names labels;
  for (Index i = 0; i < 40; ++i) labels.emplace_back(table.values(i, 0) > 1 ? "high" : "low");
  const auto found = search(Context(), market, quick_spec(table, 6), {.threshold = 0});
  for (const auto combination : {Combination::Route, Combination::Average, Combination::Vote,
                                 Combination::Prune, Combination::Stack, Combination::Blend}) {
    const auto all = reuse(Context(), market, found, table, {combination, {{table, labels}}, true, true});
    for (Index i = 0; i < 40; ++i) {
      const auto alone = predict(Context(), market, found, all.predictor,
                                 {table.columns, MatrixView(table.values).slice(i, 1)}, {true});
      ASSERT_EQ(alone.predictions[0].label, all.predictions[i].label);
      ASSERT_EQ(alone.predictions[0].learnware, all.predictions[i].learnware);
      ASSERT_NEAR(alone.probabilities(0, 1), all.probabilities(i, 1), 1e-10);
      ASSERT_NEAR(alone.probabilities(0, 0) + alone.probabilities(0, 1), 1, 1e-12);
      ASSERT_GE(alone.probabilities(0, alone.predictions[0].label), 0.5);
    }
  }
}

TEST(Reuse, ACategoryIsFilledWithOneLevelAndNeverAnAverage) {
  Table theirs{{"x", "kind=a", "kind=b"}, normal_matrix(400, 3, 1), {"kind"}};
  for (Index i = 0; i < 400; ++i) {
    theirs.values(i, 1) = static_cast<double>(theirs.values(i, 0) + theirs.values(i, 1) / 2 > 0);
    theirs.values(i, 2) = 1 - theirs.values(i, 1);
  }
  const Learnwares market{learnware_of(theirs, echo(1))};
  const Table table{{"x"}, normal_matrix(200, 1, 2)};
  const auto rows = reuse(Context(), market, search(Context(), market, quick_spec(table)), table).predictions;
  for (Index i = 0; i < 200; ++i) {
    ASSERT_TRUE(rows[i].value == 0 || rows[i].value == 1);
    if (std::abs(table.values(i, 0)) > 0.6) {
      ASSERT_EQ(rows[i].value, table.values(i, 0) > 0 ? 1 : 0);
    }
  }
}

TEST(Reuse, NamesAModelThatAnswersWrongly) {
  for (const Answers& answers : {Answers{}, Answers{{"a"}, std::vector<double>(200, 1)},
                                 Answers{{}, std::vector(200, std::nan(""))}}) {
    Twins twins({std::make_shared<Callback>([&](MatrixView) { return answers; })}, {1});
    twins.market[0].name = "broken";
    EXPECT_THAT([&] { return twins.run({}); }, fails_with<DataError>("'broken': the model"));
  }
}

}  // namespace
}  // namespace hetra::test
