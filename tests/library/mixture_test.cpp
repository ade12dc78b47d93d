#include <functional>

#include "support.hpp"

namespace hetra::test {
namespace {

using diffs::Covariance;
using diffs::Summaries;
using experiments::misassigned;
using Names = std::vector<std::string>;

/// A simulation's summaries after `edit(domain, rows)` has changed each domain's rows [X Z y].
Summaries edited(const diffs::Simulation& truth, const std::function<void(Index, Matrix&)>& edit) {
  const Context context;
  Summaries summaries(truth.terms);
  for (Index domain = 0; domain < truth.options.domains; ++domain) {
    Matrix rows = truth.rows(domain);
    edit(domain, rows);
    summaries.add(context, rows, std::vector(rows.rows(), std::to_string(domain)));
  }
  return summaries;
}

void add_effect(Matrix& rows, Index column, double effect) {
  for (Index i = 0; i < rows.rows(); ++i) rows.row(i).back() += effect * rows(i, column);
}

void expect_recovered(const diffs::Fit& fit, const diffs::Simulation& truth) {
  EXPECT_EQ(std::ssize(fit.subgroups), truth.options.subgroups);
  EXPECT_EQ(misassigned(fit.subgroup_of, truth.subgroup_of), 0);
}

TEST(Mixture, FindsTheSubgroupsAndVariancesOfThePapersGenerator) {
  const Context context;
  for (const Index domains : {50, 1000, 3000}) {
    const auto truth = diffs::simulate({.domains = domains, .seed = 11});
    const auto fit = diffs::fit_mixture(context, summarise(context, truth));
    expect_recovered(fit, truth);
    EXPECT_EQ(fit.covariance, Covariance::ScaledIsotropic);
    EXPECT_NEAR(fit.variances.noise, 2, 1 / std::sqrt(domains));
    EXPECT_NEAR(fit.variances.effect_covariance(3, 3), 1, 2 / std::sqrt(domains));
  }
}

TEST(Mixture, FindsOneSubgroupWhereThereIsOne) {
  const Context context;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const auto truth = diffs::simulate({.domains = seed == 0 ? 1000 : 50, .subgroups = 1, .seed = seed});
    EXPECT_EQ(diffs::fit_mixture(context, summarise(context, truth)).subgroups.size(), 1) << seed;
  }
}

TEST(Mixture, RarelySplitsAFewDomainsOfOneSubgroup) {
  const Context context;
  int split = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const auto truth = diffs::simulate({.domains = 6 + static_cast<Index>(seed % 20),
                                        .rows = 30,
                                        .global = 1,
                                        .varying = 1 + static_cast<Index>(seed % 3),
                                        .subgroups = 1,
                                        .seed = seed});
    split += static_cast<int>(diffs::fit_mixture(context, summarise(context, truth)).subgroups.size() > 1);
  }
  EXPECT_LE(split, 10);
}

TEST(Mixture, IsCloseToTheOracleAndKnowsHowSureItIs) {
  const Context context;
  const auto truth = diffs::simulate({.domains = 5000, .rows = 30, .separation = 0.3, .seed = 12});
  const Summaries summaries = summarise(context, truth);
  const auto fit = diffs::fit_mixture(context, summaries);
  const double wrong = misassigned(fit.subgroup_of, truth.subgroup_of);
  EXPECT_NEAR(wrong, misassigned(experiments::oracle_labels(summaries, truth), truth.subgroup_of), 0.002);
  double expected_wrong = 0;
  for (const double probability : fit.probability) expected_wrong += (1 - probability) / 5000;
  EXPECT_NEAR(wrong, expected_wrong, 0.008);
}

TEST(Mixture, TakesThinAndUnbalancedDomains) {
  const auto truth = diffs::simulate({.domains = 400, .seed = 13});
  const Summaries summaries = edited(truth, [](Index domain, Matrix& rows) {
    rows =
        Matrix(MatrixView::row_major(rows.data(), domain % 4 == 0 ? 100 : 1 + domain % 13, rows.columns()));
  });
  const auto fit = diffs::fit_mixture(Context(), summaries);
  EXPECT_EQ(fit.subgroups.size(), 5);
  EXPECT_NEAR(misassigned(fit.subgroup_of, truth.subgroup_of),
              misassigned(experiments::oracle_labels(summaries, truth), truth.subgroup_of), 0.02);
}

