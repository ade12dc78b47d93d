#include "learnware/reuse/correction.hpp"

#include <algorithm>
#include <array>

#include "core/operations.hpp"
#include "learnware/columns.hpp"
#include "learnware/fourier_features.hpp"
#include "learnware/reuse/gaussian_process.hpp"

namespace hetra::learnware {
namespace {

using Eigen::RowVectorXd;

// docs/methods/reuse.md lists the tables on which these were chosen.
// Each part's least variance over the noise's, in the order of `Features::of`.
constexpr std::array kFirstVariances{0.05, 0.1, 0.1, 0.1, 0.1, 0.3};
constexpr std::array kTrusts{1.0, 0.5, 0.0};
constexpr double kDistrustCost = 4;  // of the prior's logarithm, for no trust at all
constexpr double kBonusForNone = 3;  // for leaving the blend as it is
// A standardised value is clipped here, so that a line is not followed far beyond the labelled rows.
constexpr double kFarthestInput = 6;
constexpr double kPriorSquares = 0.1;  // a twentieth of those of one wrong row
constexpr double kFarthestError = 3;   // of a regression's labelled row, in root mean squares
// The smooth part's kernel is exp(-1.5 |x - y|^2 / mean |x|^2).
constexpr double kSmoothness = 1.5;
// Its random features are right to about 1 / sqrt(2 frequencies).
constexpr Index kFrequencies = 512;

/// Values, or a row of zeros and a one for each class.
Dense targets_of(std::span<const double> truths, Index classes) {
  if (classes == 0) return as_vector(truths);
  Dense targets = Dense::Zero(std::ssize(truths), classes);
  for (Index i = 0; i < targets.rows(); ++i) targets(i, static_cast<Index>(truths[i])) = 1;
  return targets;
}

std::vector<double> outcomes_of(const Dense& scores, Index classes) {
  const Matrix rows = to_matrix(scores);
  std::vector<double> outcomes(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) outcomes[i] = classes == 0 ? rows(i, 0) : largest_of(rows.row(i));
  return outcomes;
}

/// The parts' features, as the predictor's parameters define them.
class Features {
 public:
  Features(const Job& job, const Predictor& predictor)
      : job_(job), predictor_(predictor), width_(std::ssize(predictor.columns)) {}

  /// Centres each column, and scales all but a category's zeros and ones.
  static void learn_inputs(TableView labelled, TableView sample, Predictor& predictor) {
    Matrix rows = align_columns(sample, predictor.columns);
    const Matrix known = align_columns(labelled, predictor.columns);
    for (Index i = 0; i < known.rows(); ++i) rows.append_row(known.row(i));
    auto [mean, deviation] = column_moments(filled_with_means({predictor.columns, rows}));
    const auto category = match_categories(predictor.columns, predictor.categories);
    double squares = 1e-12;
    for (std::size_t j = 0; j < deviation.size(); ++j) {
      squares += category[j] >= 0 ? deviation[j] * deviation[j] : static_cast<double>(deviation[j] > 0);
      if (category[j] >= 0 || deviation[j] == 0) deviation[j] = 1;
    }
    Matrix& scaling = predictor.parameters["input_scaling"] = Matrix(0, rows.columns());
    scaling.append_row(mean);
    scaling.append_row(deviation);
    (predictor.parameters["gamma"] = Matrix(1, 1))(0, 0) = kSmoothness / squares;
    predictor.parameters["frequencies"] = draw_frequencies(predictor.columns, kFrequencies, 0);
  }

  /// A line in the user's numbers, one in her categories, and a smooth function of both.
  [[nodiscard]] std::vector<Dense> of(TableView rows) const {
    const Matrix line = inputs(rows);
    const double gamma = parameter(predictor_, "gamma", 1, 1)(0, 0);
    // Predictors that were stored in version 1 have labelled rows as the kernel's centres.
    const Matrix smooth =
        predictor_.parameters.contains("centres")
            ? kernel_matrix(job_.backend(), line, parameter(predictor_, "centres", -1, width_), gamma)
            : fourier_features(job_, line, parameter(predictor_, "frequencies", width_, kFrequencies), gamma);
    std::array<std::vector<Index>, 2> kinds;
    const auto category = match_categories(predictor_.columns, predictor_.categories);
    for (Index j = 0; j < width_; ++j) kinds[category[j] < 0 ? 0 : 1].push_back(j);
    return {as_dense(line)(Eigen::all, kinds[0]), as_dense(line)(Eigen::all, kinds[1]), as_dense(smooth)};
  }

