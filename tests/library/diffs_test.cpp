#include <algorithm>
#include <limits>
#include <numeric>

#include "diffs/synthetic.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using diffs::Summaries;
using diffs::Variances;
using Names = std::vector<std::string>;

/// Algorithm 2 as printed, for two varying terms: every link is counted anew for every merge.
std::vector<Index> literal_algorithm(const diffs::DomainEstimates& estimates, double threshold) {
  const Index domains = estimates.coefficients.rows();
  const auto distance = [&](Index a, Index b) {
    const auto sum = [&](Index k) { return estimates.covariances(a, k) + estimates.covariances(b, k); };
    const double x = estimates.coefficients.row(a).last(2)[0] - estimates.coefficients.row(b).last(2)[0];
    const double y = estimates.coefficients.row(a).back() - estimates.coefficients.row(b).back();
    return (sum(3) * x * x - 2 * sum(1) * x * y + sum(0) * y * y) / (sum(0) * sum(3) - sum(1) * sum(1));
  };
  std::vector<Index> group(domains);
  std::iota(group.begin(), group.end(), 0);
  while (true) {
    Matrix farthest(domains, domains);
    for (Index at = 0; at < domains * domains; ++at) {
      double& entry = farthest(group[at / domains], group[at % domains]);
      entry = std::max(entry, distance(at / domains, at % domains));
    }
    std::vector<std::tuple<Index, Index, Index>> candidates;  // links, group, its nearest
    for (Index a = 0; a < domains; ++a) {
      std::vector<std::pair<double, Index>> links;
      for (Index b = 0; b < domains; ++b) {
        if (a != b && group[a] == a && group[b] == b && farthest(a, b) <= threshold)
          links.emplace_back(farthest(a, b), b);
      }
      if (!links.empty())
        candidates.emplace_back(links.size(), a, std::min_element(links.begin(), links.end())->second);
    }
    if (candidates.empty()) return group;
    const auto [links, kept, absorbed] = *std::min_element(candidates.begin(), candidates.end());
    std::replace(group.begin(), group.end(), absorbed, kept);
  }
}

TEST(Pairwise, EqualsTheAlgorithmAsPrinted) {
  const Context context;
  const auto variances = Variances::isotropic(2, 1, 2);
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const auto summaries = summarise(
        context, diffs::simulate({.domains = 60, .rows = 8, .global = 1, .varying = 2, .seed = seed}));
    // With two degrees of freedom the chi-square tail is exp(-x / 2).
    const double significance = seed % 2 == 0 ? 0.3 : 0.01;
    const auto expected = literal_algorithm(diffs::estimate_domains(context, summaries, variances),
                                            -2 * std::log(significance));
    const auto found = diffs::fit_pairwise(context, summaries, variances, {significance}).subgroup_of;
    for (Index at = 0; at < Index{60} * 60; ++at) {
      ASSERT_EQ(found[at / 60] == found[at % 60], expected[at / 60] == expected[at % 60]) << "seed " << seed;
    }
  }
}

TEST(Pairwise, ReproducesTheBaseRowOfTable1) {
  std::map<std::string, double> means;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    for (const auto& entry :
         experiments::score_replicate(Context(), {.seed = seed}, std::array{experiments::methods()[0]}))
      means[entry.metric] += entry.value / 100;
  }
  EXPECT_NEAR(means["subgroups"], 5.1, 0.1);
  EXPECT_GT(means["nmi"], 0.99);
}

TEST(Pairwise, WithoutStandardizationComparesRawDifferences) {
  // Two domains whose slopes differ by 4, against the threshold 10.83 for one degree of freedom.
  const Context context;
  diffs::Summaries summaries({{}, {"z"}});
  summaries.add(context, matrix({{1, 0}, {1, 4}}), std::vector<std::string>{"a", "b"});
  const auto variances = diffs::Variances::isotropic(1, 1, 1);
  EXPECT_EQ(fit_pairwise(context, summaries, variances).subgroups.size(), 1);  // 16 / 4
  EXPECT_EQ(fit_pairwise(context, summaries, variances, {.standardize = false}).subgroups.size(), 2);
}

