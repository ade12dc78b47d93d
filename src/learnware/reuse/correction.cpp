#include "learnware/reuse/correction.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "learnware/reuse/gaussian_process.hpp"
#include "learnware/reuse/logistic_process.hpp"
#include "learnware/reuse/softmax_mode.hpp"
#include "learnware/reuse/validation.hpp"

namespace hetra::learnware {
namespace {

using Eigen::RowVectorXd;
using Part = CorrectionFeatures::Part;

// docs/methods/reuse.md lists the tables on which these were chosen.
struct PartPriors {
  std::array<double, Part::Count> first_variances;
  int top_step;
  /// Where many rows are alike, as rows of zeros are, a larger smooth part would take the noise for nothing,
  /// and interpolate the other rows.
  int top_smooth_step;
  int free_offset_step;   ///< from which the offset is as good as free
  double bonus_for_none;  ///< of the prior's logarithm, for leaving the blend as it is
  double distrust_cost;   ///< for no trust at all
};
// Over the noise's variance. The largest is about 1e8 times that, which Cholesky's method still resolves.
constexpr PartPriors kOfValues{{0.05, 0.1, 0.1, 0.1, 0.1, 0.3}, 12, 2, 6, 3, 4};

/// Of one class's score. With many classes each has few labels, which must move it far to be of any use, and
/// the blend is less often right as it is.
PartPriors of_log_odds(Index classes) {
  const auto free = static_cast<double>(std::clamp<Index>(classes - 1, 1, 10));
  return {{0.03, 0.045 * free, 0.03, 0.07 * free, 0.07 * free, 0.2 * free * std::sqrt(free)},
          6,
          classes > 5 ? 3 : 4,
          classes > 5 ? 2 : 3,
          3 / free,
          classes > 2 ? 2.0 : 4.0};
}

constexpr std::array kTrusts{1.0, 0.5, 0.0};
// For trusting one model alone, besides the logarithm of their number. So many are tried.
constexpr double kAloneCost = 4;
constexpr Index kMostAlone = 2;
constexpr double kFarthestError = 3;  // of a regression's labelled row, in root mean squares

/// The labelled rows' targets, and the process that suits them.
class Targets {
 public:
  /// `allowed` has the classes that may be predicted, out of so many.
  Targets(const Job& job, std::span<const double> truths, Index classes, std::vector<Index> allowed)
      : job_(job), truths_(truths), classes_(classes), allowed_(std::move(allowed)) {}

  [[nodiscard]] PartPriors priors() const {
    return classes_ == 0 ? kOfValues : of_log_odds(std::ssize(allowed_));
  }

  /// A line's variance is for features whose mean square over the user's rows is 1. The blend's log odds need
  /// no such unit. Features that are below `negligible` are rounding, as the departures of a single model
  /// are.
  [[nodiscard]] KernelPart part(std::size_t kind, Dense features, const Dense& of_sample,
                                double negligible = 0) const {
    const double first = priors().first_variances.at(kind);
    if (kind == Part::Smooth) return {std::move(features), first, priors().top_smooth_step};
    const double squares = (features.squaredNorm() + of_sample.squaredNorm()) /
                           static_cast<double>(features.rows() + of_sample.rows());
    if (squares <= negligible * negligible + 1e-280) return {std::move(features)};
    const bool are_log_odds = classes_ > 0 && (kind == Part::Departures || kind == Part::Slope);
    return {std::move(features), first / (are_log_odds ? static_cast<double>(classes_ - 1) : squares),
            priors().top_step};
  }

  /// Its held-out scores are values or probabilities.
  [[nodiscard]] ProcessFit fit(std::span<const KernelPart> parts, std::vector<Baseline> baselines,
                               double bonus_for_none) const {
    return classes_ == 0 ? fit_gaussian_process(job_, parts, baselines, as_vector(truths_), bonus_for_none)
                         : fit_classes(parts, std::move(baselines), bonus_for_none);
  }

  /// A regression takes one step of Huber's method: a label whose held-out error is large is moved in, and
  /// the process is fitted again.
  [[nodiscard]] ProcessFit fit_robustly(std::span<const KernelPart> parts,
                                        const std::vector<Baseline>& baselines) const {
    ProcessFit first = fit(parts, baselines, priors().bonus_for_none);
    if (classes_ > 0) return first;
    const Eigen::ArrayXd errors = as_vector(truths_) - first.held_out;
    const double limit = kFarthestError * std::sqrt(errors.square().mean());
    const Eigen::VectorXd excess = errors - errors.max(-limit).min(limit);
    if (excess.isZero(0)) return first;
    return fit_gaussian_process(job_, parts, baselines, as_vector(truths_) - excess, priors().bonus_for_none);
  }