  /// Before those: each model's departure from the blend, a constant, and the blend about its mean.
  [[nodiscard]] std::vector<Dense> of(const Consulted& consulted, const Dense& blend) const {
    const ModelOutputs& model_outputs = consulted.model_outputs;
    const Index outputs = blend.cols();
    const Matrix& scales = parameter(predictor_, "model_scales", 1, std::ssize(model_outputs.of));
    Dense departures(blend.rows(), scales.columns() * outputs);
    for (Index m = 0; m < scales.columns(); ++m) {
      const ModelOutput& model_output = model_outputs.of[m];
      auto own = departures.middleCols(m * outputs, outputs);
      own = -blend;
      if (model_output.classes.empty()) own += as_vector(model_output.outcomes);
      for (Index c = 0; c < std::ssize(model_output.classes); ++c) {
        if (model_output.classes[c] < outputs)
          own.col(model_output.classes[c]) += as_dense(model_output.probabilities).col(c);
      }
      own *= scales(0, m);
    }
    auto features = of(consulted.rows);
    features.insert(features.begin(),
                    {departures, Dense::Ones(blend.rows(), 1),
                     blend.rowwise() - as_dense(parameter(predictor_, "blend_mean", 1, outputs)).row(0)});
    return features;
  }

 private:
  /// A blank counts as its column's mean.
  [[nodiscard]] Matrix inputs(TableView rows) const {
    const Matrix& scaling = parameter(predictor_, "input_scaling", 2, width_);
    Matrix scaled = standardise(align_columns(rows, predictor_.columns), scaling.row(0), scaling.row(1));
    auto values = as_dense(scaled).array();
    values = values.isNaN().select(0, values.max(-kFarthestInput).min(kFarthestInput));
    return scaled;
  }

