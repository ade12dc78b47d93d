#include "jobs/hardware.hpp"

#include <fmt/core.h>

#include "hetra/spelling.hpp"

namespace hetra::jobs {

void HardwareSettings::declare(Options& options) {
  options.add("device", context.device,
              {{"auto", Device::Auto}, {"cpu", Device::Cpu}, {"cuda", Device::Cuda}},
              "Where to compute; auto takes the faster, and goes on with the CPU if the GPU fails");
  options.add("threads", context.threads, "CPU threads; 0 takes all. Results do not depend on the number");
  options.add("gpu", context.gpu, "The GPU's number; by default the first, or that of the local rank");
  options.add("memory", gibibytes, "GiB of working memory; 0 takes what there is");
  options.add("memory-budget", context.memory_budget, "The same in bytes");
}

void HardwareSettings::validate() {
  if (std::isnan(gibibytes) || gibibytes < 0 || gibibytes >= 1e9)
    throw InvalidArgument(spelt("memory") + " takes a number of GiB");
  if (gibibytes > 0 && context.memory_budget != 0)
    throw InvalidArgument(fmt::format("give {} or {}, not both", spelt("memory"), spelt("memory-budget")));
  if (gibibytes > 0)
    context.memory_budget = static_cast<Index>(std::ceil(std::exchange(gibibytes, 0) * 0x1p30));
  context.validate();
}

}  // namespace hetra::jobs
