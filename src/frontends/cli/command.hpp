// Declares commands and their flags. CLI11 stays behind this header because it is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "hetra/note.hpp"
#include "jobs/hardware.hpp"

namespace CLI {
class App;
}

namespace hetra::cli {

/// The options that every command takes. Those that only some jobs use are passed on to them.
struct CommonSettings {
  bool json = false;
  bool quiet = false;
  jobs::HardwareSettings hardware;
  std::uint64_t seed = 0;
  io::TableOptions tables;

  void declare(jobs::Options& options);
  void validate() { hardware.validate(); }
};

/// One run of the program.
struct Common : CommonSettings {
  jobs::Given given;
  std::shared_ptr<Communicator> ranks = std::make_shared<Communicator>();

  /// Only the first rank writes results and notes.
  [[nodiscard]] bool speaks() const { return ranks->rank() == 0; }

  [[nodiscard]] Context context() const;
  void clear_progress() const;
  /// A line each on standard error, unless quiet.
  void note(const Notes& notes) const;
};

enum class Presence { Optional, Required };

/// A job's options come from its settings. A command itself declares only the files that it reads and writes.
/// Names follow CLI11: "--flag", "-o,--output", or a bare word for a positional argument.
class Command {
 public:
  Command(CLI::App& app, Common& common);

  [[nodiscard]] Command subcommand(const std::string& name, const std::string& description) const;

  void path(const std::string& name, std::string& value, const std::string& help,
            Presence presence = Presence::Optional) const;
  /// One or more.
  void paths(const std::string& name, std::vector<std::string>& values, const std::string& help) const;

  /// Adds the settings' options, and calls `action` if this command is chosen. Returns the files to bind.
  template <class Settings, class Files>
  Files& runs(void (*action)(const Common&, const Settings&, const Files&)) const {
    auto files = std::make_shared<Files>();
    on_run(jobs::options_of<Settings>(), [action, files, &common = common_](const jobs::Given& given) {
      action(common, jobs::read_settings<Settings>(given), *files);
    });
    return *files;
  }

 private:
  void on_run(const jobs::Options& options, std::function<void(const jobs::Given&)> action) const;

  CLI::App& app_;
  Common& common_;
};

// The headings in a command's help.
constexpr const char* kCommonOptions = "Options of every command";
constexpr const char* kOwnOptions = "Options";

constexpr const char* kTableHelp =
    "Delimited text, Parquet, a workbook or another format that hetra info lists, or -";
constexpr const char* kReportHelp = "A web page to write, with the tables, warnings and figures";
constexpr const char* kPredictionsHelp =
    "The file to write: CSV, or .parquet or .arrow; by default standard output";

/// Runs the command that the arguments name, among those that `declare` adds, and returns the exit status.
int run_program(const std::string& name, int argc, char** argv, void (*declare)(const Command&),
                std::shared_ptr<Communicator> ranks = std::make_shared<Communicator>());

/// Writes to standard error. Where that is closed or full, the work goes on.
void say(const std::string& text);

}  // namespace hetra::cli