TEST(MutualInformation, MatchesClosedForms) {
  using Labels = std::vector<Index>;
  EXPECT_NEAR(experiments::normalized_mutual_information(Labels{0, 0, 1, 1}, Labels{7, 7, 3, 3}), 1, 1e-15);
  EXPECT_NEAR(experiments::normalized_mutual_information(Labels{0, 0, 1, 1}, Labels{0, 1, 0, 1}), 0, 1e-15);
  EXPECT_NEAR(experiments::normalized_mutual_information(Labels{0, 0, 1, 1}, Labels{0, 0, 1, 2}), 0.8, 1e-15);
}

// In a balanced one-way layout the estimate is the grand mean, with variance (effect + noise / n) / M, and a
// domain's mean shrinks towards it by effect / (effect + noise / n).
TEST(Pooling, MatchesTheBalancedOneWayLayout) {
  const Context context;
  Summaries summaries({{}, {"one"}});
  summaries.add(context, matrix({{1, 1}, {1, 100}, {1, 4}, {1, 3}, {1, 102}, {1, 6}}),
                Names{"a", "far", "b", "a", "far", "b"});
  const auto fit = diffs::fit_pairwise(context, summaries, Variances::isotropic(2, 3, 1));
  ASSERT_THAT(fit.subgroup_of, testing::ElementsAre(0, 1, 0));
  EXPECT_NEAR(fit.subgroups[0].coefficients[0].estimate, 3.5, 1e-12);
  EXPECT_NEAR(fit.subgroups[0].coefficients[0].std_error, std::sqrt(2), 1e-12);
  EXPECT_NEAR(fit.subgroups[1].coefficients[0].std_error, 2, 1e-12);
  EXPECT_THAT(values_of(fit.domain_coefficients), near({3.5 - 0.75 * 1.5, 101, 3.5 + 0.75 * 1.5}, 1e-12));
}

TEST(Pooling, KeepsItsDigitsWhenTheEffectsDominate) {
  const Context context;
  Summaries summaries({{}, {"z"}});
  summaries.add(context, matrix({{1e8, 2e8}, {1e8, 4e8}}), Names{"a", "b"});
  const auto fit = diffs::fit_given_partition(
      context, summaries, {.variances = Variances::isotropic(1, 8, 1)}, std::vector<Index>{5, 5});
  EXPECT_NEAR(fit.subgroups[0].coefficients[0].estimate, 3, 1e-12);
  EXPECT_NEAR(fit.subgroups[0].coefficients[0].std_error, 2, 1e-12);
}

TEST(Pooling, StandardErrorsMatchTheSpreadOfTheEstimates) {
  const Context context;
  double global_squares = 0;
  double centre_squares = 0;
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    const auto truth =
        diffs::simulate({.domains = 8, .rows = 5, .global = 2, .varying = 2, .subgroups = 2, .seed = seed});
    const auto fit = diffs::fit_given_partition(
        context, summarise(context, truth), {.variances = Variances::isotropic(2, 1, 2)}, truth.subgroup_of);
    const auto centre = fit.subgroups[fit.subgroup_of[0]].coefficients[1];
    global_squares += std::pow((fit.global[0].estimate - truth.global[0]) / fit.global[0].std_error, 2);
    centre_squares +=
        std::pow((centre.estimate - truth.centres(truth.subgroup_of[0], 1)) / centre.std_error, 2);
  }
  // Each is chi-square with 1000 degrees of freedom: 150 is over three standard deviations.
  EXPECT_NEAR(global_squares, 1000, 150);
  EXPECT_NEAR(centre_squares, 1000, 150);
}

TEST(Pairwise, NamesASingularDomainAndItsCause) {
  const Context context;
  const auto variances = Variances::isotropic(1, 1, 2);
  Summaries summaries({{}, {"one", "dose"}});
  summaries.add(context, matrix({{1, 0, 1}, {1, 1, 2}, {1, 5, 1}, {1, 5, 2}, {1, 2, 3}}),
                Names{"good", "good", "flat", "flat", "thin"});
  EXPECT_THAT(diffs::estimate_domains(context, summaries, variances).dependent_term,
              testing::ElementsAre(-1, 1, 1));
  const auto fit = [&] { diffs::fit_pairwise(context, summaries, variances); };
  EXPECT_THAT(fit, fails_with<DataError>("domain 'flat' is singular: within it, 'dose'"));
  EXPECT_THAT(fit, fails_with<DataError>("so too 'thin' (2 of 3 domains"));
  summaries.add(context, matrix({{1, 6, 1}}), Names{"flat"});
  EXPECT_THAT(fit, fails_with<DataError>("domain 'thin' is singular: it has 1 row for 2 terms"));

  EXPECT_EQ(
      diffs::fit_given_partition(context, summaries, {.variances = variances}, std::vector<Index>{0, 0, 0})
          .subgroups.size(),
      1);
  const auto apart =
      diffs::fit_given_partition(context, summaries, {.variances = variances}, std::vector<Index>{0, 0, 1});
  EXPECT_TRUE(std::isnan(apart.subgroups[1].coefficients[1].std_error));
  EXPECT_THAT(apart.notes,
              testing::ElementsAre(
                  says("'dose' cannot be told from the other terms in the subgroup of domain 'thin'")));
}

