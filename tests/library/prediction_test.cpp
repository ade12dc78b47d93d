#include "support.hpp"

namespace hetra::test {
namespace {

using diffs::Level;
using diffs::Predictor;
using diffs::Summaries;
using Names = std::vector<std::string>;

void expect_normal(const diffs::Prediction& prediction, double mean, double variance) {
  EXPECT_NEAR(prediction.value, mean, 1e-12);
  EXPECT_NEAR(prediction.upper - mean, 1.959964 * std::sqrt(variance), 1e-6);
  EXPECT_NEAR(prediction.lower + prediction.upper, 2 * mean, 1e-12);
}

// Noise 2 and effects 3, with two domains of two rows: the grand mean is 3.5 with variance 2, and a domain's
// own mean gets the weight 0.75.
TEST(Prediction, MatchesTheOneWayLayout) {
  const Context context;
  Summaries summaries({{}, {"one"}});
  summaries.add(context, matrix({{1, 1}, {1, 3}, {1, 4}, {1, 6}}), Names{"a", "a", "b", "b"});
  const auto model = make_model(
      summaries, fit_given_partition(context, summaries, {.variances = diffs::Variances::isotropic(2, 3, 1)},
                                     std::vector<Index>(2)));
  const std::vector one{1.0};
  Predictor predictor(model);
  expect_normal(predictor.predict("a", one), 3.5 - 0.75 * 1.5, 2 + 3 * 0.25 + 0.25 * 0.25 * 2);
  expect_normal(predictor.predict("new", one), 3.5, 2 + 3 + 2);
  EXPECT_EQ(predictor.predict("new", one).subgroup, -1);
  expect_normal(Predictor(model, Level::Subgroup).predict("a", one), 3.5, 2 + 3 + 2);

  Summaries more(summaries.terms());
  more.add(context, matrix({{1, 13.5}, {1, 8}}), Names{"new", "a"});
  predictor.calibrate(more);
  expect_normal(predictor.predict("new", one), 3.5 + 0.6 * 10, 2 + 3 * 0.4 + 0.4 * 0.4 * 2);
  EXPECT_NEAR(predictor.predict("a", one).value, 3.5 + 9.0 / 11 * 0.5, 1e-12);
}

struct Score {
  double error = 0;
  double coverage = 0;
  double width = 0;
};

/// On the last 20 rows of domains [begin, begin + 400).
Score score(Predictor& predictor, const diffs::Simulation& truth, Index begin) {
  Score mean;
  for (Index domain = begin; domain < begin + 400; ++domain) {
    const Matrix rows = truth.rows(domain);
    for (Index i = 20; i < 40; ++i) {
      const double y = rows.row(i).back();
      const auto found = predictor.predict(std::to_string(domain), rows.row(i).first(rows.columns() - 1));
      mean.error += (found.value - y) * (found.value - y) / 8000;
      mean.coverage += found.lower <= y && y <= found.upper ? 1.0 / 8000 : 0;
      mean.width += (found.upper - found.lower) / 8000;
    }
  }
  return mean;
}

TEST(Prediction, IntervalsHoldAtEveryLevelAndNarrowWithKnowledge) {
  const Context context;
  const auto truth = diffs::simulate({.domains = 800, .rows = 40, .global = 3, .varying = 6, .seed = 3});
  const auto first_rows = [&](Index begin, Index count) {
    Summaries summaries(truth.terms);
    for (Index domain = begin; domain < begin + 400; ++domain) {
      summaries.add(context, MatrixView::row_major(truth.rows(domain).data(), count, 10),
                    Names(count, std::to_string(domain)));
    }
    return summaries;
  };
  const Summaries training = first_rows(0, 20);
  const auto fit = diffs::fit_mixture(context, training);
  const auto model = make_model(training, fit);
  Predictor by_domain(model);
  Predictor by_subgroup(model, Level::Subgroup);
  Predictor by_population(model, Level::Population);
  const Score unplaced = score(by_domain, truth, 400);
  EXPECT_EQ(unplaced.error, score(by_population, truth, 400).error);
  by_domain.calibrate(first_rows(400, 6));

  const std::vector scores{score(by_domain, truth, 0), score(by_domain, truth, 400),
                           score(by_subgroup, truth, 0), unplaced};
  for (std::size_t k = 0; k < scores.size(); ++k) {
    // The population is far from normal, and its interval errs on the wide side.
    EXPECT_NEAR(scores[k].coverage, k == 3 ? 0.965 : 0.95, k == 3 ? 0.025 : 0.012) << k;
    EXPECT_TRUE(k == 0 || (scores[k].error > scores[k - 1].error && scores[k].width > scores[k - 1].width))
        << k;
  }

  // The default prediction for a fitted domain uses exactly the coefficients that the fit reports.
  const std::vector<double> row{2, 0, 0, 0, 0, 0, 0, 0, 3};
  EXPECT_NEAR(by_domain.predict("7", row).value,
              2 * fit.global[0].estimate + 3 * fit.domain_coefficients(7, 5), 1e-10);
}

}  // namespace
}  // namespace hetra::test
