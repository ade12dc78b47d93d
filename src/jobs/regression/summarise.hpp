// Tables as parts, and parts in place of tables.
#pragma once

#include "jobs/regression/fit.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

struct SummariseSettings {
  ModelSettings model;
  Index least_rows = 5;

  void declare(Options& options);
  void validate() const;
};

bool has_parts(const Input& input);

/// Collective. All of the input, ready for a fit. Tables among parts are read with those parts' columns.
io::RegressionData parts_to_fit(const Context& context, const Input& input, const FitSettings& settings);

/// Writes the part to `path`.
Result summarise(const Context& context, const Input& input, const SummariseSettings& settings,
                 const std::string& path);

}  // namespace hetra::jobs
