#include <fmt/core.h>
#include <unistd.h>

#include <chrono>

#include "frontends/cli/command.hpp"
#include "support/unicode.hpp"

namespace hetra::cli {
namespace {

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

/// Says nothing during short jobs. On a terminal it rewrites one line, and in a log it adds one now and then.
class ProgressLine {
 public:
  bool operator()(std::string_view stage, double fraction) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    if (seconds < due_) return true;
    const auto text = fmt::format("hetra: {:.0f} s, {}{}", seconds, stage,
                                  fraction > 0 ? fmt::format(" {:.0f}%", 100 * fraction) : "");
    say(on_terminal() ? "\033[K" + text + '\r' : text + '\n');
    due_ = seconds + (on_terminal() ? 0.2 : 10);
    return true;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double due_ = on_terminal() ? 1 : 3;
};

}  // namespace

void say(const std::string& text) { std::fputs(text.c_str(), stderr); }

void CommonSettings::declare(jobs::Options& options) {
  options.add("json", json, "Print one JSON object and nothing else");
  hardware.declare(options);
  options.add_seed(seed);
  options.add_reading(tables);
  options.add("quiet", quiet, "Show no progress and no notes");
}

Context Common::context() const {
  ContextOptions options = hardware.context;
  options.communicator = ranks;
  if (!quiet && speaks()) options.progress = ProgressLine();
  // Any rank says so, since the first need not know of it.
  const std::string who = ranks->size() > 1 ? fmt::format("rank {} is ", ranks->rank()) : "";
  if (!quiet) {
    options.on_fallback = [who](std::string_view cause) {
      say(fmt::format("{}hetra: {}going on with the CPU: {}\n", on_terminal() ? "\033[K" : "", who, cause));
    };
  }
  return Context(options);
}

void Common::clear_progress() const {
  if (!quiet && on_terminal()) say("\033[K");
}

void Common::note(const Notes& notes) const {
  clear_progress();
  if (quiet || !speaks()) return;
  for (const Note& each : notes) say(fmt::format("hetra: {}\n", printable(each.text)));
}

}  // namespace hetra::cli
