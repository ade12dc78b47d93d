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
  const Json hardware{
      {"cpu", {{"level", context.cpu_level()}, {"threads", context.threads()}}},
      {"cuda", {{"built", cuda.built}, {"available", cuda.available}, {"reason", cuda.reason}}}};
  const auto objects = context.ranks().all_gather(json_text(hardware));
  const auto texts = context.ranks().all_gather(
      fmt::format("CPU     {}, {}\nCUDA    {}available: {}\n", with_vector_name(context.cpu_level()),
                  counted(context.threads(), "thread"), cuda.available ? "" : "not ", cuda.reason));
  if (!common.speaks()) return;

  Json object{{"version", version()}};
  object.update(hardware);
  object["models"] = {{"onnx", io::has_onnx()}, {"forest_training", io::has_forest_training()}};
  std::string text = fmt::format("hetra {}\n", version());
  for (std::size_t rank = 0; rank < texts.size(); ++rank) {
    if (texts.size() > 1) object["ranks"].push_back(Json::parse(objects[rank]));
    text += (texts.size() > 1 ? fmt::format("Rank {}\n", rank) : "") + texts[rank];
  }
  print_result(common, object,
               text + fmt::format("Models  ONNX {}, forest training {}\n", io::has_onnx() ? "yes" : "no",
                                  io::has_forest_training() ? "yes" : "no"));
}

}  // namespace

void declare_info(const Command& root) {
  root.subcommand("info", "Show the version and the hardware in use").runs(run);
}

}  // namespace hetra::cli
