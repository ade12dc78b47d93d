#include "jobs/info.hpp"

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"

namespace hetra::cli {
namespace {

struct InfoSettings {
  bool checks = false;

  void declare(Options& options) {
    options.add("check", checks, "Test every operation against known answers, on the GPU if there is one");
  }
  void validate() const {}
};

struct NoFiles {};

void run_info(const Common& common, const InfoSettings& settings, const NoFiles& /*files*/) {
  // A GPU that fails must get as far as the report.
  Common lenient = common;
  if (settings.checks) lenient.hardware.context.device = Device::Auto;
  const Context context = lenient.context();
  const Json info = info_json(
      context,
      settings.checks ? std::optional(check_device(context, common.hardware.context.device)) : std::nullopt);
  if (common.speaks()) print_result(common, info, info_text(info));
  if (settings.checks && !info["check"]["ok"]) throw DeviceError("the check failed");
}

}  // namespace

void declare_info(const Command& root) {
  root.subcommand("info", "Show the version and the hardware in use").runs(run_info);
}

}  // namespace hetra::cli