  const Job& job_;
  const Predictor& predictor_;
  Index width_;
};

/// A linear part's variance is for features whose mean square over the user's rows is 1. Features that are
/// below `negligible` are rounding, as the departures of a single model are.
KernelPart linear_part(Dense features, const Dense& of_sample, double first_variance, double negligible = 0) {
  const double squares = (features.squaredNorm() + of_sample.squaredNorm()) /
                         static_cast<double>(features.rows() + of_sample.rows());
  return {std::move(features), false,
          squares > negligible * negligible + 1e-280 ? first_variance / squares : 0};
}

/// 1 for the classes that may be predicted. If no label is a class of the models, they answer another
/// question, and only the user's own classes may.
RowVectorXd allowed_classes(const ModelOutputs& model_outputs, const Dense& targets) {
  RowVectorXd labelled = targets.colwise().maxCoeff();
  for (const ModelOutput& model_output : model_outputs.of) {
    const auto is_labelled = [&](Index c) { return labelled[c] > 0; };
    if (model_output.classes.empty() || std::ranges::any_of(model_output.classes, is_labelled))
      return RowVectorXd::Ones(targets.cols());
  }
  return labelled;
}

/// A good classifier's residuals are zero but for a few wrong rows, and a normal model would trust any
/// pattern in those. So the outputs count only as many as the residuals' effective rank, which is
/// (tr R'R)^2 / tr (R'R)^2, and the prior keeps the noise above zero.
ProcessPrior prior_for(const Dense& residuals, Index classes, double bonus_for_none) {
  if (classes == 0) return {.bonus_for_none = bonus_for_none};
  const Dense gram = product(residuals.transpose(), residuals);
  const double rank = std::max(1.0, gram.trace() * gram.trace() / std::max(gram.squaredNorm(), 1e-300));
  return {rank, bonus_for_none, kPriorSquares};
}

/// One step of Huber's method: a label whose held-out error is large is moved in, and the process is fitted
/// again. The errors that it returns are still those against the true labels.
ProcessFit fit_robustly(const Job& job, std::span<const KernelPart> parts, std::vector<Residuals> candidates,
                        const ProcessPrior& prior) {
  ProcessFit fit = fit_process(job, parts, candidates, prior);
  const Eigen::ArrayXd errors = fit.held_out_errors.col(0);
  const double limit = kFarthestError * std::sqrt(errors.square().mean());
  const Dense excess = (errors - errors.max(-limit).min(limit)).matrix();
  if (excess.isZero(0)) return fit;
  for (Residuals& candidate : candidates) candidate.values -= excess;
  fit = fit_process(job, parts, candidates, prior);
  fit.held_out_errors += excess;
  return fit;
}

std::string coefficients_name(std::size_t part) { return "coefficients_" + std::to_string(part); }

}  // namespace

std::vector<double> learn_correction(const Job& job, const Consulted& labelled,
                                     std::span<const double> truths, const Consulted& sample,
                                     Predictor& predictor) {
  const Index classes = std::ssize(predictor.classes);
  const Dense targets = targets_of(truths, classes);
  const Dense blend = labelled.model_outputs.means(targets.cols());
  const Dense of_sample = sample.model_outputs.means(targets.cols());
  const RowVectorXd mean = of_sample.colwise().mean();
  const RowVectorXd allowed = allowed_classes(labelled.model_outputs, targets);
  Features::learn_inputs(labelled.rows, sample.rows, predictor);
  predictor.parameters["blend_mean"] = to_matrix(mean);
  predictor.parameters["allowed_classes"] = to_matrix(allowed);
  predictor.parameters["model_scales"] =
      to_matrix(as_dense(sample.model_outputs.shares).colwise().mean().cwiseSqrt());

  const Features features(job, predictor);
  auto own = features.of(labelled, blend);
  const auto usual = features.of(sample, of_sample);
  std::vector<KernelPart> parts;
  for (std::size_t k = 0; k + 1 < own.size(); ++k)
    parts.push_back(
        linear_part(own[k], usual[k], kFirstVariances[k], k == 0 || k == 2 ? 1e-10 * mean.norm() : 0));
  parts.push_back({std::move(own.back()), true, kFirstVariances.back()});

  // Classes that are all new start out equally probable.
  const RowVectorXd start = allowed.minCoeff() > 0 ? RowVectorXd(0 * allowed) : allowed / allowed.sum();
  std::vector<Residuals> candidates;
  for (const double trust : kTrusts) {
    const Dense residuals = (targets - blend + (1 - trust) * own[2]).rowwise() - start;
    candidates.push_back({residuals * allowed.asDiagonal(), -kDistrustCost * (1 - trust)});
  }
  const ProcessPrior prior = prior_for(candidates[0].values, classes, kBonusForNone);
  ProcessFit fit = classes == 0 ? fit_robustly(job, parts, std::move(candidates), prior)
                                : fit_process(job, parts, candidates, prior);

  fit.coefficients[1] += start;
  for (std::size_t c = 0; c < kTrusts.size(); ++c)
    fit.coefficients[2].diagonal().array() -= fit.shares[c] * (1 - kTrusts[c]);
  for (std::size_t k = 0; k < parts.size(); ++k)
    predictor.parameters[coefficients_name(k)] = to_matrix(fit.coefficients[k]);
  return outcomes_of(targets - fit.held_out_errors, classes);
}

Matrix corrected_scores(const Job& job, const Consulted& consulted, const Predictor& predictor) {
  if (!predictor.parameters.contains(coefficients_name(0)))
    return to_matrix(consulted.model_outputs.means(std::max<Index>(1, consulted.model_outputs.classes)));
  const Index outputs = std::max<Index>(1, std::ssize(predictor.classes));
  Dense scores = consulted.model_outputs.means(outputs);
  const auto features = Features(job, predictor).of(consulted, scores);
  for (std::size_t k = 0; k < features.size(); ++k) {
    if (features[k].cols() > 0)
      scores += product(features[k],
                        as_dense(parameter(predictor, coefficients_name(k), features[k].cols(), outputs)));
  }
  return only_allowed_classes(scores, predictor);
}

std::vector<double> from_scratch(const Job& job, TableView labelled, std::span<const double> truths,
                                 TableView sample, const Predictor& predictor) {
  // From this step on, the offset is as good as free.
  constexpr int kFreeOffset = 6;
  Predictor own{predictor.columns, predictor.categories};
  Features::learn_inputs(labelled, sample, own);
  const Features features(job, own);
  const auto values = features.of(labelled);
  const auto usual = features.of(sample);
  const Dense targets = targets_of(truths, std::ssize(predictor.classes));
  const std::array parts{KernelPart{Dense::Ones(targets.rows(), 1), false, kFirstVariances[1], kFreeOffset},
                         linear_part(values[0], usual[0], kFirstVariances[3]),
                         linear_part(values[1], usual[1], kFirstVariances[4]),
                         KernelPart{values[2], true, kFirstVariances[5]}};
  const Residuals centred{targets.rowwise() - targets.colwise().mean()};
  const ProcessFit fit =
      fit_process(job, parts, {&centred, 1}, prior_for(centred.values, std::ssize(predictor.classes), 0));
  return outcomes_of(targets - fit.held_out_errors, std::ssize(predictor.classes));
}

}  // namespace hetra::learnware
