#include "jobs/train.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "jobs/text.hpp"
#include "jobs/waiting.hpp"

namespace hetra::jobs {
namespace {

const Words<Learner> kLearners{
    {"svm", Learner::Svm}, {"linear-svm", Learner::LinearSvm}, {"forest", Learner::Forest}};

io::TrainingData read_rows(const Context& context, const Input& table, const TrainSettings& settings) {
  io::TableReader reader = table.open(context, settings.tables);
  const Index target = reader.find(settings.target);
  auto inputs = settings.choice.places(reader);
  if (settings.choice.columns.empty()) std::erase(inputs, target);
  // A level that occurs once, such as a name, teaches nothing.
  return io::read_training(
      reader, inputs, target, settings.task,
      {.categorical = reader.select(settings.choice.categorical), .least_level_rows = 2, .budget = &context});
}

/// The model's file, which names its target.
template <class Model>
io::ModelFile file_of(const Model& model, const std::string& target) {
  auto parameters = model.parameters();
  parameters.target = target;
  return io::model_file(Model(std::move(parameters)));
}

Trained learn(const io::TrainingData& data, const TrainSettings& settings) {
  const Table& inputs = data.inputs.table;
  if (settings.learner == Learner::Forest) {
    const auto forest = data.labels.empty()
                            ? io::train_forest_regressor(inputs, data.values, settings.forest)
                            : io::train_forest_classifier(inputs, data.labels, settings.forest);
    return {file_of(forest, settings.target), forest.parameters().classes};
  }
  learnware::SvmOptions options = settings.svm;
  options.probabilities = true;
  options.squares_loss = settings.learner == Learner::LinearSvm;
  if (options.squares_loss) options.kernel = learnware::SvmKernel::Linear;
  const auto svm = data.labels.empty() ? learnware::train_regressor(inputs, data.values, options)
                                       : learnware::train_classifier(inputs, data.labels, options);
  return {file_of(svm, settings.target), svm.parameters().classes, svm.parameters().convergence};
}

}  // namespace

void TrainSettings::declare(Options& options) {
  options.add("target", target, "The column to predict").is_required = true;
  declare_column_choice(options, choice);
  declare_categorical(options, choice.categorical);
  options.add("model", learner, kLearners,
              "svm has a Gaussian kernel; linear-svm and forest suit long tables");
  options.add("task", task,
              {{"auto", io::Task::Auto},
               {"classification", io::Task::Classification},
               {"regression", io::Task::Regression}},
              "auto classifies text, or up to 30 whole numbers");
  options.add("cost", svm.cost, "The SVM's C; a higher one follows the training rows more closely");
  options.add("trees", forest.trees, "The forest's trees, for each class");
  options.add_seed(forest.seed);
  options.add_reading(tables);
}

void TrainSettings::validate() const {
  svm.validate();
  forest.validate();
  choice.validate();
}

Json Trained::json() const {
  Json object{{"model", word_for(learner, kLearners)},
              {"task", classes.empty() ? "regression" : "classification"},
              {"rows", rows},
              {"dropped_rows", dropped_rows},
              {"columns", columns},
              {"classes", classes}};
  add_convergence(object, convergence);
  add_notes(object, notes);
  return object;
}

Result Trained::result() const { return {json(), notes}; }

std::string Trained::description() const {
  const Words<Learner> names{{"a Gaussian SVM", Learner::Svm},
                             {"a linear SVM", Learner::LinearSvm},
                             {"a random forest", Learner::Forest}};
  return fmt::format("{} on {} of {}, for {}", word_for(learner, names), counted(rows, "row"),
                     counted(std::ssize(columns), "column"),
                     classes.empty() ? "regression" : "the classes " + first_few(classes, 10));
}

Trained train(const Context& context, const Input& table, const TrainSettings& settings) {
  constexpr std::string_view kRemedy = "use a sample of the rows, or fewer columns";
  const auto data =
      table.naming_shortage("the rows", kRemedy, [&] { return read_rows(context, table, settings); });
  const Table& inputs = data.inputs.table;
  Trained trained = table.naming_shortage("the model", kRemedy, [&] {
    return while_pulsing(context, "training", [&] { return learn(data, settings); });
  });
  trained.learner = settings.learner;
  trained.rows = inputs.values.rows();
  trained.dropped_rows = data.dropped_rows;
  trained.columns = source_columns(inputs.columns, inputs.categories);
  trained.notes = notes_of(data.inputs.notes);
  if (data.dropped_rows > 0)
    trained.notes.push_back(
        {NoteKind::DroppedRows, counted(data.dropped_rows, "row") + " without a target left out"});
  note_similar_names(trained.classes, "classes", trained.notes);
  note_convergence(trained.convergence, trained.notes);
  return trained;
}

}  // namespace hetra::jobs
