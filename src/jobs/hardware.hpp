#pragma once

#include "hetra/context.hpp"
#include "jobs/options/options.hpp"

namespace hetra::jobs {

/// The options of a context.
struct HardwareSettings {
  ContextOptions context;
  double gibibytes = 0;

  void declare(Options& options);
  void validate();
};

}  // namespace hetra::jobs