 private:
  [[nodiscard]] ProcessFit fit_classes(std::span<const KernelPart> parts, std::vector<Baseline> baselines,
                                       double bonus_for_none) const {
    const Index rows = std::ssize(truths_);
    std::vector<Index> labels;
    for (const double truth : truths_)
      labels.push_back(std::ranges::find(allowed_, static_cast<Index>(truth)) - allowed_.begin());
    for (Baseline& baseline : baselines) baseline.scores = baseline.scores(Eigen::all, allowed_).eval();
    ProcessFit own{{}, std::vector<double>(baselines.size()), Dense::Zero(rows, 1)};
    if (allowed_.size() > 1) own = fit_logistic_process(job_, parts, baselines, labels, bonus_for_none);

    ProcessFit all{{}, own.shares, Dense::Zero(rows, classes_)};
    all.held_out(Eigen::all, allowed_) = softmax(own.held_out);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      Dense& coefficients = all.coefficients.emplace_back(Dense::Zero(parts[k].features.cols(), classes_));
      if (!own.coefficients.empty()) coefficients(Eigen::all, allowed_) = own.coefficients[k];
    }
    return all;
  }

  const Job& job_;
  std::span<const double> truths_;
  Index classes_;
  std::vector<Index> allowed_;
};

/// Each class's share of the labels.
RowVectorXd label_shares(std::span<const double> truths, Index classes) {
  RowVectorXd shares = RowVectorXd::Zero(classes);
  for (const double truth : truths)
    shares[static_cast<Index>(truth)] += 1 / static_cast<double>(truths.size());
  return shares;
}

std::vector<Index> positive_places(const RowVectorXd& values) {
  std::vector<Index> places;
  for (Index c = 0; c < values.size(); ++c) {
    if (values[c] > 0) places.push_back(c);
  }
  return places;
}

/// Settles which classes may be predicted, and where their log odds start. If no label is a class of the
/// models, they answer another question, and only the user's own classes may; those start out equally
/// probable. Otherwise a class of her own starts at its share of the labels.
std::vector<Index> learn_classes(const ModelOutputs& labelled, std::span<const double> truths,
                                 const RowVectorXd& mean_probabilities, Predictor& predictor) {
  const RowVectorXd shares = label_shares(truths, mean_probabilities.size());
  RowVectorXd is_known = 0 * shares;
  for (const ModelOutput& model_output : labelled.of) {
    for (const Index c : model_output.classes) {
      if (c < is_known.size()) is_known[c] = 1;
    }
  }
  const bool are_all_new = shares.dot(is_known) == 0;
  const RowVectorXd allowed =
      (shares.array() > 0 || RowVectorXd::Constant(shares.size(), are_all_new ? 0 : 1).array() > 0)
          .cast<double>();
  predictor.parameters["allowed_classes"] = to_matrix(allowed);
  predictor.parameters["class_floors"] =
      to_matrix(probability_floors(mean_probabilities) +
                (1 - is_known.array()).matrix().cwiseProduct(are_all_new ? allowed / allowed.sum() : shares));
  return positive_places(allowed);
}

/// Of several models, the few that do better on the labelled rows than their blend does.
std::vector<Index> better_alone(const ModelOutputs& labelled, std::span<const double> truths, Index outputs) {
  const double of_blend = log_likelihood(labelled.means(outputs), truths, labelled.classes);
  std::vector<double> own;
  own.reserve(labelled.of.size());
  for (const ModelOutput& model_output : labelled.of)
    own.push_back(log_likelihood(model_output.scores(outputs), truths, labelled.classes));
  std::vector<Index> better(own.size() > 1 ? own.size() : 0);
  std::iota(better.begin(), better.end(), 0);
  std::erase_if(better, [&](Index m) { return own[m] <= of_blend + 1e-6; });
  std::ranges::stable_sort(better, std::greater(), [&](Index m) { return own[m]; });
  better.resize(std::min(std::ssize(better), kMostAlone));
  return better;
}

std::string coefficients_name(std::size_t part) { return "coefficients_" + std::to_string(part); }

}  // namespace

