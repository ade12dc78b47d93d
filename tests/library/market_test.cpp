// The mixture matcher's search.
#include <map>
#include <numeric>

#include "market_support.hpp"

namespace hetra::test {
namespace {

std::map<Index, double> weights_of(const learnware::Recommendation& found) {
  std::map<Index, double> weights;
  for (const auto& match : found.matches) weights[match.learnware] = match.weight;
  return weights;
}

auto weighs(Index learnware, double weight, double tolerance) {
  return testing::Pair(learnware, testing::DoubleNear(weight, tolerance));
}

/// Each knows a random eight of twelve columns.
Learnwares patchy_market(Index size) {
  std::mt19937_64 random(1);
  Learnwares market;
  for (Index task = 0; task < size; ++task) {
    const Table table = task_rows({task}, 150, 12, task);
    Names columns;
    std::sample(table.columns.begin(), table.columns.end(), std::back_inserter(columns), 8, random);
    market.push_back(learnware_of(only(table, columns)));
  }
  return market;
}

TEST(Search, RecoversTheSharesFromAnySubsetOfColumnsWithExtraOnes) {
  const Learnwares market = patchy_market(6);
  const Table all = task_rows({1, 4, 4, 4}, 100, 14, 99);
  for (const Names& columns : {all.columns, Names{"c13", "C9", "c7", "c5", "c4", "c2", "c0"}}) {
    const auto found = search(Context(), market, quick_spec(only(all, columns)));
    EXPECT_TRUE(found.match);
    EXPECT_THAT(weights_of(found), testing::ElementsAre(weighs(1, 0.25, 0.01), weighs(4, 0.75, 0.01)));
    Names lacked = market[4].spec.columns;
    std::erase_if(lacked, [&](const std::string& name) {
      return match_columns({&name, 1}, columns)[0] >= 0;
    });
    EXPECT_EQ(found.matches[0].missing_columns, lacked);
  }
}

TEST(Search, KeepsAllOfTwentyTasksAndASmallOneBesideALargeOne) {
  const Learnwares market = patchy_market(100);
  std::vector<Index> tasks(20);
  std::iota(tasks.begin(), tasks.end(), 40);
  const auto found = search(Context(), market, quick_spec(task_rows(tasks, 60, 12, 999), 50));
  EXPECT_LT(found.shortlist.size(), 50);
  for (const Index task : tasks) EXPECT_NEAR(weights_of(found)[task], 0.05, 0.025) << task;

  tasks.assign(50, 3);
  tasks[0] = 77;
  const auto user_spec = quick_spec(task_rows(tasks, 20, 12, 999), 50);
  EXPECT_NEAR(weights_of(search(Context(), market, user_spec))[77], 0.02, 0.005);
  EXPECT_EQ(search(Context(), market, user_spec, {.threshold = 0.1}).matches.size(), 1);
}

TEST(Search, FindsInASievedMarketWhatItFindsInASmallOne) {
  Learnwares market = patchy_market(12);
  const auto user_spec = quick_spec(task_rows({3, 7, 7}, 100, 12, 99));
  const auto expected = weights_of(search(Context(), market, user_spec));
  ASSERT_THAT(expected, testing::ElementsAre(weighs(3, 1.0 / 3, 0.02), weighs(7, 2.0 / 3, 0.02)));
  // The rest are the other ten, each moved by a small step of its own.
  for (Index k = 0; std::ssize(market) <= learnware::Sieve::kLeastLearnwares; ++k) {
    if (expected.contains(k % 12)) continue;
    auto moved = market[k % 12];
    for (Index i = 0; i < moved.spec.points.rows(); ++i)
      moved.spec.points(i, 0) += 1e-3 * static_cast<double>(k);
    market.push_back(std::move(moved));
  }
  const auto found = weights_of(search(Context(), market, user_spec));
  EXPECT_THAT(found, testing::ElementsAre(weighs(3, expected.at(3), 0.01), weighs(7, expected.at(7), 0.01)));
  EXPECT_EQ(weights_of(search(Context(), market, learnware::Sieve(market), user_spec)), found);
  EXPECT_THROW(search(Context(), market, learnware::Sieve(std::span(market).first(5)), user_spec),
               InvalidArgument);
}

TEST(Search, TellsLookalikesApartThroughAThirdLearnwaresColumns) {
  // The first two are alike in the user's c0. Only the others show that c1 goes with her c2.
  const auto rows = [](double sign, std::uint64_t seed) {
    Table table = named(normal_matrix(200, 3, seed));
    for (Index at = 0; at < 600; ++at) table.values.data()[at] += at % 3 == 0 ? 0 : 8 * sign;
    return table;
  };
  Learnwares market{
      learnware_of(only(rows(1, 1), {"c0", "c1"})), learnware_of(only(rows(-1, 2), {"c0", "c1"})),
      learnware_of(only(rows(1, 3), {"c1", "c2"})), learnware_of(only(rows(-1, 4), {"c1", "c2"}))};
  market[2].donor = market[3].donor = true;
  for (const Index side : {0, 1}) {
    const auto found = search(Context(), market, quick_spec(only(rows(side == 0 ? 1 : -1, 5), {"c0", "c2"})));
    EXPECT_THAT(weights_of(found), testing::ElementsAre(weighs(side, 1, 1e-9)));
  }
}

TEST(Search, HasNoMatchForNoiseAForeignTaskOrOtherColumns) {
  const Learnwares market = patchy_market(6);
  for (const Table& table : {named(normal_matrix(300, 12, 1, 0, 5)), named(normal_matrix(300, 12, 1)),
                             task_rows({50}, 300, 12, 1)}) {
    const auto found = search(Context(), market, quick_spec(table));
    EXPECT_FALSE(found.match);
    EXPECT_THAT(found.reason, testing::HasSubstr("unlike any learnware's"));
    EXPECT_TRUE(search(Context(), market, quick_spec(table), {.tolerance = 100}).match);
  }
  const auto found = search(Context(), market, quick_spec({{"other"}, normal_matrix(50, 1, 1)}));
  EXPECT_FALSE(found.match);
  EXPECT_TRUE(found.matches.empty());
  EXPECT_EQ(found.reason, "no learnware takes any of these columns");
}

TEST(Search, StillMatchesWithAFewWildRowsInOneColumn) {
  Table mine = task_rows({2}, 300, 12, 9);
  // Too many to be pulled in as extremes.
  for (Index i = 0; i < 12; ++i) mine.values(i, 0) += i % 2 == 0 ? 300 : -300;
  const auto found =
      search(Context(), Learnwares{learnware_of(task_rows({2}, 300, 12, 1))}, quick_spec(mine, 1));
  EXPECT_TRUE(found.match) << found.reason;
}

TEST(Search, GivesNoWeightForTheForeignPartOfATable) {
  const auto found = search(Context(), patchy_market(6), quick_spec(task_rows({2, 2, 50}, 100, 12, 9)));
  EXPECT_TRUE(found.match);
  EXPECT_THAT(weights_of(found), testing::ElementsAre(weighs(2, 1, 1e-9)));
  EXPECT_NEAR(found.coverage, 2.0 / 3, 0.02);
}

TEST(Search, IsNotBlurredByALearnwareInWrongUnits) {
  Learnwares market = patchy_market(6);
  market.push_back(learnware_of(named(normal_matrix(150, 12, 1, 0, 1e4))));
  const auto found = search(Context(), market, quick_spec(task_rows({0, 5}, 100, 12, 9)));
  EXPECT_THAT(weights_of(found), testing::ElementsAre(weighs(0, 0.5, 0.01), weighs(5, 0.5, 0.01)));
}

TEST(Search, TakesAnAbsentLevelAsZeroAndNotAsUnknown) {
  const auto coloured = [](const std::string& level, std::uint64_t seed) {
    Table table{{"x", "colour=" + level}, normal_matrix(100, 2, seed), {"colour"}};
    for (Index i = 0; i < 100; ++i) table.values(i, 1) = 1;
    return table;
  };
  const Learnwares market{learnware_of(coloured("red", 1)), learnware_of(coloured("blue", 2))};
  const auto found = search(Context(), market, quick_spec(coloured("Blue", 3)));
  EXPECT_THAT(weights_of(found), testing::ElementsAre(weighs(1, 1, 1e-9)));
  EXPECT_TRUE(found.matches[0].missing_columns.empty());
  const auto colourless = search(Context(), market, quick_spec(only(coloured("red", 3), {"x"})));
  EXPECT_EQ(colourless.matches.at(0).missing_columns, Names{"colour"});
}

TEST(Search, SharesTheWeightOfTwinsAndTakesSpecsWithoutSpreadOrWithOnePoint) {
  Learnwares market = patchy_market(3);
  market.push_back(market[1]);
  for (auto& learnware : market) learnware.spec.spread.clear();
  market[2].spec = quick_spec(task_rows({2}, 100, 12, 1), 1);
  const auto found = search(Context(), market, quick_spec(task_rows({1, 2}, 100, 12, 9)));
  EXPECT_TRUE(found.match);
  EXPECT_THAT(weights_of(found),
              testing::ElementsAre(weighs(1, 0.25, 0.05), weighs(2, 0.5, 0.01), weighs(3, 0.25, 0.05)));
}

}  // namespace
}  // namespace hetra::test
