#include "frontends/cli/usage_errors.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "support/names.hpp"

namespace hetra::cli {
namespace {

std::string unknown_command(const CLI::App& parent, const std::string& word) {
  std::vector<std::string> names;
  std::vector<std::string> deeper;  // "fit" for "diffs fit"
  for (const CLI::App* command : parent.get_subcommands({})) {
    names.push_back(command->get_name());
    for (const CLI::App* child : command->get_subcommands({})) {
      if (child->get_name() == lower_case(word)) deeper.push_back(names.back() + " " + child->get_name());
    }
  }
  const std::string* nearest = deeper.empty() ? nearest_name(word, names) : deeper.data();
  if (nearest != nullptr)
    return fmt::format("there is no command '{}'; the nearest name is '{}'", word, *nearest);
  return fmt::format("there is no command '{}'; the commands are {}", word, fmt::join(names, ", "));
}

std::string unknown_option(const CLI::App& command, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options())
    names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
  const std::string flag = word.substr(0, word.find('='));
  const std::string* nearest =
      nearest_name(flag.substr(std::min(flag.find_first_not_of('-'), flag.size())), names);
  return fmt::format("there is no option '{}'{}", flag,
                     nearest != nullptr ? "; the nearest name is '--" + *nearest + "'" : "");
}

}  // namespace

std::string explain_mistake(const CLI::App& root, const std::string& complaint) {
  std::string path = root.get_name();
  const CLI::App* app = &root;
  for (; app->remaining_size() == 0 && !app->get_subcommands().empty(); path += " " + app->get_name())
    app = app->get_subcommands().front();
  auto left = app->remaining();
  std::erase(left, "--");
  std::string problem = complaint;
  if (!left.empty() && left[0].size() > 1 && left[0][0] == '-') {
    problem = unknown_option(*app, left[0]);
  } else if (!left.empty()) {
    problem = app->get_subcommands({}).empty() ? fmt::format("'{}' is one argument too many", left[0])
                                               : unknown_command(*app, left[0]);
  }
  return fmt::format("{} (see {} --help)", problem, path);
}

}  // namespace hetra::cli
