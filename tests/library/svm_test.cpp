#include <svm.h>

#include "hetra/io/model_file.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using learnware::SvmKernel;

std::vector<svm_node> nodes_of(std::span<const double> row) {
  std::vector<svm_node> nodes;
  for (const double value : row) nodes.push_back({static_cast<int>(nodes.size()) + 1, value});
  nodes.push_back({-1, 0});
  return nodes;
}

/// Trains and predicts with LIBSVM alone.
std::vector<double> libsvm_predictions(const Matrix& train, std::vector<double> targets, int type, int kernel,
                                       const Matrix& test, const std::string& save_as = "") {
  std::vector<std::vector<svm_node>> rows;
  std::vector<svm_node*> starts;
  starts.reserve(train.rows());
  for (Index i = 0; i < train.rows(); ++i) starts.push_back(rows.emplace_back(nodes_of(train.row(i))).data());
  const svm_problem problem{static_cast<int>(train.rows()), targets.data(), starts.data()};
  const svm_parameter settings{.svm_type = type,
                               .kernel_type = kernel,
                               .degree = 3,
                               .gamma = 0.4,
                               .coef0 = 0.3,
                               .cache_size = 10,
                               .eps = 1e-3,
                               .C = 1,
                               .nu = 0.2,
                               .p = 0.1,
                               .shrinking = 1};
  svm_model* model = svm_train(&problem, &settings);
  std::vector<double> predictions;
  predictions.reserve(test.rows());
  for (Index i = 0; i < test.rows(); ++i)
    predictions.push_back(svm_predict(model, nodes_of(test.row(i)).data()));
  if (!save_as.empty()) svm_save_model(save_as.c_str(), model);
  svm_free_and_destroy_model(&model);
  return predictions;
}

TEST(Svm, OpensLibsvmsFilesOfEveryKernelAndType) {
  const Scratch scratch;
  const std::string path = scratch.path("model");
  const Table train = named(normal_matrix(90, 3, 1));
  const Matrix test = normal_matrix(100, 3, 2);
  std::vector<double> targets(90);
  for (Index i = 0; i < 90; ++i)
    targets[i] = (train.values(i, 0) > 0 ? 7 : -1) * (train.values(i, 1) > 0 ? 1 : 2);
  for (int kind = 0; kind < 16; ++kind) {
    const int type = std::array{C_SVC, NU_SVC, EPSILON_SVR, NU_SVR}[kind / 4];
    const auto expected = libsvm_predictions(train.values, targets, type, kind % 4, test, path);
    auto answers = io::open_model(io::load_model(path), train.columns).model->predict(Context(), test);
    for (double& value : answers.values) {
      if (!answers.classes.empty()) value = std::stod(answers.classes[static_cast<Index>(value)]);
    }
    // The file has eight digits of each support vector.
    EXPECT_THAT(answers.values, near(expected, 1e-4)) << kind;
  }
  const auto open = [&](const std::string& bytes, std::size_t columns) {
    return [&, bytes, columns] {
      io::open_model({"libsvm", bytes}, std::span(train.columns).first(columns));
    };
  };
  const std::string whole = read_file(path);
  EXPECT_THAT(open(whole, 2), fails_with<DataError>("columns are 1 to 2"));
  for (std::size_t size = 0; size < whole.size(); size += 37)
    EXPECT_THROW(open(whole.substr(0, size), 3)(), DataError);
}

