#include <algorithm>
#include <limits>
#include <numeric>

#include "core/checks.hpp"
#include "hetra/svm.hpp"
#include "learnware/columns.hpp"
#include "learnware/models/guarded_ridge.hpp"
#include "plugins/trainers.hpp"
#include "support/classes.hpp"
#include "support/membership.hpp"
#include "support/random.hpp"

namespace hetra::learnware {
namespace {

using Decision = SvmParameters::Decision;

/// The parts of a machine that do not depend on its targets. A column's extremes are single rows' values, so
/// its range leaves out a crowd at each end, or a tenth of a short table, and is rounded to a power of
/// sqrt(2).
SvmParameters describe_inputs(TableView inputs, const SvmOptions& options) {
  const MatrixView values = inputs.values;
  SvmParameters svm{.columns = {inputs.columns.begin(), inputs.columns.end()},
                    .offset = std::vector<double>(values.columns, 0),
                    .scale = std::vector<double>(values.columns, 1),
                    .kernel = options.kernel};
  std::vector<double> column(values.rows);
  const Index trimmed = std::min(kCrowd - 1, values.rows / 10);
  for (Index j = 0; options.scale_inputs && j < values.columns; ++j) {
    for (Index i = 0; i < values.rows; ++i) column[i] = values(i, j);
    std::ranges::nth_element(column, column.begin() + trimmed);
    const double low = column[trimmed];
    std::ranges::nth_element(column, column.begin() + trimmed, std::greater());
    const double range = column[trimmed] - low;
    // A column that is constant but for a few rows must not sway a prediction, in whatever unit.
    svm.scale[j] = range > 0 ? std::exp2(std::round(2 * std::log2(range)) / 2) : 1e150;
    svm.offset[j] = svm.scale[j] / 4 * std::round(4 * low / svm.scale[j]);
  }
  return svm;
}

double automatic_gamma(const Matrix& rows) {
  const double deviation =
      column_moments(MatrixView::row_major(rows.data(), rows.rows() * rows.columns(), 1)).deviation[0];
  const double spread = static_cast<double>(rows.columns()) * deviation * deviation;
  return std::isnormal(spread) ? 1 / spread : 1;
}

/// One run of LIBSVM, and its result in our terms.
class Training {
 public:
  Training(TableView inputs, const std::vector<double>& targets, bool classifies, const SvmOptions& options)
      : svm_(describe_inputs(inputs, options)), rows_(standardise(inputs.values, svm_.offset, svm_.scale)) {
    require(std::ssize(targets) == rows_.rows(), "each row needs one target");
    require(rows_.rows() <= std::numeric_limits<int>::max(), "LIBSVM takes at most 2^31 rows");
    if (svm_.kernel == SvmKernel::Gaussian)
      svm_.gamma = options.gamma > 0 ? options.gamma : automatic_gamma(rows_);

    solution_ = modules::libsvm()(
        {rows_, targets, classifies, svm_.kernel == SvmKernel::Linear, svm_.gamma, options.cost});
    svm_.convergence = {solution_.has_converged,
                        solution_.has_converged ? "LIBSVM met its tolerance"
                                                : "LIBSVM stopped at its iteration limit; lower the cost"};
  }

  /// LIBSVM groups support vectors by class. In the decision between i and j, class i's have their
  /// coefficients in row j - 1, and class j's in row i.
  Svm classifier(std::vector<std::string> classes) {
    const int count = static_cast<int>(classes.size());
    std::vector<int> first(count + 1);
    std::partial_sum(solution_.class_sizes.begin(), solution_.class_sizes.end(), first.begin() + 1);
    for (int i = 0; i < count; ++i) {
      for (int j = i + 1; j < count; ++j) {
        Decision decision{.bias = -solution_.thresholds[svm_.decisions.size()]};
        add_terms(decision, j - 1, first[i], first[i + 1], 1);
        add_terms(decision, i, first[j], first[j + 1], 1);
        svm_.decisions.push_back(std::move(decision));
      }
    }
    svm_.classes = std::move(classes);
    return finish();
  }

  /// Undoes the targets' standardisation.
  Svm regressor(double mean, double deviation) {
    Decision decision{.bias = mean - deviation * solution_.thresholds[0]};
    add_terms(decision, 0, 0, static_cast<int>(solution_.rows.size()), deviation);
    svm_.decisions.push_back(std::move(decision));
    return finish();
  }

