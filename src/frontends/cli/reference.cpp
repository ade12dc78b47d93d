#include "frontends/cli/reference.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "frontends/cli/command.hpp"

namespace hetra::cli {
namespace {

std::string option_row(const CLI::Option& option) {
  std::string name = option.get_name(false, option.nonpositional());
  // A bar would end the table's cell.
  if (option.nonpositional() && !option.get_type_name().empty())
    name += " " + CLI::detail::find_and_replace(option.get_type_name(), "|", " or ");
  const std::string usual = option.get_required()              ? "Required"
                            : option.get_default_str().empty() ? ""
                                                               : "`" + option.get_default_str() + "`";
  return fmt::format("| `{}` | {} | {} |\n", name, usual,
                     CLI::detail::find_and_replace(option.get_description(), "|", "&#124;"));
}

std::string options_table(const CLI::App& command, std::string_view group) {
  std::string rows;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group() == group && option != command.get_help_ptr()) rows += option_row(*option);
  }
  return rows.empty() ? "" : "\n| Argument or option | Default | Meaning |\n|---|---|---|\n" + rows;
}

std::string commands_text(const CLI::App& command, const std::string& name) {
  std::string text;
  for (const CLI::App* child : command.get_subcommands({}))
    text += commands_text(*child, name + " " + child->get_name());
  return !text.empty() ? text
                       : fmt::format("\n## {}\n\n{}.\n{}", name, command.get_description(),
                                     options_table(command, kOwnOptions));
}

}  // namespace

std::string options_reference(const CLI::App& program) {
  std::string page = fmt::format(R"(# Options

`{} --reference` writes this page from the one list of options that the command line, Python, C and Fortran share.
Python spells `--max-subgroups 4` as `max_subgroups=4`, and C and Fortran as `max-subgroups=4`.
`COLS` is a list of names or quoted patterns with commas between them, such as `age,'x*'`.

## Every command
{}{})",
                                 program.get_name(), options_table(program, kCommonOptions),
                                 commands_text(program, program.get_name()));
  page.pop_back();  // the caller ends the last line
  return page;
}

}  // namespace hetra::cli