TEST(Mixture, TakesColumnsThatAreConstantWithinDomains) {
  const auto truth = diffs::simulate({.domains = 300, .seed = 14});
  const Matrix draws = normal_matrix(300, 2, 1);
  // z0 becomes an intercept and x0 a property of the domain that goes with its subgroup. z1 is zero in some.
  const Summaries summaries = edited(truth, [&](Index domain, Matrix& rows) {
    const Matrix noise = normal_matrix(rows.rows(), 1, domain + 2);
    const auto centre = truth.centres.row(truth.subgroup_of[domain]);
    const Matrix effects = normal_matrix(1, 10, domain + 1000);
    for (Index i = 0; i < rows.rows(); ++i) {
      rows(i, 0) = draws(domain, 0) + centre[0] / 3;
      rows(i, 10) = 1;
      rows(i, 11) *= domain % 10 == 0 ? 0 : 1;
      rows(i, 20) = noise(i, 0);
      for (Index k = 0; k < 10; ++k)
        rows(i, 20) += truth.global[k] * rows(i, k) + (centre[k] + effects(0, k)) * rows(i, 10 + k);
    }
  });
  const auto fit = diffs::fit_mixture(Context(), summaries);
  expect_recovered(fit, truth);
  EXPECT_NEAR(fit.global[0].estimate, truth.global[0], 3 * fit.global[0].std_error);
}

TEST(Mixture, ChoosesTheFormOfTheCovariance) {
  const auto truth = diffs::simulate({.domains = 600, .rows = 40, .global = 1, .seed = 15});
  const Matrix extra = normal_matrix(600, 1, 2, 0, 3);
  const auto uneven = diffs::fit_mixture(
      Context(), edited(truth, [&](Index domain, Matrix& rows) { add_effect(rows, 1, extra(domain, 0)); }));
  expect_recovered(uneven, truth);
  EXPECT_EQ(uneven.covariance, Covariance::Diagonal);
  EXPECT_NEAR(uneven.variances.effect_covariance(0, 0), 10, 2);

  const auto correlated = diffs::fit_mixture(Context(), edited(truth, [&](Index domain, Matrix& rows) {
                                               for (const Index column : {1, 2})
                                                 add_effect(rows, column, extra(domain, 0));
                                             }));
  expect_recovered(correlated, truth);
  EXPECT_EQ(correlated.covariance, Covariance::Unstructured);
  EXPECT_NEAR(correlated.variances.effect_covariance(0, 1), 9, 2);
}

// Five domains are the fewest that make a subgroup; four would be outliers.
TEST(Mixture, FindsASubgroupTooRareForItsSample) {
  auto truth = diffs::simulate({.domains = 4000, .rows = 30, .global = 1, .seed = 16});
  const Summaries summaries = edited(truth, [&](Index domain, Matrix& rows) {
    const auto centre = truth.centres.row(truth.subgroup_of[domain]);
    for (Index k = 0; domain < 5 && k < 10; ++k) add_effect(rows, 1 + k, 8 - centre[k]);
  });
  std::fill_n(truth.subgroup_of.begin(), 5, truth.options.subgroups++);
  expect_recovered(diffs::fit_mixture(Context(), summaries, {.sample = 100}), truth);
}

TEST(Mixture, DoesNotDependOnUnitsOrOrder) {
  const Context context;
  const auto truth =
      diffs::simulate({.domains = 300, .rows = 12, .global = 2, .varying = 3, .subgroups = 3, .seed = 17});
  const std::vector units{1e4, 0.01, 1e-5, 1.0, 3e3, 1e3};
  Summaries changed(truth.terms);
  for (Index domain = 299; domain >= 0; --domain) {
    Matrix rows = truth.rows(domain);
    for (Index at = 0; at < rows.rows() * 6; ++at) rows.data()[at] *= units[at % 6];
    changed.add(context, rows, std::vector(rows.rows(), std::to_string(domain)));
  }
  const auto expected = diffs::fit_mixture(context, summarise(context, truth), {.sample = 200});
  const auto found = diffs::fit_mixture(Context({.threads = 1}), changed, {.sample = 200});
  for (Index i = 0; i < 300; ++i) {
    ASSERT_EQ(found.subgroup_of[299 - i], expected.subgroup_of[i]);
    ASSERT_NEAR(found.probability[299 - i], expected.probability[i], 1e-6);
    ASSERT_NEAR(found.domain_coefficients(299 - i, 0) * 1e-8, expected.domain_coefficients(i, 0), 1e-5);
  }
}

