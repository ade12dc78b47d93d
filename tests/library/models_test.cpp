// Forests, and other programs' model files. tests/models/make_samples.py wrote those, with their predictions.
#include <nlohmann/json.hpp>

#include "hetra/io/model_file.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

const auto kModels = source_folder() / "tests/models";
const Names kColumns{"c0", "c1", "c2"};

void expect_own_predictions(const std::string& name) {
  SCOPED_TRACE(name);
  const Json all = Json::parse(read_file(kModels / "expected.json"));
  const Json& expected = all["models"][name];
  Matrix rows(0, 3);
  for (const auto& row : all["rows"]) rows.append_row(row.get<std::vector<double>>());
  const auto open = io::open_model(io::load_model(kModels / name), kColumns);
  EXPECT_EQ(open.inputs, kColumns);
  const auto answers = checked_answers(Context(), *open.model, rows);
  for (Index i = 0; i < rows.rows(); ++i) {
    if (answers.classes.empty()) {
      EXPECT_NEAR(answers.values[i], expected["values"][i], 3e-5);
    } else {
      EXPECT_EQ(answers.classes[static_cast<Index>(answers.values[i])],
                expected["values"][i].get<std::string>());
    }
  }
  std::vector<double> probabilities;
  for (const Json& row : expected.value("probabilities", Json()))
    probabilities.insert(probabilities.end(), row.begin(), row.end());
  EXPECT_THAT(values_of(answers.probabilities), near(probabilities, 1e-6));
}

TEST(Xgboost, FilesGiveItsOwnPredictions) {
  for (const char* name : {"regression.json", "poisson.ubj", "dart.ubj", "binary.json", "three_classes.ubj"})
    expect_own_predictions(name);
}

TEST(Xgboost, StopsAtTheBestIterationByDefaultIfAnEstimatorSavedIt) {
  using enum io::ModelOptions::Rounds;
  Json file = Json::parse(read_file(kModels / "regression.json"));
  const auto predict = [&](const io::ModelOptions& options) {
    const auto open = io::open_model({"xgboost", file.dump()}, kColumns, {}, options);
    return open.model->predict(Context(), normal_matrix(5, 3, 1)).values;
  };
  file["learner"]["attributes"] = {{"best_iteration", "0"}};
  EXPECT_NE(predict({.rounds = All}), predict({.rounds = Best}));
  EXPECT_EQ(predict({}), predict({.rounds = All}));
  file["learner"]["attributes"]["scikit_learn"] = "{}";
  EXPECT_EQ(predict({}), predict({.rounds = Best}));
}

TEST(Xgboost, DamagedOrUnsupportedFilesAreRefused) {
  const Json sound = Json::parse(read_file(kModels / "binary.json"));
  const std::string tree = "/learner/gradient_booster/model/trees/0/";
  const std::tuple<std::string, Json, std::string> changes[] = {
      {tree + "left_children/1", 0, "cycle"},
      {tree + "right_children/0", 999, "out of range"},
      {tree + "split_indices/0", 3, "an existing input"},
      {tree + "categories_nodes/0", 0, "out of range"},
      {"/learner/gradient_booster/model/tree_info/0", 1, "an output"},
      {"/learner/objective/name", "rank:ndcg", "rank:ndcg"},
      {"/learner/learner_model_param/num_feature", "4", "takes 4 inputs"}};
  for (const auto& change : changes) {
    Json file = sound;
    file[Json::json_pointer(std::get<0>(change))] = std::get<1>(change);
    EXPECT_THAT(
        [&] {
          io::open_model({"xgboost", file.dump()}, kColumns);
        },
        fails_with<DataError>(std::get<2>(change)));
  }
}

