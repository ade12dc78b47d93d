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

/// All of the input as one part. Tables among parts are read with those parts' columns.
io::RegressionData pooled_parts(const Context& context, const Input& input, const ModelSettings& settings);

/// Writes the part to `path`.
Result summarise(const Context& context, const Input& input, const SummariseSettings& settings,
                 const std::string& path);

}  // namespace hetra::jobs
