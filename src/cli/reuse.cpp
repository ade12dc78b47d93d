#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/commands.hpp"
#include "cli/matching.hpp"
#include "cli/reuse_output.hpp"
#include "cli/table_arguments.hpp"
#include "io/words.hpp"

namespace hetra::cli {
namespace {

using learnware::Learnware;

struct ReuseArguments {
  MatchingArguments matching;
  TableArguments table;
  std::string labelled;
  std::string target;
  learnware::ReuseOptions options;
  std::string output = "-";

  void validate() const {
    matching.validate();
    if (labelled.empty() != target.empty()) throw InvalidArgument("--labelled and --target go together");
    if (labelled.empty()) options.validate();
    if (labelled == "-" && table.path == "-")
      throw InvalidArgument("only one table can come from standard input");
    for (const std::string& input : {table.path, matching.market, labelled})
      require_distinct_files(output, input);
  }
};

/// What the learnwares take. A table's other columns, such as names and labels, may hold anything.
class Vocabulary {
 public:
  explicit Vocabulary(std::span<const Learnware> learnwares) {
    std::set<std::string> columns;
    std::set<std::string> categories;
    for (const Learnware& learnware : learnwares) {
      columns.insert(learnware.spec.columns.begin(), learnware.spec.columns.end());
      categories.insert(learnware.spec.categories.begin(), learnware.spec.categories.end());
    }
    columns_.assign(columns.begin(), columns.end());
    categories_.assign(categories.begin(), categories.end());
  }

  [[nodiscard]] std::vector<Index> known(const io::TableReader& reader, std::vector<Index> chosen) const {
    std::set<Index> places;
    for (const auto* names : {&columns_, &categories_}) {
      for (const Index place : match_columns(*names, reader.columns())) places.insert(place);
    }
    std::erase_if(chosen, [&](Index column) { return !places.contains(column); });
    return chosen;
  }

  [[nodiscard]] io::FeatureOptions options(const io::TableReader& reader) const {
    return {.categorical = match_columns(categories_, reader.columns()), .levels = columns_};
  }

 private:
  std::vector<std::string> columns_, categories_;
};

Table read_rows(const Common& common, const ReuseArguments& arguments, const Vocabulary& vocabulary,
                const Learnware& example) {
  io::TableReader reader = arguments.table.open(common);
  auto columns = vocabulary.known(reader, arguments.table.places(reader));
  if (!arguments.target.empty())
    std::erase(columns, match_columns({&arguments.target, 1}, reader.columns())[0]);
  if (columns.empty()) {
    throw DataError(fmt::format(
        "no match: no learnware takes any of the columns of {}; '{}', for one, takes {}", reader.name(),
        example.name, first_few(source_columns(example.spec.columns, example.spec.categories), 3)));
  }
  auto features = io::read_features(reader, columns, vocabulary.options(reader));
  for (const std::string& note : features.notes) common.note(note);
  return std::move(features.table);
}

io::TrainingData read_labelled(const Common& common, const ReuseArguments& arguments,
                               const Vocabulary& vocabulary, const Table& table, bool classifies) {
  io::TableReader reader(arguments.labelled, common.tables);
  const Index target = reader.find(arguments.target);
  std::vector<Index> inputs;
  for (const std::string& name : source_columns(table.columns, table.categories))
    inputs.push_back(reader.find(name));
  auto data =
      io::read_training(reader, inputs, target, classifies ? io::Task::Classification : io::Task::Regression,
                        vocabulary.options(reader));
  if (data.dropped_rows > 0)
    common.note(counted(data.dropped_rows, "labelled row") + " without a target left out");
  return data;
}

/// As `spec create` makes it, so that both find the same. It never leaves this process, so a table that is
/// too small or plain for the privacy guard does without.
learnware::Spec summarise(const Context& context, const Table& table, std::uint64_t seed) {
  learnware::SpecOptions options{.exact_rows = 0, .seed = seed};
  try {
    return learnware::create_spec(context, table, options).spec;
  } catch (const DataError&) {
    options.min_support = 1;
    return learnware::create_spec(context, table, options).spec;
  }
}

void run(const Common& common, const ReuseArguments& arguments) {
  arguments.validate();
  const Context context = common.context();
  const io::MarketReader market(arguments.matching.market);
  auto learnwares = market.learnwares(arguments.matching.filter);
  if (learnwares.empty()) throw DataError(arguments.matching.why_empty());
  const Vocabulary vocabulary(learnwares);
  const Table table = read_rows(common, arguments, vocabulary, learnwares[0]);

  const Matching matching = find_matches(common, context, arguments.matching, market, learnwares,
                                         summarise(context, table, common.seed));
  const auto& found = matching.recommendation;
  if (found.matches.empty()) throw DataError("no match: " + found.reason);
  if (!found.match && !arguments.options.force)
    throw DataError(fmt::format("no match: {}; --force predicts all the same", found.reason));
  for (const auto& match : found.matches) market.load_model(learnwares[match.learnware]);

  learnware::ReuseOptions options = arguments.options;
  io::TrainingData labelled;
  if (!arguments.labelled.empty()) {
    const Learnware& first = learnwares[found.matches[0].learnware];
    const bool classifies = !first.model->predict(context, first.spec.points).classes.empty();
    labelled = read_labelled(common, arguments, vocabulary, table, classifies);
    options.labelled = {labelled.inputs.table, labelled.labels, labelled.values};
  }
  const auto result = matching.method == MatchingArguments::Method::Subspace
                          ? learnware::reuse(context, learnwares, matching.subspace, found, table, options)
                          : learnware::reuse(context, learnwares, found, table, options);
  report_reuse(common, arguments.output, learnwares, matching, result);
}

}  // namespace

void declare_reuse(const Command& root) {
  const Command command = root.subcommand("reuse", "Predict a table's rows with the learnwares that fit it");
  ReuseArguments& arguments = command.runs(run);
  arguments.matching.declare(command);
  arguments.table.declare(command);
  command.choice("--combine", arguments.options.combination, words::kCombinations,
                 "auto routes each row, unless labelled rows clearly favour another way");
  command.text("--labelled", arguments.labelled, "A table of a few rows with their target");
  command.text("--target", arguments.target, "That column");
  command.flag("--force", arguments.options.force, "Predict even without a match");
  command.text("-o,--output", arguments.output, "The CSV file to write; by default standard output");
}

}  // namespace hetra::cli
