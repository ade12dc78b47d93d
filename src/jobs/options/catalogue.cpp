#include "jobs/options/catalogue.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "jobs/audit/audit.hpp"
#include "jobs/hardware.hpp"
#include "jobs/market/reuse.hpp"
#include "jobs/market/spec.hpp"
#include "jobs/market/train.hpp"
#include "jobs/regression/checking.hpp"
#include "jobs/regression/comparison.hpp"
#include "jobs/regression/fit_each.hpp"
#include "jobs/regression/means.hpp"
#include "jobs/regression/predict.hpp"

namespace hetra::jobs {
namespace {

Json described(const Options& options) {
  // In the order of the types.
  constexpr std::array kTypes{"flag",  "integer", "number",  "word", "text",
                              "texts", "columns", "weights", "pairs"};
  Json list;
  for (const Option& option : options.list()) {
    list.push_back({{"name", option.name},
                    {"type", kTypes.at(static_cast<std::size_t>(option.type))},
                    {"help", option.help},
                    {"default", option.usual},
                    {"words", option.words},
                    {"required", option.is_required}});
  }
  return list;
}

}  // namespace

std::string catalogue() {
  return json_text({{"context", described(options_of<HardwareSettings>())},
                    {"fit", described(options_of<FitSettings>())},
                    {"fit_each", described(options_of<EachSettings>())},
                    {"likelihood_ratio_test", described(options_of<ComparisonSettings>())},
                    {"predict", described(options_of<PredictSettings>())},
                    {"residuals", described(options_of<ResidualSettings>())},
                    {"simulate", described(options_of<ReplicateSettings>())},
                    {"means", described(options_of<MeansSettings>())},
                    {"spec", described(options_of<SpecSettings>())},
                    {"compare", described(options_of<CompareSettings>())},
                    {"train", described(options_of<TrainSettings>())},
                    {"add", described(options_of<AddSettings>())},
                    {"list", described(options_of<ListSettings>())},
                    {"search", described(options_of<SearchSettings>())},
                    {"reuse", described(options_of<ReuseSettings>())},
                    {"audit", described(options_of<AuditSettings>())},
                    {"apply", described(options_of<ApplySettings>())}});
}

}  // namespace hetra::jobs
