#include <svm.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>

#include "plugins/trainers.hpp"

namespace hetra::modules {
namespace {

thread_local Index most_iterations = 0;

/// LIBSVM gives its count of iterations only in what it prints.
void hear(const char* text) {
  constexpr std::string_view kCount = "#iter = ";
  const std::size_t at = std::string_view(text).find(kCount);
  if (at != std::string_view::npos)
    most_iterations = std::max<Index>(most_iterations, std::strtol(text + at + kCount.size(), nullptr, 10));
}

svm_parameter settings_for(const SvmProblem& problem) {
  svm_parameter settings{};
  settings.svm_type = problem.classifies ? C_SVC : EPSILON_SVR;
  settings.kernel_type = problem.is_linear ? LINEAR : RBF;
  settings.gamma = problem.gamma;
  settings.C = problem.cost;
  // The defaults of scikit-learn's SVC and SVR.
  settings.cache_size = 200;
  settings.eps = 1e-3;
  settings.p = 0.1;
  settings.shrinking = 1;
  return settings;
}

SvmSolution solution_of(const svm_model& model) {
  const Index classes = model.nr_class;
  SvmSolution solution{.coefficients = Matrix(0, model.l),
                       .thresholds = {model.rho, model.rho + classes * (classes - 1) / 2}};
  for (int vector = 0; vector < model.l; ++vector) solution.rows.push_back(model.sv_indices[vector] - 1);
  if (model.nSV != nullptr) solution.class_sizes.assign(model.nSV, model.nSV + classes);
  for (Index row = 0; row + 1 < classes; ++row)
    solution.coefficients.append_row({model.sv_coef[row], solution.rows.size()});
  return solution;
}

SvmSolution train(const SvmProblem& problem) {
  const MatrixView rows = problem.rows;
  std::vector<std::vector<svm_node>> nodes(rows.rows);
  std::vector<svm_node*> starts;
  for (Index i = 0; i < rows.rows; ++i) {
    for (int j = 0; j < rows.columns; ++j) {
      if (rows(i, j) != 0) nodes[i].push_back({j + 1, rows(i, j)});
    }
    nodes[i].push_back({-1, 0});
    starts.push_back(nodes[i].data());
  }
  std::vector<double> targets(problem.targets.begin(), problem.targets.end());
  const svm_problem posed{static_cast<int>(rows.rows), targets.data(), starts.data()};
  const svm_parameter settings = settings_for(problem);
  // Where LIBSVM prints can only be set for the whole process.
  static std::once_flag redirected;
  std::call_once(redirected, [] { svm_set_print_string_function(hear); });
  most_iterations = 0;
  const auto destroy = [](svm_model* model) { svm_free_and_destroy_model(&model); };
  const std::unique_ptr<svm_model, decltype(destroy)> model(svm_train(&posed, &settings), destroy);
  SvmSolution solution = solution_of(*model);
  // Its limit is this or, past 100,000 variables, a hundred iterations for each.
  constexpr Index kLeastLimit = 10'000'000;
  solution.has_converged = most_iterations < kLeastLimit;
  return solution;
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::TrainSvm* const hetra_module = hetra::modules::train;
