// The mixed-model solver against the same models written out as dense matrices.
#include <Eigen/Dense>
#include <numbers>

#include "hetra/batches.hpp"
#include "hetra/io/regression.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using diffs::Family;
using Eigen::MatrixXd;
using Eigen::VectorXd;

struct MixedCase {
  std::string name;
  Family family = Family::Gaussian;
  bool has_weights = false, has_times = false, is_restricted = true;
  Index crossed = 0;  ///< the levels of a further factor with slopes
  bool has_nesting = false;
};

std::ostream& operator<<(std::ostream& out, const MixedCase& model) { return out << model.name; }

constexpr Index kMixedRows = 150;
constexpr Index kMixedDomains = 15;

diffs::Terms mixed_terms() { return {{"x"}, {diffs::kInterceptName, "z"}}; }

diffs::Levels numbered(const std::string& name, Index count) {
  diffs::Levels levels{name, {}, {}};
  for (Index k = 0; k < count; ++k) levels.names.push_back(name + std::to_string(k));
  return levels;
}

/// The design depends on the case alone, and the response on the seed too.
diffs::Observations mixed_rows(const MixedCase& model, std::uint64_t seed) {
  const Matrix columns = normal_matrix(kMixedRows, 3, 1);
  const Matrix effects = normal_matrix(kMixedRows, 6, seed, 0, 0.7);
  std::mt19937_64 random(seed);
  diffs::Observations rows{Matrix(0, 4), numbered("d", kMixedDomains)};
  diffs::Factor crossed{numbered("c", model.crossed), {diffs::kInterceptName, "x"}, Matrix(0, 2)};
  diffs::Factor nested{numbered("n", 5)};
  std::vector<double> noise(kMixedDomains);
  for (Index i = 0; i < kMixedRows; ++i) {
    const Index d = i % kMixedDomains;
    const Index c = (i * i + i / 7) % std::max<Index>(1, model.crossed);
    const double x = columns(i, 0);
    const double z = columns(i, 1);
    const double mean = 0.3 + 0.5 * x + effects(d, 0) + effects(d, 1) * z + effects(d % 5, 2) +
                        (model.crossed > 0 ? effects(c, 3) + effects(c, 4) * x : 0);
    double y = mean + (noise[d] = (model.has_times ? 0.8 : 0) * noise[d] + effects(i, 5));
    if (model.family == Family::Binomial)
      y = static_cast<double>(std::bernoulli_distribution(1 / (1 + std::exp(-mean)))(random));
    if (model.family == Family::Poisson) y = std::poisson_distribution(std::exp(mean / 2))(random);
    rows.rows.append_row(std::array{x, 1.0, z, y});
    rows.domains.of_row.push_back(d);
    crossed.levels.of_row.push_back(c);
    crossed.values.append_row(std::array{1.0, x});
    nested.levels.of_row.push_back(d % 5);
    if (model.has_weights) rows.weights.push_back(0.5 + std::abs(columns(i, 2)));
    if (model.has_times) rows.times.push_back(static_cast<double>(i + i % 4));
  }
  if (model.crossed > 0) rows.factors.push_back(crossed);
  if (model.has_nesting) rows.factors.push_back(nested);
  return rows;
}

MatrixXd dense_of(const Matrix& values) {
  return MatrixXd::NullaryExpr(values.rows(), values.columns(),
                               [&](Index i, Index j) { return values(i, j); });
}

/// All effects side by side: the domains', and then each factor's, a level after another.
class DenseModel {
 public:
  DenseModel(const diffs::Observations& rows, const MixedCase& model) : rows_(rows), model_(model) {
    const MatrixXd all = dense_of(rows.rows);
    x_ = all.leftCols(3);
    y_ = all.col(3);
    add_term(rows.domains, all.middleCols(1, 2));
    for (const diffs::Factor& factor : rows.factors)
      add_term(factor.levels, factor.width() > 1 ? dense_of(factor.values) : MatrixXd::Ones(kMixedRows, 1));
  }

  struct Point {
    std::vector<MatrixXd> covariances;
    double noise, time;
    VectorXd coefficients;  ///< a Gaussian model finds its own
  };
  struct Answer {
    double log_likelihood = 0;
    VectorXd coefficients, coefficient_errors, effects, effect_errors;
  };

