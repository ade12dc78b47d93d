#include "jobs/regression/comparison.hpp"

#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/regression/fit_tables.hpp"

namespace hetra::jobs {

void ComparisonSettings::declare(Options& options) {
  options.add(
      "bootstrap", bootstrap.replicates,
      "Replicates that are drawn from the smaller model, for a p value that also holds for a variance");
  options.add_seed(bootstrap.seed);
  options.add_reading(tables);
}

void ComparisonSettings::validate() const {
  if (bootstrap.replicates != 0) bootstrap.validate();
}

ModelComparison::ModelComparison(const Context& context, const io::RegressionModel& one,
                                 const io::RegressionModel& other, const Input* table,
                                 const ComparisonSettings& settings)
    : ratio(io::compare(one, other)) {
  if (settings.bootstrap.replicates == 0) return;
  if (table == nullptr)
    throw InvalidArgument(
        fmt::format("a stored model holds no rows, so {} needs the table that both were fitted to, as {}",
                    spelt("bootstrap"), spelt("table")));
  io::TableOptions reading = settings.tables;
  reading.keeps_stream = true;
  io::TableReader reader = context.ranks().together([&] { return table->open(context, reading); });
  bootstrap = io::bootstrap_test(context, reader, one, other, settings.bootstrap);
}

Json ModelComparison::json() const {
  Json object{{"chi_square", ratio.chi_square},
              {"df", ratio.df},
              {"p_value", bootstrap ? bootstrap->p_value : ratio.p_value}};
  if (ratio.error > 0) object["chi_square_error"] = ratio.error;
  if (!bootstrap) return object;
  object["chi_square_p_value"] = ratio.p_value;
  object["bootstrap"] = {{"replicates", bootstrap->replicates},
                         {"failed", bootstrap->failed},
                         {"p_value", bootstrap->p_value},
                         {"backend", bootstrap->report.backend}};
  return object;
}

std::string ModelComparison::text() const {
  TextRows rows{
      {"Chi-square", "Df", "p value"},
      {fmt::format("{:.3f}", ratio.chi_square), std::to_string(ratio.df), p_value_text(ratio.p_value)}};
  if (ratio.error > 0) rows[1][0] += fmt::format(" +- {:.2f}", ratio.error);
  if (bootstrap) {
    rows[0].push_back("p value from " + counted(bootstrap->replicates - bootstrap->failed, "replicate"));
    rows[1].push_back(p_value_text(bootstrap->p_value));
  }
  return "Likelihood-ratio test\n" + aligned(rows, std::string(rows[0].size(), '>'));
}

}  // namespace hetra::jobs