TEST(Onnx, FilesGiveTheirSourcesPredictions) {
  SKIP_WITHOUT(io::has_onnx(), "ONNX Runtime");
  for (const char* name : {"labels.onnx", "one_row_scores.onnx", "named_inputs.onnx"})
    expect_own_predictions(name);
  const auto file = io::load_model(kModels / "labels.onnx");
  EXPECT_THAT([&] { io::open_model(file, Names{"a"}); }, fails_with<DataError>("takes 3 inputs"));
  EXPECT_THAT(
      [&] {
        io::open_model({"onnx", file.bytes.substr(0, 300)}, kColumns);
      },
      fails_with<DataError>("ONNX Runtime says"));
}

TEST(Onnx, AModelCannotReadOtherFiles) {
  SKIP_WITHOUT(io::has_onnx(), "ONNX Runtime");
  const Scratch scratch;
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(
      std::filesystem::path(scratch.write("secret.bin", std::string(72, '\0'))).parent_path());
  EXPECT_THROW(io::open_model(io::load_model(kModels / "outside_weights.onnx"), kColumns), DataError);
  std::filesystem::current_path(before);
}

TEST(Models, PicklesAndOtherFilesAreRefusedByName) {
  const Scratch scratch;
  EXPECT_THAT([&] { io::load_model(scratch.write("m.pkl", "\x80\x04\x95")); },
              fails_with<DataError>("pickle"));
  EXPECT_THAT([&] { io::load_model(scratch.write("m.csv", "a,b\n")); },
              fails_with<DataError>("m.csv as a model"));
}

// A step is a tree, or at most the fit of one pair of classes.
TEST(Training, CanBeCancelledAfterEachOfItsLibrarysSteps) {
  SKIP_WITHOUT(io::has_forest_training(), "XGBoost");
  const Table table = named(normal_matrix(500, 3, 1));
  Names labels;
  for (Index i = 0; i < 500; ++i) labels.push_back(std::to_string(i % 10));
  int steps = 0;
  const Context impatient({.progress = [&](std::string_view, double) { return ++steps < 45; }});
  EXPECT_THROW(io::train_forest_classifier(table, labels, {.trees = 45, .most_membership = 1}, impatient),
               Cancelled);
  steps = 0;
  EXPECT_THROW(learnware::train_classifier(
                   table, labels, {.kernel = learnware::SvmKernel::Linear, .squares_loss = true}, impatient),
               Cancelled);
}

TEST(Forest, LearnsAnInteractionInAnyUnitAndSurvivesItsFile) {
  SKIP_WITHOUT(io::has_forest_training(), "XGBoost");
  Table train = named(normal_matrix(600, 2, 1));
  const Matrix test = normal_matrix(300, 2, 2);
  const auto product = [](const Matrix& rows, Index i) { return rows(i, 0) * rows(i, 1); };
  Names labels;
  std::vector<double> values;
  for (Index i = 0; i < 600; ++i) {
    labels.emplace_back(product(train.values, i) > 0 ? "same" : "opposite");
    values.push_back(5 + 1e-6 * product(train.values, i));
  }
  train.values(0, 0) = std::nan("");
  const auto forest = io::train_forest_classifier(train, labels, {.trees = 30});
  const auto classes = forest.predict(Context(), test);
  // Leaves of ten rows are too coarse for this surface, so it is Breiman's forest.
  const auto numbers =
      io::train_forest_regressor(train, values, {.trees = 30, .most_membership = 1}).predict(Context(), test);
  double right = 0;
  double squared_error = 0;
  for (Index i = 0; i < 300; ++i) {
    right += static_cast<double>((classes.classes[static_cast<Index>(classes.values[i])] == "same") ==
                                 (product(test, i) > 0)) /
             300;
    squared_error += std::pow(1e6 * (numbers.values[i] - 5) - product(test, i), 2) / 300;
  }
  EXPECT_GT(right, 0.93);
  EXPECT_LT(squared_error, 0.3);  // the mean, or any plane, gives 1
  EXPECT_EQ(io::open_model(io::model_file(forest)).model->predict(Context(), test).probabilities,
            classes.probabilities);
  EXPECT_EQ(io::model_file(io::train_forest_classifier(train, labels, {.trees = 30})).bytes,
            io::model_file(forest).bytes);
}

}  // namespace
}  // namespace hetra::test
