#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "hetra/io/model_file.hpp"

namespace hetra::cli {
namespace {

struct InfoArguments {};

std::string with_vector_name(const std::string& level) {
  if (level == "x86-64-v4") return level + " (AVX-512)";
  return level == "x86-64-v3" ? level + " (AVX2)" : level;
}

void run(const Common& common, const InfoArguments& /*arguments*/) {
  const Context context = common.context();
  const CudaStatus cuda = context.cuda();
  print_result(
      common,
      {{"version", version()},
       {"cpu", {{"level", context.cpu_level()}, {"threads", context.threads()}}},
       {"cuda", {{"built", cuda.built}, {"available", cuda.available}, {"reason", cuda.reason}}},
       {"models", {{"onnx", io::has_onnx()}, {"forest_training", io::has_forest_training()}}}},
      fmt::format("hetra {}\nCPU     {}, {}\nCUDA    {}available: {}\nModels  ONNX {}, forest training {}\n",
                  version(), with_vector_name(context.cpu_level()), counted(context.threads(), "thread"),
                  cuda.available ? "" : "not ", cuda.reason, io::has_onnx() ? "yes" : "no",
                  io::has_forest_training() ? "yes" : "no"));
}

}  // namespace

void declare_info(const Command& root) {
  root.subcommand("info", "Show the version and the hardware in use").runs(run);
}

}  // namespace hetra::cli
