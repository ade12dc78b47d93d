#include "jobs/info.hpp"

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace hetra::cli {
namespace {

struct InfoArguments {
  bool checks = false;
};

void run(const Common& common, const InfoArguments& arguments) {
  // A GPU that fails must get as far as the report.
  Common lenient = common;
  if (arguments.checks) lenient.device = Device::Auto;
  const Context context = lenient.context();
  const Json info = info_json(
      context, arguments.checks ? std::optional(check_device(context, common.device)) : std::nullopt);
  if (common.speaks()) print_result(common, info, info_text(info));
  if (arguments.checks && !info["check"]["ok"]) throw DeviceError("the check failed");
}

}  // namespace

void declare_info(const Command& root) {
  const Command command = root.subcommand("info", "Show the version and the hardware in use");
  command.flag("--check", command.runs(run).checks,
               "Test every operation against known answers, on the GPU if there is one");
}

}  // namespace hetra::cli
