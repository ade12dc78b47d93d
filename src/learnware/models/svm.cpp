#include <algorithm>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/operations.hpp"
#include "hetra/svm.hpp"
#include "learnware/columns.hpp"
#include "learnware/fourier_features.hpp"

namespace hetra::learnware {
namespace {

// Rows go through in batches, so that their kernel values take at most 32 MiB.
constexpr Index kBatchEntries = Index{1} << 22;

double evaluate(const SvmParameters::Decision& decision, std::span<const double> features) {
  double value = decision.bias;
  for (std::size_t k = 0; k < decision.features.size(); ++k)
    value += decision.coefficients[k] * features[decision.features[k]];
  return value;
}

/// The class with the most votes; of equals, the first. With room for them, it also couples the pairs' odds
/// into probabilities as Price and others (1994) do: p_i is in proportion to 1 / (1 + sum_j odds of j over
/// i).
double vote(const SvmParameters& svm, std::span<const double> features, std::span<double> probabilities) {
  std::vector<Index> votes(svm.classes.size());
  std::ranges::fill(probabilities, 1);
  auto decision = svm.decisions.begin();
  for (std::size_t first = 0; first < votes.size(); ++first) {
    for (std::size_t second = first + 1; second < votes.size(); ++second, ++decision) {
      const double value = evaluate(*decision, features);
      ++votes[value > 0 ? first : second];
      if (probabilities.empty()) continue;
      const double odds = std::exp(std::clamp(decision->slope * value + decision->shift, -30.0, 30.0));
      probabilities[first] += 1 / odds;
      probabilities[second] += odds;
    }
  }
  double total = 0;
  for (double& probability : probabilities) total += probability = 1 / probability;
  for (double& probability : probabilities) probability /= total;
  return static_cast<double>(std::max_element(votes.begin(), votes.end()) - votes.begin());
}

/// The same where each class has a score. Coupling the pairs' differences comes to the softmax.
double best_score(const SvmParameters& svm, std::span<const double> features,
                  std::span<double> probabilities) {
  std::vector<double> scores;
  scores.reserve(svm.decisions.size());
  for (const auto& decision : svm.decisions) scores.push_back(evaluate(decision, features));
  for (std::size_t c = 0; c < probabilities.size(); ++c)
    probabilities[c] = svm.decisions[c].slope * scores[c];
  if (!probabilities.empty()) normalise_logarithms(probabilities);
  return static_cast<double>(std::ranges::max_element(scores) - scores.begin());
}

Matrix features_of(const Job& job, const SvmParameters& svm, MatrixView rows) {
  backend::Backend& backend = job.backend();
  Matrix scaled = standardise(rows, svm.offset, svm.scale);
  const Matrix& vectors = svm.support_vectors;
  if (svm.kernel == SvmKernel::Linear) return scaled;
  if (svm.kernel == SvmKernel::RandomFeatures)
    return fourier_features(job, scaled, svm.frequencies, svm.gamma);
  if (svm.kernel == SvmKernel::Gaussian) return kernel_matrix(backend, scaled, vectors, svm.gamma);
  Matrix products =
      apply_map(backend, scaled, MatrixView::column_major(vectors.data(), rows.columns, vectors.rows()));
  for (double& value : std::span(products.data(), products.rows() * products.columns())) {
    value = svm.gamma * value + svm.constant;
    value = svm.kernel == SvmKernel::Sigmoid ? std::tanh(value) : std::pow(value, svm.degree);
  }
  return products;
}

Index feature_count(const SvmParameters& svm) {
  if (svm.kernel == SvmKernel::RandomFeatures) return 2 * svm.frequencies.columns();
  return svm.kernel == SvmKernel::Linear ? std::ssize(svm.columns) : svm.support_vectors.rows();
}

Answers answers_of(const Context& context, const SvmParameters& svm, MatrixView rows) {
  const Index vectors = svm.support_vectors.rows() + svm.frequencies.columns();
  const auto classify = svm.kernel == SvmKernel::RandomFeatures ? best_score : vote;
  const Job job(context,
                {WorkKind::Distances, size_product(rows.rows, vectors, kernel_operations(rows.columns)),
                 size_product(rows.rows, vectors + rows.columns, sizeof(double))});
  const Index batch_rows = std::max<Index>(1, kBatchEntries / (rows.columns + feature_count(svm)));
  std::vector<double> predictions;
  Matrix probabilities(rows.rows, svm.has_probabilities ? std::ssize(svm.classes) : 0);
  for (Index first = 0; first < rows.rows; first += batch_rows) {
    MatrixView batch = rows;
    batch.data += first * rows.row_stride;
    batch.rows = std::min(batch_rows, rows.rows - first);
    const Matrix features = features_of(job, svm, batch);
    for (Index i = 0; i < batch.rows; ++i) {
      predictions.push_back(svm.classes.empty()
                                ? evaluate(svm.decisions[0], features.row(i))
                                : classify(svm, features.row(i), probabilities.row(first + i)));
    }
  }
  return {svm.classes, std::move(predictions),
          probabilities.columns() > 0 ? std::move(probabilities) : Matrix()};
}

}  // namespace

Svm::Svm(SvmParameters parameters) : parameters_(std::move(parameters)) {
  const SvmParameters& svm = parameters_;
  const std::size_t width = svm.columns.size();
  require(width > 0 && svm.offset.size() == width && svm.scale.size() == width &&
              std::all_of(svm.scale.begin(), svm.scale.end(), is_positive),
          "an SVM needs a name, an offset and a positive scale for each input");
  require_distinct(svm.columns, "column");
  require_finite<double>(svm.offset, "the offsets");
  if (svm.kernel != SvmKernel::Linear) {
    require(is_positive(svm.gamma), "an SVM's gamma must be positive");
    require(std::isfinite(svm.constant) && svm.degree >= 0,
            "an SVM's kernel needs a finite constant and a degree");
    require(svm.support_vectors.rows() == 0 || svm.support_vectors.columns() == std::ssize(svm.columns),
            "a support vector needs a value for each input");
    require_finite<double>(svm.support_vectors, "the support vectors");
  }
  const bool is_random = svm.kernel == SvmKernel::RandomFeatures;
  require(!is_random || (svm.frequencies.rows() == std::ssize(svm.columns) && svm.frequencies.columns() > 0),
          "random features need frequencies for each input");
  require_finite<double>(svm.frequencies, "the frequencies");
  const std::size_t classes = svm.classes.size();
  require(svm.decisions.size() == (classes == 0 ? 1
                                   : is_random  ? classes
                                                : classes * (classes - 1) / 2),
          "an SVM needs a decision for each pair of classes (each class, on random features), or one for a "
          "regression");
  const auto is_feature = [&](Index feature) { return feature >= 0 && feature < feature_count(svm); };
  for (const auto& decision : svm.decisions) {
    require(decision.features.size() == decision.coefficients.size() &&
                std::isfinite(decision.bias + decision.slope + decision.shift) &&
                std::all_of(decision.features.begin(), decision.features.end(), is_feature),
            "an SVM's decision needs a bias, and an existing feature for each coefficient");
    require_finite<double>(decision.coefficients, "the coefficients");
  }
}

Answers Svm::predict(const Context& context, MatrixView rows) const {
  const SvmParameters& svm = parameters_;
  require(rows.columns == std::ssize(svm.columns), "the rows need a value for each of the model's inputs");
  require_finite(rows, "the rows", svm.columns);
  return with_fallback(context, [&] { return answers_of(context, svm, rows); });
}

}  // namespace hetra::learnware