 private:
  void add_terms(Decision& decision, int row, int begin, int end, double factor) const {
    for (int vector = begin; vector < end; ++vector) {
      if (solution_.coefficients(row, vector) == 0) continue;
      decision.features.push_back(vector);
      decision.coefficients.push_back(factor * solution_.coefficients(row, vector));
    }
  }

  [[nodiscard]] std::span<const double> support_vector(Index vector) const {
    return rows_.row(solution_.rows[vector]);
  }

  /// A linear decision sums to one weight for each input, and then holds no training row.
  void collapse(Decision& decision) const {
    std::vector<double> weights(rows_.columns());
    for (std::size_t k = 0; k < decision.features.size(); ++k) {
      const auto vector = support_vector(decision.features[k]);
      for (std::size_t j = 0; j < weights.size(); ++j) weights[j] += decision.coefficients[k] * vector[j];
    }
    decision.coefficients = std::move(weights);
    decision.features.resize(rows_.columns());
    std::iota(decision.features.begin(), decision.features.end(), 0);
  }

  Svm finish() {
    svm_.support_vectors = Matrix(0, rows_.columns());
    if (svm_.kernel == SvmKernel::Linear) {
      for (Decision& decision : svm_.decisions) collapse(decision);
    } else {
      for (const Index row : solution_.rows) svm_.support_vectors.append_row(rows_.row(row));
    }
    return Svm(std::move(svm_));
  }

  SvmParameters svm_;
  Matrix rows_;
  modules::SvmSolution solution_;
};

/// A run of LIBLINEAR. Without classes it is a regression, whose targets' standardisation is undone.
Svm train_linear(const Context& context, TableView inputs, const std::vector<double>& targets,
                 std::vector<std::string> classes, const SvmOptions& options, double mean = 0,
                 double deviation = 1) {
  require(std::ssize(targets) == inputs.values.rows, "each row needs one target");
  require(inputs.values.rows <= std::numeric_limits<int>::max(), "LIBLINEAR takes at most 2^31 rows");
  SvmParameters svm = describe_inputs(inputs, options);
  const auto [weights, has_converged] =
      modules::liblinear()({standardise(inputs.values, svm.offset, svm.scale), targets, std::ssize(classes),
                            options.cost, [&] { context.pulse("training"); }});
  for (Index k = 0; k < weights.rows(); ++k) {
    Decision& decision =
        svm.decisions.emplace_back(Decision{.bias = mean + deviation * weights.row(k).back()});
    for (Index j = 0; j < inputs.values.columns; ++j) {
      decision.features.push_back(j);
      decision.coefficients.push_back(deviation * weights(k, j));
    }
  }
  svm.support_vectors = Matrix(0, inputs.values.columns);
  svm.classes = std::move(classes);
  svm.convergence = {has_converged, has_converged
                                        ? "LIBLINEAR met its tolerance"
                                        : "LIBLINEAR stopped at its iteration limit; lower the cost"};
  return Svm(std::move(svm));
}

/// Without classes it is a regression, whose targets' standardisation is undone.
Svm train_on_random_features(const Context& context, TableView inputs, std::span<const double> targets,
                             std::vector<std::string> classes, const SvmOptions& options, double mean = 0,
                             double deviation = 1) {
  require(std::ssize(targets) == inputs.values.rows, "each row needs one target");
  SvmParameters svm = describe_inputs(inputs, options);
  svm.classes = std::move(classes);
  fit_guarded_ridge(context, standardise(inputs.values, svm.offset, svm.scale), targets, options, svm);
  for (Decision& decision : svm.decisions) {
    decision.bias = mean + deviation * decision.bias;
    for (double& coefficient : decision.coefficients) coefficient *= deviation;
  }
  return Svm(std::move(svm));
}

Svm with_slope(SvmParameters svm, double slope) {
  svm.has_probabilities = true;
  for (Decision& decision : svm.decisions) decision.slope = slope;
  return Svm(std::move(svm));
}

/// The cross-entropy against Platt's targets, which doubt each of n labels by 1 / (n + 2). Without that,
/// rows that are all classified rightly would ask for an infinite slope.
double cross_entropy(const Answers& answers, std::span<const std::string> labels) {
  const double doubt = 1 / static_cast<double>(labels.size() + 2);
  double loss = 0;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    for (Index c = 0; c < std::ssize(answers.classes); ++c) {
      const double target = answers.classes[c] == labels[i]
                                ? 1 - doubt
                                : doubt / static_cast<double>(answers.classes.size() - 1);
      loss -= target * std::log(answers.probabilities(i, c));
    }
  }
  return loss;
}

/// One slope for all sigmoids, from a machine that is trained on four fifths of a sample and tested on the
/// rest. Small tables get the slope that puts a row on the margin at odds of 7 to 1.
double held_out_slope(const Context& caller, TableView inputs, std::span<const std::string> labels,
                      SvmOptions options) {
  constexpr std::size_t kMostRows = 2500;
  constexpr std::size_t kLeastRows = 50;
  constexpr double kUsualSlope = 2;
  std::vector<Index> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  Random random = random_stream(0, 0);
  shuffle_items(order, random);
  order.resize(std::min(order.size(), kMostRows));
  std::vector<std::string> sampled;
  sampled.reserve(order.size());
  for (const Index row : order) sampled.push_back(labels[row]);
  const Index tested = std::ssize(order) / 5;
  const auto taught = std::span(sampled).subspan(tested);
  if (order.size() < kLeastRows || std::ranges::count(taught, taught[0]) == std::ssize(taught))
    return kUsualSlope;

  const Matrix rows = select_rows(inputs.values, order);
  options.probabilities = false;
  const Svm trial = train_classifier({inputs.columns, MatrixView(rows).slice(tested, std::ssize(taught))},
                                     taught, options, caller);
  const Context context({.device = Device::Cpu, .threads = 1});
  std::pair best(std::numeric_limits<double>::infinity(), kUsualSlope);
  for (int step = -3; step <= 9; ++step) {
    const double slope = std::exp2(step / 3.0);
    const Answers answers =
        with_slope(trial.parameters(), slope).predict(context, MatrixView(rows).slice(0, tested));
    best = std::min(best, {cross_entropy(answers, std::span(sampled).first(tested)), slope});
  }
  return best.second;
}

}  // namespace