  [[nodiscard]] Answer at(const Point& point) const {
    MatrixXd prior = MatrixXd::Zero(z_.cols(), z_.cols());
    Index first = 0;
    for (std::size_t t = 0; t < levels_.size(); ++t) {
      const Index width = point.covariances[t].rows();
      for (Index k = 0; k < levels_[t]; ++k, first += width)
        prior.block(first, first, width, width) = point.covariances[t];
    }
    return model_.family == Family::Gaussian ? normal(point, prior) : laplace(point.coefficients, prior);
  }

 private:
  void add_term(const diffs::Levels& levels, const MatrixXd& values) {
    const Index first = z_.cols();
    levels_.push_back(std::ssize(levels.names));
    z_.conservativeResizeLike(MatrixXd::Zero(kMixedRows, first + levels_.back() * values.cols()));
    for (Index i = 0; i < kMixedRows; ++i)
      z_.row(i).segment(first + levels.of_row[i] * values.cols(), values.cols()) = values.row(i);
  }

  [[nodiscard]] double weight(Index row) const { return rows_.weights.empty() ? 1 : rows_.weights[row]; }

  [[nodiscard]] Answer normal(const Point& point, const MatrixXd& prior) const {
    const MatrixXd noise = MatrixXd::NullaryExpr(kMixedRows, kMixedRows, [&](Index i, Index j) {
      const bool is_linked = point.time > 0 && rows_.domains.of_row[i] == rows_.domains.of_row[j];
      const double correlation = is_linked ? std::exp(-std::abs(rows_.times[i] - rows_.times[j]) / point.time)
                                           : static_cast<double>(i == j);
      return point.noise * correlation / std::sqrt(weight(i) * weight(j));
    });
    const MatrixXd cross = z_ * prior;
    const MatrixXd covariance = noise + cross * z_.transpose();
    const MatrixXd inverse = covariance.inverse();
    const MatrixXd information = x_.transpose() * inverse * x_;
    const MatrixXd errors = information.inverse();
    const VectorXd beta = errors * x_.transpose() * inverse * y_;
    const VectorXd residuals = y_ - x_ * beta;
    const double log_circle = std::log(2 * std::numbers::pi);
    double deviance =
        std::log(covariance.determinant()) + residuals.dot(inverse * residuals) + kMixedRows * log_circle;
    if (model_.is_restricted) deviance += std::log(information.determinant()) - 3 * log_circle;
    return {-deviance / 2, beta, errors.diagonal().cwiseSqrt(), cross.transpose() * inverse * residuals,
            (prior - cross.transpose() * inverse * cross).diagonal().cwiseSqrt()};
  }

  // With b = prior a, neither the modes nor the determinant need the prior's inverse.
  [[nodiscard]] Answer laplace(const VectorXd& beta, const MatrixXd& prior) const {
    const bool is_binomial = model_.family == Family::Binomial;
    VectorXd a = VectorXd::Zero(z_.cols());
    MatrixXd curvature;
    double of_rows = 0;
    for (int step = 0; step < 25; ++step) {
      const VectorXd predictors = x_ * beta + z_ * (prior * a);
      VectorXd scores(kMixedRows);
      VectorXd weights(kMixedRows);
      of_rows = 0;
      for (Index i = 0; i < kMixedRows; ++i) {
        const double odds = std::exp(predictors[i]);
        const double mean = is_binomial ? odds / (1 + odds) : odds;
        scores[i] = weight(i) * (y_[i] - mean);
        weights[i] = weight(i) * (is_binomial ? mean * (1 - mean) : mean);
        of_rows += weight(i) *
                   (y_[i] * predictors[i] - (is_binomial ? std::log1p(odds) : odds + std::lgamma(y_[i] + 1)));
      }
      curvature = MatrixXd::Identity(a.size(), a.size()) + z_.transpose() * weights.asDiagonal() * z_ * prior;
      a += (step < 4 ? 0.4 : 1) * curvature.partialPivLu().solve(z_.transpose() * scores - a);
    }
    return {of_rows - (a.dot(prior * a) + std::log(curvature.determinant())) / 2, beta, VectorXd(), prior * a,
            (prior * curvature.inverse()).diagonal().cwiseSqrt()};
  }

  const diffs::Observations& rows_;
  const MixedCase& model_;
  MatrixXd x_, z_;
  VectorXd y_;
  std::vector<Index> levels_;
};

diffs::MixtureOptions options_for(const MixedCase& model) {
  diffs::MixtureOptions options;
  options.covariance = diffs::Covariance::Unstructured;
  options.max_subgroups = 1;
  options.quadrature = 1;  // as the dense model has it
  options.is_restricted = model.is_restricted;
  return options;
}

