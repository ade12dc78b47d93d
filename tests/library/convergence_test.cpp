#include "numerics/quasi_newton.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

double rosenbrock(std::span<const double> x, std::span<double> gradient) {
  const double valley = x[1] - x[0] * x[0];
  gradient[0] = -400 * x[0] * valley - 2 * (1 - x[0]);
  gradient[1] = 200 * valley;
  return 100 * valley * valley + (1 - x[0]) * (1 - x[0]);
}

TEST(Convergence, QuasiNewtonSaysWhyItStopped) {
  const Minimum found = minimise(rosenbrock, {-1.2, 1}, 1e-8, 200);
  EXPECT_EQ(found.stop, Minimum::Stop::SmallGradient);
  EXPECT_THAT(found.x, near({1, 1}, 1e-7));
  EXPECT_EQ(minimise(rosenbrock, {1, 1}, 1e-8, 200).stop, Minimum::Stop::SmallGradient);
  EXPECT_EQ(minimise(rosenbrock, {-1.2, 1}, 1e-8, 3).stop, Minimum::Stop::IterationLimit);

  const auto uphill = [](std::span<const double> x, std::span<double> gradient) {
    gradient[0] = -2 * x[0];
    return x[0] * x[0];
  };
  const Minimum failed = minimise(uphill, {3}, 1e-8, 200);
  EXPECT_EQ(failed.stop, Minimum::Stop::LineSearch);
  EXPECT_EQ(failed.gradient_norm, 6);
}

TEST(Convergence, TheReasonIsThatOfTheIterationsWhichFailed) {
  Convergence all;
  all.include({true, "a"});
  all.include({});
  all.include({true, "b"});
  EXPECT_EQ(std::pair(all.converged, all.reason), std::pair(true, std::string("a; b")));
  all.include({false, "c"});
  all.include({true, "d"});
  all.include({false, "e"});
  EXPECT_EQ(std::pair(all.converged, all.reason), std::pair(false, std::string("c; e")));
}

TEST(Convergence, ASpecificationNeedsItsSteps) {
  const Table table = named(normal_matrix(2000, 6, 1));
  const auto converged = [&](Index steps) {
    return learnware::create_spec(Context(), table, {.steps = steps}).report.convergence.converged;
  };
  EXPECT_FALSE(converged(3));
  EXPECT_TRUE(converged(100));
  EXPECT_TRUE(converged(0));
}

TEST(Convergence, AFitHasANoteExactlyIfItHasNotConverged) {
  const auto summaries = summarise(Context(), diffs::simulate({.global = 1, .varying = 3}));
  const auto settled = diffs::fit_mixture(Context(), summaries);
  EXPECT_TRUE(settled.report.convergence.converged);
  EXPECT_THAT(settled.notes, testing::IsEmpty());

  const diffs::MixtureOptions hurried{.max_rounds = 1};
  // The pairwise search rests on the mixture's variances.
  for (const auto& fit : {diffs::fit_mixture(Context(), summaries, hurried),
                          diffs::fit_pairwise(Context(), summaries, hurried)}) {
    EXPECT_FALSE(fit.report.convergence.converged);
    EXPECT_THAT(fit.report.convergence.reason, testing::EndsWith("raise max_rounds"));
    EXPECT_EQ(std::ranges::count(fit.notes, NoteKind::NotConverged, &Note::kind), 1);
  }
}

}  // namespace
}  // namespace hetra::test
