#include "cli/command.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <new>

#include "jobs/words.hpp"

namespace hetra::cli {
namespace {

/// Decimal only: CLI11 would read 010 as eight, and let -1 wrap around.
template <class Integer, class Target>
CLI::Option* add_integer(CLI::App& app, const std::string& name, Target& target, const std::string& help) {
  const auto parse = [&target, name](const std::string& text) {
    Integer value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      throw CLI::ValidationError(name, "'" + text + "' is not a whole number in range");
    }
    target = value;
  };
  return app.add_option_function<std::string>(name, parse, help)->type_name("N");
}

/// The chosen command with its parents, such as "hetra market add".
std::string chosen_command(const CLI::App& root) {
  std::string path = root.get_name();
  for (const CLI::App* app = &root; !app->get_subcommands().empty();) {
    app = app->get_subcommands().front();
    path += " " + app->get_name();
  }
  return path;
}

void parse_and_run(const std::string& name, int argc, char** argv, void (*declare)(const Command&),
                   Common& common) {
  CLI::App app("hetra: transfer between data sets that differ", name);
  app.set_version_flag("--version", std::string(version()));
  declare(Command(app, common));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    if (common.speaks()) app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InvalidArgument(std::string(error.what()) + " (see " + chosen_command(app) + " --help)");
  }
}

/// Always one line, whatever the names in it hold. On a terminal it replaces the progress line.
int fail(const Common& common, std::string message, int status) {
  std::replace_if(
      message.begin(), message.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
  if (common.speaks())
    std::fprintf(stderr, "%shetra: %s\n", isatty(STDERR_FILENO) != 0 ? "\033[K" : "", message.c_str());
  return status;
}

}  // namespace

Command::Command(CLI::App& app, Common& common) : app_(app), common_(common) {
  app.option_defaults()->group("Options of every command");
  flag("--json", common.json, "Print one JSON object and nothing else");
  choice("--device", common.device, words::kDevices, "Where to compute");
  number("--threads", common.threads, "CPU threads; 0 takes all");
  number("--gpu", common.gpu, "The GPU's number; by default the first, or that of the local rank");
  number("--memory", common.memory_gibibytes, "GiB of working memory; 0 takes what there is");
  add_integer<std::uint64_t>(app, "--seed", common.seed, "Seed of the random numbers")->default_str("0");
  text("--encoding", common.tables.encoding,
       "Of the tables, such as windows-1252 or utf-16; by default UTF-8");
  flag("--quiet", common.quiet, "Show no progress and no notes");
  app.option_defaults()->group("Options");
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

void Command::flag(const std::string& name, bool& value, const std::string& help) const {
  app_.add_flag_callback(
      name, [&value] { value = true; }, help);
}

void Command::text(const std::string& name, std::string& value, const std::string& help,
                   Presence presence) const {
  app_.add_option(name, value, help)->required(presence == Presence::Required);
}

void Command::texts(const std::string& name, std::vector<std::string>& values, const std::string& help,
                    Presence presence) const {
  app_.add_option(name, values, help)
      ->required(presence == Presence::Required)
      ->allow_extra_args(!name.starts_with('-'));
}

void Command::columns(const std::string& name, std::vector<std::string>& values,
                      const std::string& help) const {
  const auto split = [&values](const std::string& list) {
    for (const std::string& entry : CLI::detail::split(list, ',')) {
      if (auto column = CLI::detail::trim_copy(entry); !column.empty()) values.push_back(std::move(column));
    }
  };
  app_.add_option(name)->description(help)->each(split)->take_all()->type_name("COLS");
}

void Command::number(const std::string& name, Index& value, const std::string& help) const {
  add_integer<Index>(app_, name, value, help)->default_str(std::to_string(value));
}

void Command::number(const std::string& name, std::optional<Index>& value, const std::string& help) const {
  add_integer<Index>(app_, name, value, help);
}

void Command::number(const std::string& name, double& value, const std::string& help) const {
  app_.add_option(name, value, help)->capture_default_str();
}

void Command::number(const std::string& name, std::optional<double>& value, const std::string& help) const {
  app_.add_option_function<double>(
      name, [&value](double given) { value = given; }, help);
}

void Command::word_choice(const std::string& name, const std::vector<std::string>& allowed,
                          const std::string& current, const std::string& help,
                          const std::function<void(const std::string&)>& set) const {
  app_.add_option_function<std::string>(name, set, help)->check(CLI::IsMember(allowed))->default_str(current);
}

void Command::on_run(std::function<void()> action) const { app_.callback(std::move(action)); }

int run_program(const std::string& name, int argc, char** argv, void (*declare)(const Command&),
                Common common) {
  // A write past the limit on a file's size then fails with a message, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    common.ranks->together([&] { parse_and_run(name, argc, argv, declare, common); });
    return 0;
  } catch (const InvalidArgument& error) {
    return fail(common, error.what(), 2);
  } catch (const std::bad_alloc&) {
    return fail(common, "out of memory", 1);
  } catch (const std::exception& error) {
    return fail(common, error.what(), 1);
  }
}

}  // namespace hetra::cli
