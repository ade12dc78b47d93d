// Support vector machines.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hetra/model.hpp"

namespace hetra::learnware {

enum class SvmKernel {
  Gaussian,
  Linear,
  Polynomial,  ///< (gamma x.y + constant)^degree; for prediction only
  Sigmoid,     ///< tanh(gamma x.y + constant); for prediction only
};

/// A support vector machine as plain data. Its features are the scaled inputs (x - offset) / scale if it is
/// linear, and otherwise their kernel values against the support vectors.
struct SvmParameters {
  /// bias + sum over k of coefficients[k] * feature[features[k]]
  struct Decision {
    std::vector<Index> features;
    std::vector<double> coefficients;
    double bias = 0;
    /// Platt's sigmoid: at the value f, the first class of the pair has the log odds slope * f + shift.
    double slope = 0;
    double shift = 0;
  };

  std::vector<std::string> columns;
  std::vector<double> offset;
  std::vector<double> scale;
  SvmKernel kernel = SvmKernel::Gaussian;
  double gamma = 0;
  Matrix support_vectors;  ///< scaled training rows; none if linear
  std::vector<std::string> classes;
  /// A regression has one. A classifier has one for each pair of classes (0, 1), (0, 2), ..., (1, 2), ...,
  /// which votes for the first of its pair if it is positive.
  std::vector<Decision> decisions;
  double constant = 0;
  Index degree = 3;
  /// Of its training. A file does not keep it.
  Convergence convergence = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  /// Whether the decisions have sigmoids. The label is still the class with the most votes.
  bool has_probabilities = false;
  /// The column that it was trained to predict; empty if that is not known.
  std::string target = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
};

class HETRA_API Svm final : public Model {
 public:
  /// Parameters that do not fit together are an InvalidArgument.
  explicit Svm(SvmParameters parameters);

  [[nodiscard]] const SvmParameters& parameters() const { return parameters_; }
  [[nodiscard]] Answers predict(const Context& context, MatrixView rows) const override;

 private:
  SvmParameters parameters_;
};

struct HETRA_API SvmOptions {
  SvmKernel kernel = SvmKernel::Gaussian;
  double cost = 1;  ///< C
  /// 0 takes 1 / (columns * the variance of all scaled values).
  double gamma = 0;
  /// Whether each column is first mapped onto [0, 1].
  bool scale_inputs = true;
  /// Whether a classifier gets probabilities. That takes a second training, on at most 2,000 rows.
  bool probabilities = false;
  /// For the linear kernel: square the loss, and solve by LIBLINEAR. The time then grows in proportion to the
  /// rows, and not with their square. `hetra train --model linear-svm` does this.
  bool squares_loss = false;

  void validate() const;
};

/// One-against-one classification by LIBSVM or LIBLINEAR, which is loaded only now; without it this is a
/// DataError. Classes are ordered as they first appear. A missing input takes its column's mean.
HETRA_API Svm train_classifier(TableView inputs, std::span<const std::string> labels,
                               const SvmOptions& options = {});

/// Regression. Unless its loss is squared, it ignores errors below a tenth of the targets' deviation.
HETRA_API Svm train_regressor(TableView inputs, std::span<const double> targets,
                              const SvmOptions& options = {});

}  // namespace hetra::learnware
