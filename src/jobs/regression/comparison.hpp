// Whether one stored regression fits better than another.
#pragma once

#include "hetra/io/batches.hpp"
#include "jobs/input.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

struct ComparisonSettings {
  diffs::BootstrapOptions bootstrap{.replicates = 0};
  io::TableOptions tables;

  void declare(Options& options);
  void validate() const;
};

struct ModelComparison {
  diffs::LikelihoodRatio ratio;
  std::optional<diffs::BootstrapTest> bootstrap;

  /// Collective. `table` has the rows of both fits, and may be null without a bootstrap.
  ModelComparison(const Context& context, const io::RegressionModel& one, const io::RegressionModel& other,
                  const Input* table, const ComparisonSettings& settings);
  [[nodiscard]] Json json() const;
  [[nodiscard]] std::string text() const;
};

}  // namespace hetra::jobs