diffs::Fit fit_of(const Context& context, const MixedCase& model, const diffs::Observations& rows,
                  diffs::Solver solver = diffs::Solver::Auto) {
  diffs::Summaries summaries(mixed_terms(), {model.family});
  summaries.add(context, rows);
  diffs::MixtureOptions options = options_for(model);
  options.solver = solver;
  return diffs::fit_mixture(context, summaries, options);
}

DenseModel::Point point_of(const diffs::Fit& fit) {
  const auto& own = fit.subgroups[0].coefficients;
  DenseModel::Point point{{dense_of(fit.variances.effect_covariance)},
                          fit.variances.noise,
                          fit.correlation.time,
                          Eigen::Vector3d(fit.global[0].estimate, own[0].estimate, own[1].estimate)};
  for (const auto& factor : fit.factors) point.covariances.push_back(dense_of(factor.covariance));
  return point;
}

/// In the order of `DenseModel`.
std::pair<std::vector<double>, std::vector<double>> effects_and_errors(const diffs::Fit& fit,
                                                                       const diffs::Observations& rows) {
  std::vector<double> effects = values_of(fit.domain_coefficients);
  std::vector<double> errors = values_of(fit.effect_errors);
  for (std::size_t k = 0; k < effects.size(); ++k)
    effects[k] -= fit.subgroups[0].coefficients[k % 2].estimate;
  for (std::size_t t = 0; t < fit.factors.size(); ++t) {
    const diffs::LevelEffects& factor = fit.factors[t];
    const Index width = factor.effects.columns();
    for (const std::string& name : rows.factors[t].levels.names) {
      const Index level = std::ranges::find(factor.levels, name) - factor.levels.begin();
      for (Index k = 0; k < width; ++k) {
        effects.push_back(factor.effects(level, k));
        errors.push_back(std::sqrt(factor.errors(level, k * width + k)));
      }
    }
  }
  return {effects, errors};
}

std::vector<double> listed(const VectorXd& values) { return {values.begin(), values.end()}; }

class Solver : public testing::TestWithParam<MixedCase> {};

INSTANTIATE_TEST_SUITE_P(
    Dense, Solver,
    testing::Values(MixedCase{"Plain"}, MixedCase{"WeightedMl", Family::Gaussian, true, false, false},
                    MixedCase{"SerialWeighted", Family::Gaussian, true, true},
                    MixedCase{"Nested", Family::Gaussian, false, false, true, 0, true},
                    MixedCase{"Crossed", Family::Gaussian, true, false, true, 9},
                    // The further factor has more effects than the domains, and is eliminated first.
                    MixedCase{"CrossedLeading", Family::Gaussian, false, false, false, 23, true},
                    MixedCase{"SerialCrossed", Family::Gaussian, true, true, true, 9, true},
                    MixedCase{"Binomial", Family::Binomial},
                    MixedCase{"BinomialCrossed", Family::Binomial, false, false, true, 9, true},
                    MixedCase{"PoissonWeighted", Family::Poisson, true},
                    MixedCase{"PoissonLeading", Family::Poisson, false, false, true, 23}),
    [](const auto& run) { return run.param.name; });

TEST_P(Solver, GivesTheLikelihoodAndEffectsOfItsEstimates) {
  const auto rows = mixed_rows(GetParam(), 2);
  const diffs::Fit fit = fit_of(Context(), GetParam(), rows);
  EXPECT_EQ(fit.correlation.time > 0, GetParam().has_times);
  const auto known = DenseModel(rows, GetParam()).at(point_of(fit));
  EXPECT_NEAR(fit.log_likelihood, known.log_likelihood, 1e-6);
  EXPECT_THAT(listed(point_of(fit).coefficients), near(listed(known.coefficients), 1e-6));
  const auto [effects, errors] = effects_and_errors(fit, rows);
  EXPECT_THAT(effects, near(listed(known.effects), 1e-5));
  EXPECT_THAT(errors, near(listed(known.effect_errors), 1e-5));
  if (GetParam().family != Family::Gaussian) return;
  const auto& own = fit.subgroups[0].coefficients;
  EXPECT_THAT((std::vector{fit.global[0].std_error, own[0].std_error, own[1].std_error}),
              near(listed(known.coefficient_errors), 1e-6));
}

