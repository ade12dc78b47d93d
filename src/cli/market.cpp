#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/matching.hpp"
#include "hetra/io/spec_file.hpp"

namespace hetra::cli {
namespace {

/// SPEC [--columns COLS]
struct SpecArguments {
  std::string path;
  std::vector<std::string> names;

  void declare(const Command& command, const std::string& flag, const std::string& help) {
    command.text(flag, path, help, Presence::Required);
    command.columns("--columns", names, "The columns' names, for a specification that has none");
  }

  [[nodiscard]] learnware::Spec load() const {
    learnware::Spec spec = io::load_spec(path);
    if (names.empty()) return spec;
    if (!spec.columns.empty()) throw InvalidArgument(path + " names its columns, so it takes no --columns");
    spec.columns = names;
    spec.validate();
    return spec;
  }
};

struct AddArguments {
  std::string market;
  io::Listing listing;
  std::string model;
  SpecArguments spec;
  bool replace = false;
};

void add(const Common& common, const AddArguments& arguments) {
  io::Listing listing = arguments.listing;
  listing.spec = arguments.spec.load();
  const io::ModelFile model = io::load_model(arguments.model);
  io::MarketWriter market(arguments.market);
  market.add(common.context(), listing, model, arguments.replace);
  market.commit();
  print_result(common, {{"name", listing.name}, {"model_format", model.format}},
               fmt::format("Added {} to {}\n", listing.name, arguments.market));
}

struct ListArguments {
  std::string market;
  io::Filter filter;
};

void list(const Common& common, const ListArguments& arguments) {
  const auto listings = io::MarketReader(arguments.market).listings(arguments.filter);
  TextRows rows{{"name", "rows", "columns", "tags", "description"}};
  for (const io::Listing& listing : listings) {
    const auto columns = source_columns(listing.spec.columns, listing.spec.categories);
    rows.push_back({listing.name, std::to_string(listing.spec.rows), first_few(columns, 2),
                    first_few(listing.tags, 4), listing.description});
  }
  print_result(common, {{"learnwares", listings_json(listings)}},
               listings.empty() ? "No learnwares\n" : aligned(rows, "<><<<"));
}

struct RemoveArguments {
  std::string market;
  std::string name;
};

void remove(const Common& common, const RemoveArguments& arguments) {
  io::MarketWriter market(arguments.market);
  market.remove(arguments.name);
  market.commit();
  print_result(common, {{"name", arguments.name}},
               fmt::format("Removed {} from {}\n", arguments.name, arguments.market));
}

void check(const Common& common, const std::string& market) {
  const auto [learnwares, problems] = io::MarketReader(market).check(common.context());
  std::string text =
      problems.empty() ? fmt::format("{} is sound, with {}\n", market, counted(learnwares, "learnware")) : "";
  for (const std::string& problem : problems) text += problem + "\n";
  print_result(common, {{"ok", problems.empty()}, {"learnwares", learnwares}, {"problems", problems}}, text);
  if (!problems.empty())
    throw DataError(fmt::format("{} has {}; the first: {}", market, counted(std::ssize(problems), "problem"),
                                problems[0]));
}

struct SearchArguments {
  MatchingArguments matching;
  SpecArguments spec;
  std::string bundle;
  bool force = false;
};

void search(const Common& common, const SearchArguments& arguments) {
  require_distinct_files(arguments.bundle, arguments.spec.path);
  Matching matching(arguments.matching.checked(common));
  matching.search(common.context(), arguments.spec.load(), arguments.spec.path);

  const auto& found = matching.found;
  Json object = matching.json(arguments.force);
  std::string text = (found.match ? "Match: " : "No match: ") + found.reason + "\n";
  const bool is_usable = !object["learnwares"].empty();
  TextRows rows{{"learnware", "weight", "missing columns"}};
  for (const auto& match : found.matches) {
    rows.push_back({matching.learnwares[match.learnware].name, fmt::format("{:.3f}", match.weight),
                    match.missing_columns.empty() ? "none" : first_few(match.missing_columns, 3)});
  }
  if (is_usable) text += aligned(rows, "<><");
  if (!arguments.bundle.empty() && matching.write_bundle(arguments.bundle, arguments.force)) {
    object["bundle"] = arguments.bundle;
    text += fmt::format("Wrote {}\n", arguments.bundle);
  }
  common.note(matching.notes);
  print_result(common, object, text);
}

void declare_add(const Command& command) {
  AddArguments& arguments = command.runs(add);
  command.text("MARKET", arguments.market, "The market file; created if absent", Presence::Required);
  command.text("--name", arguments.listing.name, "The learnware's name", Presence::Required);
  command.text("--model", arguments.model, "A file from hetra train, or an ONNX, LIBSVM or XGBoost file",
               Presence::Required);
  arguments.spec.declare(command, "--spec", "The specification of the model's inputs");
  command.texts("--tag", arguments.listing.tags, "A tag to find it by");
  command.text("--description", arguments.listing.description, "What the model is for");
  command.flag("--replace", arguments.replace, "Replace a learnware of the same name");
}

void declare_list(const Command& command) {
  ListArguments& arguments = command.runs(list);
  command.text("MARKET", arguments.market, "The market file", Presence::Required);
  declare_filter(command, arguments.filter);
}

void declare_remove(const Command& command) {
  RemoveArguments& arguments = command.runs(remove);
  command.text("MARKET", arguments.market, "The market file", Presence::Required);
  command.text("NAME", arguments.name, "The learnware's name", Presence::Required);
}

void declare_check(const Command& command) {
  command.text("MARKET", command.runs(check), "The market file", Presence::Required);
}

void declare_search(const Command& command) {
  SearchArguments& arguments = command.runs(search);
  arguments.matching.declare(command);
  arguments.spec.declare(command, "SPEC", "The specification of your table");
  command.flag("--force", arguments.force, "Take the nearest learnwares even without a match");
  command.text("-o,--output", arguments.bundle,
               "A bundle to write: what you need to predict on your own machine");
}

}  // namespace

void declare_market(const Command& root) {
  const Command market = root.subcommand("market", "Keep and search a market of models");
  declare_add(market.subcommand("add", "Store a model with its specification"));
  declare_list(market.subcommand("list", "List the learnwares"));
  declare_remove(market.subcommand("remove", "Remove a learnware"));
  declare_check(market.subcommand("check", "Check the file, and each model against its specification"));
  declare_search(market.subcommand("search", "Find the learnwares that fit a specification"));
}

}  // namespace hetra::cli