TEST(Pooling, NamesAnAliasedGlobalTerm) {
  const Context context;
  Summaries summaries({{"twice"}, {"z"}});
  summaries.add(context, matrix({{2, 1, 1}, {6, 3, 2}, {4, 2, 5}}), Names{"a", "a", "b"});
  const auto fit = diffs::fit_given_partition(
      context, summaries, {.variances = Variances::isotropic(1, 1, 1)}, std::vector<Index>{0, 0});
  EXPECT_EQ(fit.global[0].estimate, 0);
  EXPECT_THAT(fit.notes, testing::ElementsAre(says("'twice'")));
}

TEST(Pairwise, FitsOneDomainAndRefusesNone) {
  const Context context;
  Summaries summaries({{}, {"z"}});
  const auto fit = [&] { return diffs::fit_pairwise(context, summaries, Variances::isotropic(1, 0, 1)); };
  EXPECT_THAT(fit, fails_with<DataError>("no rows"));
  summaries.add(context, matrix({{1, 2}, {2, 4}}), std::vector<Index>{0, 0, 2}, Names{"empty", "only"});
  EXPECT_EQ(summaries.names(), Names{"only"});
  EXPECT_NEAR(fit().subgroups.at(0).coefficients[0].estimate, 2, 1e-14);
}

TEST(Summaries, RefuseBadRowsAndKeepWhatTheyHad) {
  const Context context;
  Summaries summaries({{"x"}, {"z"}});
  summaries.add(context, matrix({{1, 2, 3}}), Names{"a"});
  EXPECT_THAT(
      [&] {
        summaries.add(context, matrix({{1, 2, 3}, {1, INFINITY, 3}}), Names{"a", "b"});
      },
      fails_with<DataError>("row 2, column 'z'"));
  EXPECT_THROW(summaries.add(context, matrix({{1, 2}}), Names{"a"}), InvalidArgument);
  EXPECT_THROW(summaries.add(context, matrix({{1, 2, 3}}), std::vector<Index>{0, 2}, Names{"a"}),
               InvalidArgument);
  EXPECT_EQ(all_grams(summaries), matrix({{1, 2, 3, 2, 4, 6, 3, 6, 9}}));
  EXPECT_THAT(
      [] {
        return Summaries({{"x"}, {"x"}}).domains();
      },
      fails_with<InvalidArgument>("'x' is given twice"));
}

TEST(Variances, MustBeValid) {
  EXPECT_THROW(Variances::isotropic(0, 1, 1), InvalidArgument);
  EXPECT_THROW(Variances::isotropic(1, -1, 1), InvalidArgument);
  EXPECT_THROW((Variances{1, matrix({{1, 2}, {2, 1}})}.validate(2)), InvalidArgument);
  EXPECT_THROW((Variances{1, matrix({{1, 0}, {0.5, 1}})}.validate(2)), InvalidArgument);
  EXPECT_NO_THROW((Variances{1, matrix({{1, 1}, {1, 1}})}.validate(2)));
}

TEST(Simulation, FollowsThePapersGenerator) {
  const auto simulation =
      diffs::simulate({.domains = 3, .rows = 40'000, .global = 1, .varying = 2, .subgroups = 3});
  const double end = std::pow(3, 1.4) / 2;
  EXPECT_THAT(values_of(simulation.centres), near({1 - end, 1 + end, 1, 1 - end, 1 + end, 1}, 1e-14));
  EXPECT_THAT(simulation.subgroup_of, testing::UnorderedElementsAre(0, 1, 2));
  const Summaries summaries = summarise(Context(), simulation);
  EXPECT_NEAR(all_grams(summaries)(0, 0) / 40'000, 1, 0.03);
  EXPECT_NEAR(all_grams(summaries)(0, 1) / 40'000, 0.3, 0.03);
}

}  // namespace
}  // namespace hetra::test