/// Terms of so few levels get as many probes as unknowns, which leave no noise.
void expect_krylov_to_be_exact(Device device, const MixedCase& model) {
  const auto rows = mixed_rows(model, 2);
  if (rows.factors.empty()) return;
  const diffs::Fit fit = fit_of(Context({.device = device}), model, rows, diffs::Solver::Krylov);
  EXPECT_EQ(fit.solver, diffs::Solver::Krylov);
  EXPECT_EQ(fit.log_likelihood_error, 0);
  const auto known = DenseModel(rows, model).at(point_of(fit));
  EXPECT_NEAR(fit.log_likelihood, known.log_likelihood, 1e-4);
  const auto [effects, errors] = effects_and_errors(fit, rows);
  EXPECT_THAT(effects, near(listed(known.effects), 1e-5));
  EXPECT_THAT(errors, near(listed(known.effect_errors), 1e-3));
  // A twentieth of a standard error costs 0.00125.
  EXPECT_NEAR(fit.log_likelihood, fit_of(Context({.device = Device::Cpu}), model, rows).log_likelihood, 1e-3);
}

TEST_P(Solver, KrylovMethodsGiveTheSame) { expect_krylov_to_be_exact(Device::Cpu, GetParam()); }

TEST_P(Solver, KrylovMethodsGiveTheSameOnTheEmulator) {
  SKIP_WITHOUT(std::filesystem::exists(kEmulator), "the emulator");
  if (GetParam().name != "Crossed" && GetParam().name != "BinomialCrossed")
    GTEST_SKIP() << "it would take minutes";
  const Setting module("HETRA_CUDA_MODULE", kEmulator);
  expect_krylov_to_be_exact(Device::Cuda, GetParam());
}

TEST_P(Solver, KrylovMethodsGiveTheSameOnAGpu) {
  SKIP_WITHOUT_GPU();
  expect_krylov_to_be_exact(Device::Cuda, GetParam());
}

TEST_P(Solver, NoNearbyPointIsMoreLikely) {
  const auto rows = mixed_rows(GetParam(), 3);
  const diffs::Fit fit = fit_of(Context(), GetParam(), rows);
  const DenseModel dense(rows, GetParam());
  for (std::uint64_t trial = 0; trial < 8; ++trial) {
    const MatrixXd steps = dense_of(normal_matrix(8, 3, trial / 2, 0, 0.003)) * (trial % 2 == 0 ? 1 : -1);
    auto point = point_of(fit);
    for (Index t = 0; t < std::ssize(point.covariances); ++t) {
      MatrixXd& own = point.covariances[t];
      const MatrixXd map =
          MatrixXd::Identity(own.rows(), own.rows()) + steps.block(2 * t, 0, own.rows(), own.rows());
      own = map * own * map.transpose();
    }
    point.noise *= 1 + steps(6, 0);
    point.time *= 1 + steps(6, 1);
    point.coefficients += steps.row(7).transpose();
    EXPECT_LT(dense.at(point).log_likelihood, fit.log_likelihood + 1e-6) << trial;
  }
}

void expect_the_same_with_cuda(const MixedCase& model) {
  const auto rows = mixed_rows(model, 2);
  const diffs::Fit known = fit_of(Context({.device = Device::Cpu}), model, rows);
  const diffs::Fit found = fit_of(Context({.device = Device::Cuda}), model, rows);
  EXPECT_NEAR(found.log_likelihood, known.log_likelihood, 1e-7);
  EXPECT_THAT(effects_and_errors(found, rows).first, near(effects_and_errors(known, rows).first, 1e-4));
  EXPECT_THAT(effects_and_errors(found, rows).second, near(effects_and_errors(known, rows).second, 1e-4));
}

TEST_P(Solver, GivesTheSameOnTheEmulator) {
  SKIP_WITHOUT(std::filesystem::exists(kEmulator), "the emulator");
  const Setting module("HETRA_CUDA_MODULE", kEmulator);
  expect_the_same_with_cuda(GetParam());
}

TEST_P(Solver, GivesTheSameOnAGpu) {
  SKIP_WITHOUT_GPU();
  expect_the_same_with_cuda(GetParam());
}

