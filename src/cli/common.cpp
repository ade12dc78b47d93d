#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "cli/command.hpp"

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
    fmt::print(stderr, "{}{}{}", on_terminal() ? "\033[K" : "", text, on_terminal() ? '\r' : '\n');
    due_ = seconds + (on_terminal() ? 0.2 : 10);
    return true;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double due_ = on_terminal() ? 1 : 3;
};

}  // namespace

Context Common::context() const {
  ContextOptions options{.device = device,
                         .threads = static_cast<int>(std::clamp<Index>(threads, -1, 1 << 20)),
                         .communicator = ranks};
  if (gpu) options.gpu = static_cast<int>(std::clamp<Index>(*gpu, -1, 1 << 20));
  if (std::isnan(memory_gibibytes) || memory_gibibytes < 0 || memory_gibibytes >= 1e9)
    throw InvalidArgument("--memory takes a number of GiB");
  options.memory_budget = static_cast<Index>(std::ceil(memory_gibibytes * 0x1p30));
  if (!quiet && speaks()) options.progress = ProgressLine();
  // Any rank says so, since the first need not know of it.
  const std::string who = ranks->size() > 1 ? fmt::format("rank {} is ", ranks->rank()) : "";
  if (!quiet) {
    options.on_fallback = [who](std::string_view cause) {
      fmt::print(stderr, "{}hetra: {}going on with the CPU: {}\n", on_terminal() ? "\033[K" : "", who, cause);
    };
  }
  return Context(options);
}

void Common::clear_progress() const {
  if (!quiet && on_terminal()) fmt::print(stderr, "\033[K");
}

void Common::note(const std::string& message) const {
  clear_progress();
  if (!quiet && speaks()) fmt::print(stderr, "hetra: {}\n", message);
}

}  // namespace hetra::cli
