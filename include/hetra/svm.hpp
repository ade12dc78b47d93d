// Support vector machines.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hetra/model.hpp"

namespace hetra::learnware {

enum class SvmKernel {
  Gaussian,  ///< exactly, on support vectors, which are training rows
  Linear,
  Polynomial,  ///< (gamma x.y + constant)^degree; for prediction only
  Sigmoid,     ///< tanh(gamma x.y + constant); for prediction only
  /// The Gaussian kernel on random Fourier features. It holds no row, and trains in time linear in the rows.
  RandomFeatures,
};

/// A support vector machine as plain data. Its features are the scaled inputs (x - offset) / scale if it is
/// linear, their random features, or else their kernel values against the support vectors.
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
  /// which votes for the first of its pair if it is positive. On random features it has one for each class
  /// instead, and a pair's value is the difference of its two.
  std::vector<Decision> decisions;
  double constant = 0;
  Index degree = 3;
  /// Of its training. A file does not keep it.
  Convergence convergence = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  /// Whether the decisions have sigmoids. The label is still the class with the most votes.
  bool has_probabilities = false;
  /// The column that it was trained to predict; empty if that is not known.
  std::string target = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  /// Inputs x F. The random features of x are cos(a) and then sin(a), over sqrt(F), for a = sqrt(2 gamma) x
  /// F.
  Matrix frequencies = {};  // NOLINT(readability-redundant-member-init): as above
  Guard guard = {};         ///< of its training on random features. A file does not keep it.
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
  SvmKernel kernel = SvmKernel::RandomFeatures;
  double cost = 1;  ///< C. On random features the penalty is tuned, and this divides all that are tried.
  /// 0 tunes it on random features, and otherwise takes 1 / (columns * the variance of all scaled values).
  double gamma = 0;
  /// Whether each column is first divided by its range, which is taken without its extremes and rounded.
  bool scale_inputs = true;
  /// Whether a classifier gets probabilities. On random features it always does. Otherwise that takes a
  /// second training, on at most 2,000 rows.
  bool probabilities = false;
  /// For the linear kernel: square the loss, and solve by LIBLINEAR. The time then grows in proportion to the
  /// rows, and not with their square. `hetra train --model linear-svm` does this.
  bool squares_loss = false;
  double most_membership = kMostMembership;  ///< on random features: see `Guard`. 1 allows any.
  std::uint64_t seed = 0;                    ///< of the random features

  void validate() const;
};

/// The kernels other than random features classify one against one by LIBSVM or LIBLINEAR, which is loaded
/// only now; without it this is a DataError. Classes are ordered as they first appear. A missing input takes
/// its column's mean.
HETRA_API Svm train_classifier(TableView inputs, std::span<const std::string> labels,
                               const SvmOptions& options = {}, const Context& context = Context());

/// Regression. By LIBSVM it ignores errors below a tenth of the targets' deviation.
HETRA_API Svm train_regressor(TableView inputs, std::span<const double> targets,
                              const SvmOptions& options = {}, const Context& context = Context());

}  // namespace hetra::learnware