/// A balanced table of two crossed factors, whose REML estimates are those of the analysis of variance. Its
/// lists are long enough for a GPU's warps or blocks, and for the pieces of the Schur complement.
void expect_the_analysis_of_variance(Device device, Index first, Index second, Index repeats) {
  const Index count = first * second * repeats;
  const Matrix draws = normal_matrix(count, 3, 5);
  diffs::Observations rows{Matrix(0, 2), numbered("d", first)};
  diffs::Factor crossed{numbered("c", second)};
  VectorXd y(count);
  MatrixXd means = MatrixXd::Zero(first, second);
  for (Index i = 0; i < count; ++i) {
    const Index d = rows.domains.of_row.emplace_back(i % first);
    const Index c = crossed.levels.of_row.emplace_back(i / first % second);
    y[i] = draws(d, 0) + draws(c, 1) + draws(i, 2);
    rows.rows.append_row(std::array{1.0, y[i]});
    means(d, c) += y[i] / static_cast<double>(repeats);
  }
  rows.factors.push_back(crossed);
  const auto n = static_cast<double>(count);
  const auto squares = [](const auto& values) { return (values.array() - values.mean()).square().sum(); };
  const VectorXd of_first = means.rowwise().mean();
  const VectorXd of_second = means.colwise().mean();
  double within = squares(y);
  double deviance = std::log(n) + (n - 1) * (1 + std::log(2 * std::numbers::pi));
  for (const VectorXd& own : {of_first, of_second}) {
    const auto levels = static_cast<double>(own.size());
    within -= n / levels * squares(own);
    deviance += (levels - 1) * std::log(n / levels * squares(own) / (levels - 1));
  }
  const auto freedom = static_cast<double>(count - first - second + 1);
  deviance += freedom * std::log(within / freedom);

  const Context context({.device = device});
  diffs::Summaries summaries({{}, {diffs::kInterceptName}});
  summaries.add(context, rows);
  const diffs::Fit fit = diffs::fit_mixture(context, summaries, options_for({}));
  EXPECT_NEAR(fit.log_likelihood, -deviance / 2, 1e-6);
  EXPECT_NEAR(fit.variances.noise, within / freedom, 1e-5);
}

TEST(LongLists, GiveTheAnalysisOfVariance) {
  expect_the_analysis_of_variance(Device::Cpu, 300, 40, 1);
  expect_the_analysis_of_variance(Device::Cpu, 4, 3, 800);
}

TEST(LongLists, GiveTheAnalysisOfVarianceOnTheEmulator) {
  SKIP_WITHOUT(std::filesystem::exists(kEmulator), "the emulator");
  const Setting module("HETRA_CUDA_MODULE", kEmulator);
  expect_the_analysis_of_variance(Device::Cuda, 20, 14, 1);
  expect_the_analysis_of_variance(Device::Cuda, 3, 2, 400);
}

TEST(LongLists, GiveTheAnalysisOfVarianceOnAGpu) {
  SKIP_WITHOUT_GPU();
  expect_the_analysis_of_variance(Device::Cuda, 1000, 800, 1);
  expect_the_analysis_of_variance(Device::Cuda, 300, 20, 1);
  expect_the_analysis_of_variance(Device::Cuda, 4, 3, 8000);
}

/// The second of the four responses is constant.
diffs::ResponseFits fits_of(const Context& context, const MixedCase& model) {
  Matrix responses(kMixedRows, 4);
  for (const Index r : {0, 2, 3}) {
    const auto rows = mixed_rows(model, 10 + r);
    for (Index i = 0; i < kMixedRows; ++i) responses(i, r) = rows.rows(i, 3);
  }
  return diffs::fit_each(context, {mixed_terms(), {model.family}, mixed_rows(model, 0)},
                         diffs::Responses::of(responses), options_for(model));
}

/// The variances of each factor come before its correlation.
DenseModel::Point point_of(const diffs::ResponseFits& fits, Index response) {
  const auto* own = &fits.coefficients[3 * response];
  DenseModel::Point point{{}, 1, 0, Eigen::Vector3d(own[2].estimate, own[0].estimate, own[1].estimate)};
  for (Index k = 0; k < fits.values.columns(); ++k) {
    const diffs::Parameter& parameter = fits.parameters[k];
    const double value = fits.values(response, k);
    if (parameter.name == "var_Residual" || parameter.name == "correlation_time") {
      (parameter.name == "var_Residual" ? point.noise : point.time) = value;
    } else if (parameter.kind == diffs::Parameter::Kind::Correlation) {
      MatrixXd& last = point.covariances.back();
      last(0, 1) = last(1, 0) = std::isnan(value) ? 0 : value * std::sqrt(last(0, 0) * last(1, 1));
    } else if (parameter.term == diffs::kInterceptName) {
      point.covariances.emplace_back(MatrixXd::Constant(1, 1, value));
    } else {
      point.covariances.back() = Eigen::Vector2d(point.covariances.back()(0, 0), value).asDiagonal();
    }
  }
  return point;
}

