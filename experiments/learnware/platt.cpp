#include "learnware/platt.hpp"

#include <svm.h>

#include <algorithm>
#include <cstdlib>

namespace hetra::experiments {
namespace {

std::vector<svm_node> nodes_of(MatrixView rows, Index row) {
  std::vector<svm_node> nodes;
  for (int j = 0; j < rows.columns; ++j) {
    if (rows(row, j) != 0) nodes.push_back({j + 1, rows(row, j)});
  }
  nodes.push_back({-1, 0});
  return nodes;
}

class PlattSvm final : public learnware::Model {
 public:
  PlattSvm(const Split& split, const Developer& developer, const learnware::SvmParameters& like) {
    const Table inputs = split.scenario.part(developer.rows, developer.columns);
    std::vector<svm_node*> starts;
    std::vector<double> targets;
    for (Index i = 0; i < inputs.values.rows(); ++i) {
      starts.push_back(rows_.emplace_back(nodes_of(inputs.values, i)).data());
      targets.push_back(static_cast<double>(split.scenario.labels[developer.rows[i]]));
    }
    const svm_problem problem{static_cast<int>(targets.size()), targets.data(), starts.data()};
    const svm_parameter settings{.svm_type = C_SVC,
                                 .kernel_type = like.kernel == learnware::SvmKernel::Linear ? LINEAR : RBF,
                                 .gamma = like.gamma,
                                 .cache_size = 200,
                                 .eps = 1e-3,
                                 .C = 1,
                                 .shrinking = 1,
                                 .probability = 1};
    std::srand(split.seed);  // LIBSVM draws its folds with rand()
    model_.reset(svm_train(&problem, &settings));
  }

  [[nodiscard]] learnware::Answers predict(const Context& /*context*/, MatrixView rows) const override {
    learnware::Answers answers{.probabilities = Matrix(rows.rows, model_->nr_class)};
    for (const int label : std::span(model_->label, model_->nr_class))
      answers.classes.push_back(std::to_string(label));
    for (Index i = 0; i < rows.rows; ++i) {
      const auto row = answers.probabilities.row(i);
      svm_predict_probability(model_.get(), nodes_of(rows, i).data(), row.data());
      answers.values.push_back(static_cast<double>(std::max_element(row.begin(), row.end()) - row.begin()));
    }
    return answers;
  }

 private:
  struct Free {
    void operator()(svm_model* model) const { svm_free_and_destroy_model(&model); }
  };

  std::vector<std::vector<svm_node>> rows_;  ///< the model points into these
  std::unique_ptr<svm_model, Free> model_;
};

}  // namespace

std::shared_ptr<const learnware::Model> with_probabilities(const Split& split, const Developer& developer) {
  const auto* svm = dynamic_cast<const learnware::Svm*>(developer.model.get());
  return svm == nullptr ? developer.model : std::make_shared<PlattSvm>(split, developer, svm->parameters());
}

}  // namespace hetra::experiments
