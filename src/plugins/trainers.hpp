// The contract with the modules that train models.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "hetra/matrix.hpp"
#include "plugins/loading.hpp"

namespace hetra::modules {

/// It is called between the library's steps, and throws to stop the training.
using Pulse = std::function<void()>;

struct SvmProblem {
  MatrixView rows;
  std::span<const double> targets;  ///< standardised values, or classes numbered as they first appear
  bool classifies;
  bool is_linear;
  double gamma;
  double cost;
};

/// In LIBSVM's layout.
struct SvmSolution {
  std::vector<Index> rows;         ///< of the support vectors, class by class
  std::vector<int> class_sizes;    ///< the support vectors of each class
  Matrix coefficients;             ///< (classes - 1) x support vectors; one row for a regression
  std::vector<double> thresholds;  ///< rho, for each pair of classes
  bool has_converged = true;
};

struct LinearProblem {
  MatrixView rows;
  std::span<const double> targets;  ///< as in `SvmProblem`
  Index classes;                    ///< 0 for a regression
  double cost;
  Pulse pulse;
};

struct LinearSolution {
  Matrix weights;  ///< a row for each pair of classes, or one for a regression. Each ends with its intercept.
  bool has_converged = true;
};

struct ForestProblem {
  MatrixView rows;
  Index trees;
  double input_share;  ///< that a split tries
  int least_leaf_rows;
  std::uint64_t seed;
  Pulse pulse;
};

/// From a target for each row to a regression forest in XGBoost's UBJSON.
using GrowForest = std::function<std::string(std::span<const float> targets)>;

using TrainSvm = SvmSolution(const SvmProblem&);
using TrainLinear = LinearSolution(const LinearProblem&);
using PrepareForests = GrowForest(const ForestProblem&);

/// Each is a DataError if the module or its library is absent.
inline TrainSvm* libsvm() {
  static auto* const train = open_module<TrainSvm>("trainers/svm.so", "LIBSVM, which trains SVMs");
  return train;
}

inline TrainLinear* liblinear() {
  static auto* const train =
      open_module<TrainLinear>("trainers/linear.so", "LIBLINEAR, which trains linear SVMs");
  return train;
}

inline PrepareForests* xgboost() {
  static auto* const prepare =
      open_module<PrepareForests>("trainers/forest.so", "XGBoost, which trains forests");
  return prepare;
}

}  // namespace hetra::modules
