#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/table_arguments.hpp"
#include "hetra/io/model_file.hpp"
#include "jobs/words.hpp"

namespace hetra::cli {
namespace {

struct TrainArguments {
  std::string table;
  io::ColumnChoice choice;
  std::string target;
  std::string kind = "svm";
  io::Task task = io::Task::Auto;
  learnware::SvmOptions svm;
  io::ForestOptions forest;
  std::string output;
};

struct Trained {
  io::ModelFile file;
  std::vector<std::string> classes;
  std::string description;
};

Trained train(const Common& common, const TrainArguments& arguments, const io::TrainingData& data) {
  const Table& inputs = data.inputs.table;
  if (arguments.kind == "forest") {
    io::ForestOptions options = arguments.forest;
    options.seed = common.seed;
    const auto forest = data.labels.empty() ? io::train_forest_regressor(inputs, data.values, options)
                                            : io::train_forest_classifier(inputs, data.labels, options);
    return {io::model_file(forest), forest.parameters().classes, "a random forest"};
  }
  learnware::SvmOptions options = arguments.svm;
  const bool is_linear = arguments.kind == "linear-svm";
  options.kernel = is_linear ? learnware::SvmKernel::Linear : learnware::SvmKernel::Gaussian;
  const auto svm = data.labels.empty() ? learnware::train_regressor(inputs, data.values, options)
                                       : learnware::train_classifier(inputs, data.labels, options);
  return {io::model_file(svm), svm.parameters().classes, is_linear ? "a linear SVM" : "a Gaussian SVM"};
}

void run(const Common& common, const TrainArguments& arguments) {
  arguments.svm.validate();
  arguments.forest.validate();
  require_one_output(common, arguments.output);
  require_distinct_files(arguments.output, arguments.table);
  arguments.choice.validate();
  io::TableReader reader(arguments.table, common.tables);
  const Index target = reader.find(arguments.target);
  auto inputs = arguments.choice.places(reader);
  if (arguments.choice.columns.empty()) std::erase(inputs, target);
  // A level that occurs once, such as a name, teaches nothing.
  const auto data =
      io::read_training(reader, inputs, target, arguments.task,
                        {.categorical = reader.select(arguments.choice.categorical), .least_level_rows = 2});
  const Trained trained = train(common, arguments, data);
  io::save_model(trained.file, arguments.output);
  Notes notes = data.inputs.notes;
  if (data.dropped_rows > 0)
    notes.push_back(counted(data.dropped_rows, "row") + " without a target left out");
  note_similar_names(trained.classes, "classes", notes);
  common.note(notes);
  if (arguments.output == "-") return;

  const Table& table = data.inputs.table;
  const auto columns = source_columns(table.columns, table.categories);
  print_result(
      common,
      {{"model", arguments.kind},
       {"task", trained.classes.empty() ? "regression" : "classification"},
       {"rows", table.values.rows()},
       {"dropped_rows", data.dropped_rows},
       {"columns", columns},
       {"classes", trained.classes}},
      fmt::format("Wrote {}: {} on {} of {}, for {}\n", arguments.output, trained.description,
                  counted(table.values.rows(), "row"), counted(std::ssize(columns), "column"),
                  trained.classes.empty() ? "regression" : "the classes " + first_few(trained.classes, 10)));
}

}  // namespace

void declare_train(const Command& root) {
  const Command command = root.subcommand("train", "Train a model to put into a market");
  TrainArguments& arguments = command.runs(run);
  command.text("TABLE", arguments.table, kTableHelp, Presence::Required);
  declare_column_choice(command, arguments.choice);
  declare_categorical(command, arguments.choice);
  command.text("--target", arguments.target, "The column to predict", Presence::Required);
  command.choice<std::string>("--model", arguments.kind,
                              {{"svm", "svm"}, {"linear-svm", "linear-svm"}, {"forest", "forest"}},
                              "svm has a Gaussian kernel");
  command.choice("--task", arguments.task, words::kTasks, "auto classifies text, or up to 30 whole numbers");
  command.number("--cost", arguments.svm.cost, "The SVM's C");
  command.number("--trees", arguments.forest.trees, "The forest's trees, for each class");
  command.text("-o,--output", arguments.output, "The model file to write", Presence::Required);
}

}  // namespace hetra::cli
