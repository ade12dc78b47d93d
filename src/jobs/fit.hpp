#pragma once

#include "hetra/io/regression.hpp"
#include "jobs/option_text.hpp"

namespace hetra::jobs {

struct FitSettings {
  bool is_pairwise = false;
  std::optional<double> noise_variance;
  std::optional<double> effect_variance;
  diffs::MixtureOptions mixture;
  diffs::PairwiseOptions pairwise;

  void read(OptionText& text);
  /// So that wrong settings are reported before a long read.
  void validate() const;
  /// Collective.
  [[nodiscard]] diffs::Fit search(const Context& context, const diffs::Summaries& summaries) const;
};

struct Fitted {
  io::RegressionData data;
  std::vector<std::string> aliased;
  std::string method;
  diffs::Fit fit;
};

/// Drops aliased terms, and then takes the data's own subgroups or else searches. Collective.
Fitted fit_regression(const Context& context, io::RegressionData data, const FitSettings& settings);

}  // namespace hetra::jobs
