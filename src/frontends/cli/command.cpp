#include "frontends/cli/command.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "frontends/cli/reference.hpp"
#include "frontends/cli/usage_errors.hpp"
#include "hetra/spelling.hpp"
#include "support/memory.hpp"
#include "support/unicode.hpp"

namespace hetra::cli {
namespace {

using jobs::Given;
using jobs::Option;

std::string placeholder(const Option& option) {
  if (!option.form.empty()) return option.form;
  switch (option.type) {
    case Option::Type::Integer:
      return "N";
    case Option::Type::Number:
      return "X";
    case Option::Type::Word:
      return CLI::detail::join(option.words, "|");
    case Option::Type::Columns:
      return "COLS";
    case Option::Type::Weights:
      return "COLUMN=WEIGHT";
    default:
      return "TEXT";
  }
}

/// CLI11 only collects the values. The option itself reads them, as it does for every front end.
void add_flag(CLI::App& app, const Option& option, Given& given) {
  const auto take = [&given, name = option.name](const std::string& value) {
    given.values.emplace_back(name, value);
  };
  if (option.type == Option::Type::Flag) {
    app.add_flag_callback(
        "--" + option.name, [take] { take("true"); }, option.help);
    return;
  }
  CLI::Option* flag = app.add_option("--" + option.name)->description(option.help)->each(take);
  flag->type_name(placeholder(option))->default_str(option.usual)->required(option.is_required);
  using enum Option::Type;
  if (option.type == Texts || option.type == Columns || option.type == Weights || option.type == Pairs)
    flag->take_all();
}

void parse_and_run(const std::string& name, int argc, char** argv, void (*declare)(const Command&),
                   Common& common) {
  CLI::App app("hetra: transfer between data sets that differ", name);
  app.set_version_flag("--version", std::string(version()));
  declare(Command(app, common));
  app.add_flag_callback(
      "--reference", [&app] { throw CLI::CallForVersion(options_reference(app), 0); },
      "Print all commands and options as Markdown");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    if (common.speaks()) app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InvalidArgument(explain_mistake(app, error.what()));
  }
}

/// Always one line, whatever the names in it hold. On a terminal it replaces the progress line.
int fail(const Common& common, std::string_view message, int status) {
  if (common.speaks())
    std::fprintf(stderr, "%shetra: %s\n", isatty(STDERR_FILENO) != 0 ? "\033[K" : "",
                 printable(message).c_str());
  return status;
}

/// Memory can also run out where no exception may pass: in a parallel loop, or in a destructor.
void end_without_memory() {
  static const std::string message = fmt::format("hetra: {}\n", shortage_message(std::bad_alloc()));
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc&) {
      std::fputs(message.c_str(), stderr);
      std::_Exit(1);
    } catch (...) {
      usual();
    }
    usual();
  });
}

}  // namespace

Command::Command(CLI::App& app, Common& common) : app_(app), common_(common) {
  app.option_defaults()->group(kCommonOptions);
  for (const Option& option : jobs::options_of<CommonSettings>().list()) add_flag(app, option, common.given);
  app.option_defaults()->group(kOwnOptions);
}

Command Command::subcommand(const std::string& name, const std::string& description) const {
  CLI::App& child = *app_.add_subcommand(name, description);
  app_.require_subcommand(0, 1);
  // Checked here, after CLI11 has had the chance to name a word that it does not know.
  app_.callback([&app = app_] {
    if (!app.get_subcommands().empty()) return;
    std::string names;
    for (const CLI::App* known : app.get_subcommands({}))
      names += (names.empty() ? "" : ", ") + known->get_name();
    throw CLI::RequiredError("one of the commands " + names);
  });
  return {child, common_};
}

void Command::path(const std::string& name, std::string& value, const std::string& help,
                   Presence presence) const {
  app_.add_option(name, value, help)->required(presence == Presence::Required);
}

void Command::paths(const std::string& name, std::vector<std::string>& values,
                    const std::string& help) const {
  app_.add_option(name, values, help)->required();
}

void Command::on_run(const jobs::Options& options, std::function<void(const Given&)> action) const {
  const auto given = std::make_shared<Given>();
  for (const Option& option : options.list()) {
    if (jobs::options_of<CommonSettings>().find(option.name) == nullptr) add_flag(app_, option, *given);
  }
  app_.callback([&options, given, &common = common_, action = std::move(action)] {
    static_cast<CommonSettings&>(common) = jobs::read_settings<CommonSettings>(common.given);
    for (const auto& entry : common.given.values) {
      if (options.find(entry.first) != nullptr) given->values.push_back(entry);
    }
    action(*given);
  });
}

int run_program(const std::string& name, int argc, char** argv, void (*declare)(const Command&),
                std::shared_ptr<Communicator> ranks) {
  const Spelling spelling(jobs::as_flag);
  Common common;
  common.ranks = std::move(ranks);
  // A write past the limit on a file's size then fails with a message, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  end_without_memory();
  try {
    common.ranks->together([&] { parse_and_run(name, argc, argv, declare, common); });
    return 0;
  } catch (const InvalidArgument& error) {
    return fail(common, error.what(), 2);
  } catch (const std::bad_alloc& error) {
    return fail(common, shortage_message(error), 1);
  } catch (const std::exception& error) {
    return fail(common, error.what(), 1);
  }
}

}  // namespace hetra::cli