TEST(Pairwise, EstimatesVariancesWarnsAndCanBeCorrected) {
  const Context context;
  const auto truth = diffs::simulate({.domains = 400, .seed = 18});
  const Summaries summaries = summarise(context, truth);
  const auto plain = diffs::fit_pairwise(context, summaries, diffs::MixtureOptions{});
  const auto warns = testing::Contains(says("likely to be split"));
  EXPECT_GT(plain.subgroups.size(), 5);
  EXPECT_THAT(plain.notes, warns);
  const auto corrected = diffs::fit_pairwise(context, summaries, diffs::MixtureOptions{},
                                             {.correction = diffs::Correction::Bonferroni});
  expect_recovered(corrected, truth);
  EXPECT_THAT(corrected.notes, testing::Not(warns));
}

/// Domains of two rows each, with an intercept alone.
diffs::Fit one_way_fit(const std::vector<double>& values) {
  const Context context;
  Summaries summaries({{}, {"one"}});
  for (std::size_t i = 0; i < values.size(); ++i)
    summaries.add(context, matrix({{1, values[i]}}), Names{std::to_string(i / 2)});
  return diffs::fit_given_partition(context, summaries, {.covariance = Covariance::Auto},
                                    std::vector<Index>(summaries.domains()));
}

// In a balanced layout REML equals the analysis of variance: noise = MS within, effect = (MS between - noise)
// / n.
TEST(Reml, MatchesTheAnalysisOfVariance) {
  const auto fit = one_way_fit({1, 3, 4, 6, 10, 12});
  EXPECT_NEAR(fit.variances.noise, 2, 1e-6);
  EXPECT_NEAR(fit.variances.effect_covariance(0, 0), 20, 1e-4);
  EXPECT_TRUE(fit.notes.empty());
}

TEST(Reml, GivesAVarianceOnTheBoundaryWithANote) {
  const auto fit = one_way_fit({1, 5, 2, 4, 0, 6});
  EXPECT_EQ(fit.variances.effect_covariance(0, 0), 0);
  EXPECT_NEAR(fit.variances.noise, 28.0 / 5, 1e-6);
  EXPECT_THAT(fit.notes, testing::ElementsAre(says("'one' has variance 0")));
  EXPECT_THAT(one_way_fit({1, 5}).notes, testing::Contains(says("cannot be estimated")));
  EXPECT_THAT([] { one_way_fit({3, 3, 3, 3}); }, fails_with<DataError>("the response is constant"));
  EXPECT_THAT([] { one_way_fit({3, 3, 5, 5}); }, fails_with<DataError>("up to rounding"));
  EXPECT_THAT([] { one_way_fit({3}); }, fails_with<DataError>("no more rows than coefficients"));
}

TEST(Reml, ReachesTheSameOptimumFromASample) {
  const Context context;
  const Summaries summaries = summarise(
      context, diffs::simulate({.domains = 800, .rows = 4, .global = 1, .varying = 3, .subgroups = 2}));
  for (const auto form : {Covariance::Isotropic, Covariance::Diagonal, Covariance::Unstructured}) {
    EXPECT_NEAR(
        diffs::fit_mixture(context, summaries, {.covariance = form, .max_subgroups = 1, .sample = 10})
            .reml_log_likelihood,
        diffs::fit_mixture(context, summaries, {.covariance = form, .max_subgroups = 1}).reml_log_likelihood,
        1e-6);
  }
}

TEST(Summaries, DropAliasedTermsAndKeepTheIntercept) {
  const Context context;
  Summaries summaries({{"twice", "x", "zero"}, {"a", "not a", "one"}});
  summaries.add(context, matrix({{2, 1, 0, 1, 0, 1, 5}, {0, 2, 0, 0, 1, 1, 6}, {2, 7, 0, 1, 0, 1, 8}}),
                Names(3, "d"));
  EXPECT_EQ(summaries.drop_aliased(Context()), (Names{"twice", "zero", "not a"}));
  EXPECT_EQ(summaries.terms().varying, (Names{"a", "one"}));
  EXPECT_EQ(all_grams(summaries), matrix({{54, 8, 10, 73, 8, 2, 2, 13, 10, 2, 3, 19, 73, 13, 19, 125}}));
}

}  // namespace
}  // namespace hetra::test
