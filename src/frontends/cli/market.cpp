#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "hetra/io/spec_file.hpp"
#include "jobs/market/matching.hpp"

namespace hetra::cli {
namespace {

struct AddFiles {
  std::string market;
  std::string model;
  std::string spec;
};

/// "price in EUR", or "species: a, b, c"
std::string target_text(const Json& entry) {
  const std::vector<std::string> classes = entry["classes"];
  if (entry["task"].is_null()) return "?";
  const std::string target = entry["target"].is_string() ? entry["target"].get<std::string>()
                             : classes.empty()           ? "a number"
                                                         : "a class";
  if (!classes.empty()) return fmt::format("{}: {}", target, first_few(classes, 3));
  return entry["target_unit"].is_null()
             ? target
             : fmt::format("{} in {}", target, entry["target_unit"].get<std::string>());
}

void add(const Common& common, const AddSettings& settings, const AddFiles& files) {
  learnware::Spec spec = io::load_spec(files.spec);
  const io::ModelFile model = io::load_model(files.model);
  const Result added =
      Market(files.market).add(common.context(), std::move(spec), model, settings, files.spec);
  const Json object = Json::parse(added.json);
  const Index version = object.value("version", Index{1});
  common.note(added.notes);
  print_receipt(common, object,
                fmt::format("Added {}{} to {}\n  inputs    {}\n  predicts  {}\n",
                            version > 1 ? fmt::format("version {} of ", version) : "", settings.listing.name,
                            files.market, first_few(object["inputs"], 12), target_text(object)));
}

void list(const Common& common, const ListSettings& settings, const std::string& market) {
  const Json object = Json::parse(Market(market).list(settings).json);
  TextRows rows{{"name", "version", "owner", "rows", "columns", "tags", "predicts", "description"}};
  for (const Json& entry : object["learnwares"]) {
    std::string about = entry["description"];
    if (const Json held = entry.value("rows_held", Json()); held > 0)
      about.insert(0, fmt::format("[holds {}]{}", counted(held, "training row"), about.empty() ? "" : " "));
    rows.push_back({entry["name"], std::to_string(entry.value("version", 1)),
                    entry.value("owner", io::kAdminName), entry["rows"].dump(),
                    first_few(entry["columns"], 2), first_few(entry["tags"], 4), target_text(entry), about});
  }
  print_result(common, object, rows.size() == 1 ? "No learnwares\n" : aligned(rows, "<><><<<<"));
}

struct Removal {
  std::string market;
  std::string name;
};

void remove(const Common& common, const NoSettings& /*settings*/, const Removal& removal) {
  Market(removal.market).remove(removal.name);
  print_receipt(common, {{"name", removal.name}},
                fmt::format("Removed {} from {}\n", removal.name, removal.market));
}

void check(const Common& common, const NoSettings& /*settings*/, const std::string& market) {
  const auto [learnwares, problems] = Market(market).frozen().stored().check(common.context());
  std::string text =
      problems.empty() ? fmt::format("{} is sound, with {}\n", market, counted(learnwares, "learnware")) : "";
  for (const std::string& problem : problems) text += problem + "\n";
  print_result(common, {{"ok", problems.empty()}, {"learnwares", learnwares}, {"problems", problems}}, text);
  if (!problems.empty())
    throw DataError(fmt::format("{} has {}; the first: {}", market, counted(std::ssize(problems), "problem"),
                                problems[0]));
}

struct SearchFiles {
  std::string market;
  std::string spec;
  std::string bundle;
};

void search_file(const Common& common, const SearchSettings& settings, const SearchFiles& files) {
  require_output(files.bundle, {files.spec, files.market});
  const auto market = std::make_shared<Market>(files.market);
  if (market->is_file())
    market->stored();  // a file that is no market is reported before the specification's faults
  learnware::Spec user_spec = io::load_spec(files.spec);
  if (!files.bundle.empty()) market->frozen();
  Matching matching = search(common.context(), market, std::move(user_spec), settings, files.spec);
  const bool has_bundle = !files.bundle.empty() && matching.write_bundle(files.bundle);

  const auto& found = matching.found;
  Json object = matching.json();
  std::string text = (found.match ? "Match: " : "No match: ") + found.reason + "\n";
  const bool is_usable = !object["learnwares"].empty();
  TextRows rows{{"learnware", "weight", "missing columns"}};
  for (const auto& match : found.matches) {
    rows.push_back({matching.label_of(match.learnware), fmt::format("{:.3f}", match.weight),
                    match.missing_columns.empty() ? "none" : first_few(match.missing_columns, 3)});
  }
  if (is_usable) text += aligned(rows, "<><");
  if (has_bundle) {
    object["bundle"] = files.bundle;
    text += fmt::format("Wrote {}\n", files.bundle);
  }
  common.note(matching.notes);
  (has_bundle ? print_receipt : print_result)(common, object, text);
}

void declare_add(const Command& command) {
  AddFiles& files = command.runs(add);
  command.path("MARKET", files.market, "The market file, which is created if absent, or a URL",
               Presence::Required);
  command.path("--model", files.model,
               "A file from hetra train, or an ONNX, LIBSVM, XGBoost or LightGBM file", Presence::Required);
  command.path("--spec", files.spec, "The specification of the model's inputs", Presence::Required);
}

void declare_list(const Command& command) {
  command.path("MARKET", command.runs(list), "The market file or URL", Presence::Required);
}

void declare_remove(const Command& command) {
  Removal& removal = command.runs(remove);
  command.path("MARKET", removal.market, "The market file or URL", Presence::Required);
  command.path("NAME", removal.name, "The learnware's name", Presence::Required);
}

void declare_check(const Command& command) {
  command.path("MARKET", command.runs(check), "The market file", Presence::Required);
}

void declare_search(const Command& command) {
  SearchFiles& files = command.runs(search_file);
  command.path("MARKET", files.market, "The market file or URL, or a bundle", Presence::Required);
  command.path("SPEC", files.spec, "The specification of your table", Presence::Required);
  command.path("-o,--output", files.bundle,
               "A bundle to write: what you need to predict on your own machine");
}

}  // namespace

void declare_market(const Command& root) {
  const Command market = root.subcommand("market", "Keep and search a market of models");
  declare_add(market.subcommand("add", "Store a model with its specification"));
  declare_list(market.subcommand("list", "List the learnwares"));
  declare_remove(market.subcommand("remove", "Remove a learnware with all its versions"));
  declare_check(market.subcommand("check", "Check the file, and each model against its specification"));
  declare_search(market.subcommand("search", "Find the learnwares that fit a specification"));
  declare_market_serve(market);
  declare_market_accounts(market);
}

}  // namespace hetra::cli