void SvmOptions::validate() const {
  require(kernel != SvmKernel::Polynomial && kernel != SvmKernel::Sigmoid,
          "training takes random features, a Gaussian or a linear kernel");
  require(most_membership > 0.5 && most_membership <= 1,
          "the membership score's bound must be above 0.5, and at most 1");
  require(!squares_loss || kernel == SvmKernel::Linear, "only the linear kernel takes a squared loss");
  require(is_positive(cost), "the cost must be positive");
  require(is_nonnegative(gamma), "gamma must not be negative");
}

Svm train_classifier(TableView inputs, std::span<const std::string> labels, const SvmOptions& options,
                     const Context& context) {
  options.validate();
  // LIBSVM also orders classes as they first appear, so its class i is ours.
  auto [classes, places] = number_classes(labels);
  const Matrix rows = filled_with_means(inputs);
  if (options.kernel == SvmKernel::RandomFeatures)
    return train_on_random_features(context, {inputs.columns, rows}, places, std::move(classes), options);
  Svm svm = options.squares_loss
                ? train_linear(context, {inputs.columns, rows}, places, std::move(classes), options)
                : Training({inputs.columns, rows}, places, true, options).classifier(std::move(classes));
  if (!options.probabilities) return svm;
  return with_slope(svm.parameters(), held_out_slope(context, {inputs.columns, rows}, labels, options));
}

Svm train_regressor(TableView inputs, std::span<const double> targets, const SvmOptions& options,
                    const Context& context) {
  options.validate();
  require(!targets.empty(), "each row needs one target");
  require_finite(targets, "the targets");
  const auto moments = column_moments(MatrixView::row_major(targets.data(), std::ssize(targets), 1));
  const double mean = moments.mean[0];
  const double deviation = moments.deviation[0] > 0 ? moments.deviation[0] : 1;
  std::vector<double> standardised;
  for (const double target : targets) standardised.push_back((target - mean) / deviation);
  const Matrix rows = filled_with_means(inputs);
  if (options.kernel == SvmKernel::RandomFeatures)
    return train_on_random_features(context, {inputs.columns, rows}, standardised, {}, options, mean,
                                    deviation);
  if (options.squares_loss)
    return train_linear(context, {inputs.columns, rows}, standardised, {}, options, mean, deviation);
  return Training({inputs.columns, rows}, standardised, false, options).regressor(mean, deviation);
}

}  // namespace hetra::learnware