Dense learn_correction(const Job& job, const Consulted& labelled, std::span<const double> truths,
                       const Consulted& sample, Predictor& predictor) {
  const Index classes = std::ssize(predictor.classes);
  const Index outputs = std::max<Index>(classes, 1);
  const Dense usual_answers = sample.model_outputs.means(outputs);
  predictor.parameters["allowed_classes"] = to_matrix(Dense::Ones(1, outputs));
  const Targets targets(job, truths, classes,
                        classes == 0 ? std::vector<Index>()
                                     : learn_classes(labelled.model_outputs, truths,
                                                     usual_answers.colwise().mean(), predictor));
  const CorrectionFeatures features(job, predictor);
  const Dense blend = features.linked(labelled.model_outputs.means(outputs));
  const RowVectorXd mean = features.linked(usual_answers.colwise().mean());
  const RowVectorXd scales =
      as_dense(sample.model_outputs.shares).colwise().mean().cwiseSqrt().cwiseMax(1e-3);
  CorrectionFeatures::learn_inputs(labelled.rows, sample.rows, predictor);
  predictor.parameters["blend_mean"] = to_matrix(mean);
  predictor.parameters["model_scales"] = to_matrix(scales);

  auto own = features.of(labelled, blend);
  std::vector<Baseline> baselines;
  baselines.reserve(std::size(kTrusts));
  for (const double trust : kTrusts)
    baselines.push_back(
        {blend - (1 - trust) * own[Part::Slope], -targets.priors().distrust_cost * (1 - trust), trust == 1});
  const auto alone = better_alone(labelled.model_outputs, truths, outputs);
  for (const Index m : alone) {
    baselines.push_back({blend + own[Part::Departures].middleCols(m * outputs, outputs) / scales[m],
                         -kAloneCost - std::log(scales.size())});
  }
  const auto usual = features.of(sample, features.linked(usual_answers));
  std::vector<KernelPart> parts;
  parts.reserve(Part::Count);
  for (std::size_t k = 0; k < Part::Count; ++k) {
    parts.push_back(targets.part(k, std::move(own[k]), usual[k],
                                 k == Part::Departures || k == Part::Slope
                                     ? 1e-10 * (mean.norm() + static_cast<double>(classes))
                                     : 0));
  }
  ProcessFit fit = targets.fit_robustly(parts, baselines);

  for (std::size_t c = 0; c < kTrusts.size(); ++c)
    fit.coefficients[Part::Slope].diagonal().array() -= fit.shares[c] * (1 - kTrusts[c]);
  for (std::size_t k = 0; k < alone.size(); ++k) {
    fit.coefficients[Part::Departures].middleRows(alone[k] * outputs, outputs).diagonal().array() +=
        fit.shares[kTrusts.size() + k] / scales[alone[k]];
  }
  for (std::size_t k = 0; k < parts.size(); ++k)
    predictor.parameters[coefficients_name(k)] = to_matrix(fit.coefficients[k]);
  return fit.held_out;
}

Matrix corrected_scores(const Job& job, const Consulted& consulted, const Predictor& predictor) {
  if (!predictor.parameters.contains(coefficients_name(0)))
    return to_matrix(consulted.model_outputs.means(std::max<Index>(1, consulted.model_outputs.classes)));
  const Index outputs = std::max<Index>(1, std::ssize(predictor.classes));
  const CorrectionFeatures features(job, predictor);
  Dense scores = features.linked(consulted.model_outputs.means(outputs));
  const auto parts = features.of(consulted, scores);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (parts[k].cols() > 0)
      scores +=
          product(parts[k], as_dense(parameter(predictor, coefficients_name(k), parts[k].cols(), outputs)));
  }
  Matrix allowed = only_allowed_classes(scores, predictor);
  for (Index i = 0; i < allowed.rows() && features.is_logarithmic(); ++i)
    normalise_logarithms(allowed.row(i));
  return allowed;
}

Dense from_scratch(const Job& job, TableView labelled, std::span<const double> truths, TableView sample,
                   const Predictor& predictor) {
  const Index classes = std::ssize(predictor.classes);
  const Index rows = std::ssize(truths);
  const Targets targets(job, truths, classes,
                        classes == 0 ? std::vector<Index>() : positive_places(label_shares(truths, classes)));
  Predictor own{predictor.columns, predictor.categories};
  CorrectionFeatures::learn_inputs(labelled, sample, own);
  const CorrectionFeatures features(job, own);
  auto values = features.of(labelled);
  const auto usual = features.of(sample);
  std::vector parts{targets.part(Part::Offset, Dense::Ones(rows, 1), Dense())};
  parts[0].least_step = targets.priors().free_offset_step;
  for (std::size_t k = 0; k < values.size(); ++k)
    parts.push_back(targets.part(Part::Numbers + k, std::move(values[k]), usual[k]));
  const Dense start =
      Dense::Constant(rows, std::max<Index>(classes, 1), classes == 0 ? as_vector(truths).mean() : 0);
  return targets.fit(parts, {{start}}, 0).held_out;
}

}  // namespace hetra::learnware
