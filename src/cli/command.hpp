// Declares commands and their flags. CLI11 stays behind this header because it is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/io/table_reader.hpp"

namespace CLI {
class App;
}

namespace hetra::cli {

/// The flags that every command takes.
struct Common {
  bool json = false;
  bool quiet = false;
  Device device = Device::Auto;
  Index threads = 0;
  std::uint64_t seed = 0;
  std::optional<Index> gpu;
  double memory_gibibytes = 0;
  io::TableOptions tables;
  std::shared_ptr<Communicator> ranks = std::make_shared<Communicator>();

  /// Only the first rank writes results and notes.
  [[nodiscard]] bool speaks() const { return ranks->rank() == 0; }

  [[nodiscard]] Context context() const;
  void clear_progress() const;
  /// A line on standard error, unless quiet.
  void note(const std::string& message) const;
  void note(const std::vector<std::string>& messages) const {
    for (const std::string& message : messages) note(message);
  }
};

enum class Presence { Optional, Required };

/// Names follow CLI11: "--flag", "-o,--output", or a bare word for a positional argument.
class Command {
 public:
  Command(CLI::App& app, Common& common);

  [[nodiscard]] Command subcommand(const std::string& name, const std::string& description) const;

  void flag(const std::string& name, bool& value, const std::string& help) const;
  void text(const std::string& name, std::string& value, const std::string& help,
            Presence presence = Presence::Optional) const;
  /// May be given several times.
  void texts(const std::string& name, std::vector<std::string>& values, const std::string& help,
             Presence presence = Presence::Optional) const;
  /// Comma-separated.
  void columns(const std::string& name, std::vector<std::string>& values, const std::string& help) const;
  void number(const std::string& name, Index& value, const std::string& help) const;
  void number(const std::string& name, std::optional<Index>& value, const std::string& help) const;
  void number(const std::string& name, double& value, const std::string& help) const;
  void number(const std::string& name, std::optional<double>& value, const std::string& help) const;

  template <class Value>
  void choice(const std::string& name, Value& value, const std::map<std::string, Value>& words,
              const std::string& help) const {
    std::vector<std::string> allowed;
    std::string current;
    for (const auto& [word, meaning] : words) {
      allowed.push_back(word);
      if (meaning == value) current = word;
    }
    word_choice(name, allowed, current, help,
                [&value, words](const std::string& word) { value = words.at(word); });
  }

  /// Makes the arguments that flags are bound to, and calls `action` with them if this command is chosen.
  template <class Arguments>
  Arguments& runs(void (*action)(const Common&, const Arguments&)) const {
    auto arguments = std::make_shared<Arguments>();
    on_run([action, arguments, &common = common_] { action(common, *arguments); });
    return *arguments;
  }

 private:
  void word_choice(const std::string& name, const std::vector<std::string>& allowed,
                   const std::string& current, const std::string& help,
                   const std::function<void(const std::string&)>& set) const;
  void on_run(std::function<void()> action) const;

  CLI::App& app_;
  Common& common_;
};

/// Runs the command that the arguments name, among those that `declare` adds, and returns the exit status.
int run_program(const std::string& name, int argc, char** argv, void (*declare)(const Command&),
                Common common = {});

}  // namespace hetra::cli
