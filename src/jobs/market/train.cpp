#include "jobs/market/train.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"
#include "support/classes.hpp"
#include "support/membership.hpp"

namespace hetra::jobs {
namespace {

const Words<Learner> kLearners{
    {"svm", Learner::Svm}, {"linear-svm", Learner::LinearSvm}, {"forest", Learner::Forest}};

io::TrainingData read_rows(const Context& context, const Input& table, const TrainSettings& settings) {
  io::TableReader reader = table.open(context, settings.tables);
  const Index target = reader.find(settings.target);
  auto inputs = settings.choice.places(reader);
  if (settings.choice.columns.empty()) std::erase(inputs, target);
  return io::read_training(reader, inputs, target, settings.task,
                           {.categorical = reader.select(settings.choice.categorical),
                            .least_level_rows = settings.is_guarded() ? kCrowd : 2,
                            .budget = &context,
                            .leaves_out_ids = settings.choice.columns.empty()});
}

/// A model can only know a rare class of a few rows by knowing those rows, and hiding them would spoil it for
/// the other classes. So they are left out, if two classes remain.
void drop_scarce_classes(io::TrainingData& data, Notes& notes) {
  if (data.labels.empty()) return;
  const auto [classes, places] = number_classes(data.labels);
  auto scarce = rare_classes(places);
  std::erase_if(scarce, [](const auto& rows) { return std::ssize(rows) >= kCrowd; });
  if (scarce.empty() || scarce.size() + 2 > classes.size()) return;
  std::vector<bool> is_scarce(classes.size());
  std::vector<std::string> names;
  for (const auto& rows : scarce) {
    is_scarce[static_cast<Index>(places[rows[0]])] = true;
    names.push_back(data.labels[rows[0]]);
  }
  Matrix& values = data.inputs.table.values;
  Matrix kept(0, values.columns());
  std::vector<std::string> labels;
  for (Index i = 0; i < values.rows(); ++i) {
    if (is_scarce[static_cast<Index>(places[i])]) continue;
    kept.append_row(values.row(i));
    labels.push_back(std::move(data.labels[i]));
  }
  notes.push_back(
      {NoteKind::Guarded,
       fmt::format("{} left out, since a class of under {} rows would give them away: {}; {} keeps them",
                   counted(values.rows() - kept.rows(), "row"), kCrowd, first_few(names, 5),
                   spelt("max-membership", "1"))});
  values = std::move(kept);
  data.labels = std::move(labels);
}

void note_guard(const learnware::Guard& guard, Notes& notes) {
  const std::string why = fmt::format(
      "so that its errors do not tell who was in the table; more rows, or a higher {}, "
      "would make it more exact",
      spelt("max-membership"));
  if (guard.noise > 0) notes.push_back({NoteKind::Guarded, "noise was added to the model, " + why});
  if (guard.leaf_rows > 2 * kCrowd)
    notes.push_back(
        {NoteKind::Guarded, fmt::format("each leaf has at least {} rows, {}", guard.leaf_rows, why)});
}

/// The model's file, which names its target.
template <class Model>
io::ModelFile file_of(const Model& model, const std::string& target) {
  auto parameters = model.parameters();
  parameters.target = target;
  return io::model_file(Model(std::move(parameters)));
}

Trained learn(const Context& context, const io::TrainingData& data, const TrainSettings& settings) {
  const Table& inputs = data.inputs.table;
  if (settings.learner == Learner::Forest) {
    const auto forest = data.labels.empty()
                            ? io::train_forest_regressor(inputs, data.values, settings.forest, context)
                            : io::train_forest_classifier(inputs, data.labels, settings.forest, context);
    return {file_of(forest, settings.target), forest.parameters().classes, {}, forest.parameters().guard};
  }
  learnware::SvmOptions options = settings.svm;
  options.probabilities = true;
  options.seed = settings.forest.seed;
  options.most_membership = settings.forest.most_membership;
  options.squares_loss = settings.learner == Learner::LinearSvm;
  if (options.squares_loss) options.kernel = learnware::SvmKernel::Linear;
  const auto svm = data.labels.empty() ? learnware::train_regressor(inputs, data.values, options, context)
                                       : learnware::train_classifier(inputs, data.labels, options, context);
  return {file_of(svm, settings.target), svm.parameters().classes, svm.parameters().convergence,
          svm.parameters().guard};
}

}  // namespace

void TrainSettings::declare(Options& options) {
  options.add("target", target, "The column to predict").is_required = true;
  declare_column_choice(options, choice);
  declare_categorical(options, choice.categorical);
  options.add("model", learner, kLearners, "svm has a Gaussian kernel, on random features");
  options.add("task", task,
              {{"auto", io::Task::Auto},
               {"classification", io::Task::Classification},
               {"regression", io::Task::Regression}},
              "auto classifies text, or up to 30 whole numbers");
  options.add("cost", svm.cost, "The SVM's C; a higher one follows the training rows more closely");
  options.add("trees", forest.trees, "The forest's trees, for each class");
  options.add("max-membership", forest.most_membership,
              "The highest AUC with which the errors of svm or forest may tell training rows from others; 1 "
              "allows any");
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
              {"classes", classes},
              {"membership", guard.membership}};
  add_convergence(object, convergence);
  add_notes(object, notes);
  return object;
}

Result Trained::result() const { return {json(), notes}; }

std::string Trained::description() const {
  const Words<Learner> names{{"a Gaussian kernel model", Learner::Svm},
                             {"a linear SVM", Learner::LinearSvm},
                             {"a random forest", Learner::Forest}};
  return fmt::format("{} on {} of {}, for {}", word_for(learner, names), counted(rows, "row"),
                     counted(std::ssize(columns), "column"),
                     classes.empty() ? "regression" : "the classes " + first_few(classes, 10));
}

Trained train(const Context& context, const Input& table, const TrainSettings& settings) {
  constexpr std::string_view kRemedy = "use a sample of the rows, or fewer columns";
  auto data = table.naming_shortage("the rows", kRemedy, [&] { return read_rows(context, table, settings); });
  Notes notes = data.inputs.notes;
  if (settings.is_guarded()) drop_scarce_classes(data, notes);
  const Table& inputs = data.inputs.table;
  Trained trained =
      table.naming_shortage("the model", kRemedy, [&] { return learn(context, data, settings); });
  trained.learner = settings.learner;
  trained.rows = inputs.values.rows();
  trained.dropped_rows = data.dropped_rows;
  trained.columns = source_columns(inputs.columns, inputs.categories);
  trained.notes = std::move(notes);
  note_guard(trained.guard, trained.notes);
  if (data.dropped_rows > 0)
    trained.notes.push_back(
        {NoteKind::DroppedRows, counted(data.dropped_rows, "row") + " without a target left out"});
  note_similar_names(trained.classes, "classes", trained.notes);
  note_convergence(trained.convergence, trained.notes);
  return trained;
}

}  // namespace hetra::jobs