void expect_each_to_be_its_own_fit(Device device, const MixedCase& model) {
  const diffs::ResponseFits fits = fits_of(Context({.device = device}), model);
  ASSERT_THAT(fits.terms, testing::ElementsAre(diffs::kInterceptName, "z", "x"));
  EXPECT_THAT(fits.models.at(1).reason, testing::HasSubstr("constant"));
  for (const Index r : {0, 2, 3}) {
    const auto rows = mixed_rows(model, 10 + r);
    const diffs::Fit single = fit_of(Context({.device = Device::Cpu}), model, rows);
    const diffs::ResponseFit& found = fits.models.at(r);
    EXPECT_EQ(found.is_batched, !model.has_times && !single.nuisance.overdispersion);
    EXPECT_NEAR(found.log_likelihood, single.log_likelihood, 1e-6);
    EXPECT_NEAR(found.log_likelihood, DenseModel(rows, model).at(point_of(fits, r)).log_likelihood, 1e-6);
    const DenseModel::Point point = point_of(fits, r);
    const DenseModel::Point expected = point_of(single);
    EXPECT_THAT(listed(point.coefficients), near(listed(expected.coefficients), 1e-4));
    ASSERT_EQ(point.covariances.size(), expected.covariances.size());
    for (std::size_t t = 0; t < point.covariances.size(); ++t)
      EXPECT_THAT(listed(point.covariances[t].reshaped()),
                  near(listed(expected.covariances[t].reshaped()), 1e-3));
    const diffs::Coefficient& own = fits.coefficients[3 * r + 2];
    EXPECT_NEAR(own.estimate, single.global[0].estimate, 1e-4);
    EXPECT_NEAR(own.std_error, single.global[0].std_error, 1e-4);
    EXPECT_NEAR(1 / own.degrees_of_freedom, 1 / single.global[0].degrees_of_freedom, 1e-4);
  }
}

TEST_P(Solver, EachOfManyResponsesGetsItsOwnFit) { expect_each_to_be_its_own_fit(Device::Cpu, GetParam()); }

TEST_P(Solver, EachOfManyResponsesGetsItsOwnFitOnTheEmulator) {
  SKIP_WITHOUT(std::filesystem::exists(kEmulator), "the emulator");
  // The emulator runs each of a warp's members in turn, and all repeat the dense algebra.
  if (GetParam().crossed > 0 && GetParam().name != "Crossed") GTEST_SKIP() << "it would take minutes";
  const Setting module("HETRA_CUDA_MODULE", kEmulator);
  expect_each_to_be_its_own_fit(Device::Cuda, GetParam());
}

TEST_P(Solver, EachOfManyResponsesGetsItsOwnFitOnAGpu) {
  SKIP_WITHOUT_GPU();
  expect_each_to_be_its_own_fit(Device::Cuda, GetParam());
}

TEST_P(Solver, OneCallFitsTheFormula) {
  const MixedCase& model = GetParam();
  const auto rows = mixed_rows(model, 2);
  std::ostringstream text;
  text.precision(17);
  text << "x,z,y,d,n,c,w,t\n";
  for (Index i = 0; i < kMixedRows; ++i) {
    text << rows.rows(i, 0) << ',' << rows.rows(i, 2) << ',' << rows.rows(i, 3) << ',' << i % kMixedDomains
         << ',' << i % 5 << ',' << (model.crossed > 0 ? rows.factors[0].levels.of_row[i] : 0) << ','
         << (model.has_weights ? rows.weights[i] : 1) << ',' << (model.has_times ? rows.times[i] : 0) << '\n';
  }
  io::RegressionColumns columns;
  columns.formula = std::string("y ~ x + z + (z | d)") + (model.crossed > 0 ? " + (x | c)" : "") +
                    (model.has_nesting ? " + (1 | n)" : "");
  columns.weights = "w";
  columns.time = model.has_times ? "t" : "";
  columns.family = model.family;
  const Scratch scratch;
  const auto found = io::fit_regression(Context(), std::array{scratch.write("t.csv", text.str())}, columns,
                                        options_for(model));
  EXPECT_NEAR(found.fit.log_likelihood, DenseModel(rows, model).at(point_of(found.fit)).log_likelihood, 1e-6);
  EXPECT_NEAR(found.fit.log_likelihood, fit_of(Context(), model, rows).log_likelihood, 1e-6);
}

}  // namespace
}  // namespace hetra::test
