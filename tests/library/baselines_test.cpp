// The experiments' baselines and their scoring.
#include "diffs/synthetic.hpp"
#include "runner/results.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using experiments::Dense;

struct Simulated {
  explicit Simulated(const diffs::SimulationOptions& options)
      : truth(diffs::simulate(options)),
        domains(experiments::domains_of(truth)),
        problem(context, domains, domains.all(),
                diffs::Variances::isotropic(2, options.effect_variance, options.varying)) {}

  Context context;
  diffs::Simulation truth;
  experiments::Domains domains;
  experiments::Problem problem;
};

TEST(Baselines, RecoverClearSubgroupsAsWellAsThePooledFit) {
  std::map<std::string, std::map<std::string, double>> scores;
  for (const auto& entry :
       experiments::score_replicate(Context(), {.subgroups = 3, .separation = 2}, experiments::methods()))
    scores[entry.method][entry.metric] = entry.value;
  for (const char* method : {"kmeans-bic", "s-means", "cd-fusion"}) {
    EXPECT_NEAR(scores[method]["nmi"], 1, 1e-12) << method;
    EXPECT_NEAR(scores[method]["parameter_rmse"], scores["pairwise-bonferroni"]["parameter_rmse"], 0.01)
        << method;
  }
  // An own estimate has the whole random effect in half of its coefficients.
  EXPECT_NEAR(scores["gls"]["parameter_rmse"], std::sqrt(0.5), 0.06);
}

TEST(Baselines, MetagIsStationaryForItsObjectiveAndEndsAtPooledLeastSquares) {
  const Simulated data({.domains = 10, .global = 1, .varying = 2, .subgroups = 2});
  const auto& training = data.problem.training;
  const Dense apart = experiments::metag_at(data.problem, 3, 1).coefficients;
  ASSERT_EQ(apart.rows(), 7);
  // ADMM runs all its steps here. The experiments stop it sooner, at an accuracy that their scores cannot
  // show.
  const Dense fused = experiments::metag_at(data.problem, 1e5, 2, 0).coefficients;
  ASSERT_EQ(fused.rows(), 1);
  Eigen::RowVectorXd pooled_gradient = Eigen::RowVectorXd::Zero(3);
  for (Index i = 0; i < 7; ++i) {
    const auto gram = experiments::gram_of(training, i);
    Eigen::RowVectorXd gradient = apart.row(i) * gram.topLeftCorner(3, 3) - gram.row(3).head(3);
    for (Index j = 0; j < 7; ++j) gradient += 3 * (apart.row(i) - apart.row(j)).normalized();
    // Without the penalty's part it would be up to 18.
    EXPECT_LT(gradient.norm(), 0.3);
    pooled_gradient += fused * gram.topLeftCorner(3, 3) - gram.row(3).head(3);
  }
  EXPECT_LT(pooled_gradient.norm(), 1e-6);
}

TEST(Baselines, TheTestErrorFromGramMatricesIsThatOfTheRows) {
  const Simulated data({.domains = 10, .global = 1, .varying = 1, .subgroups = 2});
  const experiments::Solution solution{Dense::Constant(1, 2, 0.5)};
  double expected = 0;
  for (const Index domain : {8, 9}) {
    const Matrix rows = data.truth.rows(domain);
    for (Index i = 0; i < 100; ++i)
      expected += std::pow(rows(i, 2) - rows(i, 0) / 2 - rows(i, 1) / 2, 2) / 200;
  }
  EXPECT_NEAR(data.problem.test.mean_squared_error(solution), expected, 1e-10);
}

TEST(Results, AreMeansWithTheirDeviation) {
  const auto summary = experiments::summarise_repeats({{"s", "a, b", "m", "x", 1},
                                                       {"s", "", "m", "y", 7},
                                                       {"s", "a, b", "m", "x", 2},
                                                       {"s", "a, b", "m", "x", 3}});
  EXPECT_EQ(csv_lines("t", summary), "t,s,\"a, b\",m,x,2\nt,s,\"a, b\",m,x_sd,1\nt,s,,m,y,7\n");
}

}  // namespace
}  // namespace hetra::test
