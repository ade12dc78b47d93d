#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "jobs/market/train.hpp"

namespace hetra::cli {
namespace {

struct TrainFiles {
  std::string table;
  std::string output;
};

void run_train(const Common& common, const TrainSettings& settings, const TrainFiles& files) {
  require_one_output(common, files.output);
  require_output(files.output, {files.table});
  const Trained trained = train(common.context(), {{files.table}}, settings);
  io::save_model(trained.file, files.output);
  common.note(trained.notes);
  if (files.output != "-")
    print_receipt(common, trained.json(), fmt::format("Wrote {}: {}\n", files.output, trained.description()));
}

}  // namespace

void declare_train(const Command& root) {
  const Command command = root.subcommand("train", "Train a model to put into a market");
  TrainFiles& files = command.runs(run_train);
  command.path("TABLE", files.table, kTableHelp, Presence::Required);
  command.path("-o,--output", files.output, "The model file to write", Presence::Required);
}

}  // namespace hetra::cli
