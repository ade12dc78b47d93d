#include "jobs/spec.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "jobs/words.hpp"

namespace hetra::jobs {

learnware::SpecOptions spec_options(OptionText text) {
  learnware::SpecOptions options;
  text.read("size", options.size);
  text.read("gamma", options.gamma);
  text.read("scale", options.scaling, words::kScalings);
  text.read("weights", options.weights, words::kWeights);
  text.read("min-support", options.min_support);
  text.read("steps", options.steps);
  text.read("exact-rows", options.exact_rows);
  text.read("precision", options.precision, words::kPrecisions);
  text.read("seed", options.seed);
  text.finish();
  options.validate();
  return options;
}

Json spec_json(const learnware::SpecResult& result, const learnware::SpecOptions& options) {
  const learnware::Spec& spec = result.spec;
  Json object{{"rows", spec.rows},
              {"size", spec.points.rows()},
              {"gamma", spec.gamma},
              {"mmd2", result.mmd2},
              {"mmd2_exact", result.mmd2_exact},
              {"columns", source_columns(spec.columns, spec.categories)},
              {"categories", spec.categories},
              {"filled_cells", result.filled_cells},
              {"privacy",
               {{"min_support", options.min_support},
                {"least_support", result.audit.least_support},
                {"least_distance_ratio", result.audit.least_distance_ratio},
                {"near_copies", result.audit.near_copies},
                {"formal_guarantee", false}}}};
  add_report(object, result.report);
  return object;
}

void note_spec(const learnware::SpecResult& result, const learnware::SpecOptions& options, Notes& notes) {
  const Index size = result.spec.points.rows();
  if (result.filled_cells > 0) notes.emplace_back("missing cells take their cluster's value");
  if (size < options.size && options.size != learnware::SpecOptions().size)
    notes.push_back(fmt::format("the rows support only {}, not {}", counted(size, "point"), options.size));
}

}  // namespace hetra::jobs