TEST(Svm, ClassifiesAsLibsvmDoes) {
  const Table train = named(normal_matrix(200, 3, 1));
  const Matrix test = normal_matrix(500, 3, 2);
  std::vector<double> numbers;
  std::vector<std::string> labels;
  for (Index i = 0; i < 200; ++i) {
    const int quadrant = (train.values(i, 0) > 0 ? 2 : 0) + (train.values(i, 1) > train.values(i, 2) ? 1 : 0);
    numbers.push_back(i % 9 == 0 ? 7 : quadrant);
    labels.push_back(std::to_string(numbers.back()));
  }
  for (const auto kernel : {SvmKernel::Gaussian, SvmKernel::Linear}) {
    const auto svm =
        learnware::train_classifier(train, labels, {.kernel = kernel, .gamma = 0.4, .scale_inputs = false});
    std::vector<double> predictions;
    for (const double place : svm.predict(Context(), test).values)
      predictions.push_back(std::stod(svm.parameters().classes[static_cast<Index>(place)]));
    EXPECT_EQ(predictions, libsvm_predictions(train.values, numbers, C_SVC,
                                              kernel == SvmKernel::Linear ? LINEAR : RBF, test));
    EXPECT_EQ(svm.parameters().support_vectors.rows() == 0, kernel == SvmKernel::Linear);
  }
}

TEST(Svm, RegressesAsLibsvmDoesOnStandardTargets) {
  const Table train = named(normal_matrix(100, 2, 3));
  const Matrix test = normal_matrix(50, 2, 4);
  std::vector<double> signs;
  std::vector<double> targets;
  for (Index i = 0; i < 100; ++i) {
    signs.push_back(i % 2 == 0 ? 1 : -1);
    targets.push_back(1000 + 64 * signs.back());
  }
  for (const auto kernel : {SvmKernel::Gaussian, SvmKernel::Linear}) {
    const auto svm =
        learnware::train_regressor(train, targets, {.kernel = kernel, .gamma = 0.4, .scale_inputs = false});
    auto expected = libsvm_predictions(train.values, signs, EPSILON_SVR,
                                       kernel == SvmKernel::Linear ? LINEAR : RBF, test);
    for (double& value : expected) value = 1000 + 64 * value;
    EXPECT_THAT(svm.predict(Context(), test).values, near(expected, 1e-9));
  }
}

TEST(Svm, ScalesItsInputsAndIgnoresConstantOnes) {
  Table train = named(normal_matrix(100, 3, 5));
  std::vector<std::string> labels;
  for (Index i = 0; i < 100; ++i) {
    labels.emplace_back(train.values(i, 0) > 0 ? "high" : "low");
    train.values(i, 0) *= 1e-6;
    train.values(i, 1) *= 1e6;
    train.values(i, 2) = 4;
  }
  const auto svm = learnware::train_classifier(train, labels);
  const auto places = svm.predict(Context(), matrix({{1e-6, 1e5, 900}, {-1e-6, 1e5, 900}})).values;
  EXPECT_EQ(svm.parameters().classes[static_cast<Index>(places[0])], "high");
  EXPECT_EQ(svm.parameters().classes[static_cast<Index>(places[1])], "low");
}

TEST(Svm, HandlesTargetsThatDoNotVary) {
  const Table train = named(matrix({{1}, {2}}));
  EXPECT_THAT(
      learnware::train_regressor(train, std::vector{5.0, 5.0}).predict(Context(), matrix({{9}})).values,
      near({5}, 1e-12));
  EXPECT_THAT(
      [&] {
        learnware::train_classifier(train, std::vector<std::string>{"a", "a"});
      },
      fails_with<DataError>("needs two"));
}

TEST(Svm, RefusesParametersThatPointOutsideIt) {
  learnware::SvmParameters parameters{.columns = {"x"},
                                      .offset = {0},
                                      .scale = {1},
                                      .kernel = SvmKernel::Linear,
                                      .decisions = {{{1}, {2}, 0}}};
  EXPECT_THROW(learnware::Svm{parameters}, InvalidArgument);
  parameters.decisions[0].features = {0};
  EXPECT_THAT(learnware::Svm(parameters).predict(Context(), matrix({{3}})).values, near({6}, 0));
  parameters.classes = {"a", "b", "c"};
  EXPECT_THROW(learnware::Svm{parameters}, InvalidArgument);
}

}  // namespace
}  // namespace hetra::test
