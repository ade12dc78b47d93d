// A DiffS fit, for programs and for people.
#pragma once

#include "jobs/regression/fit_tables.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

struct FitResult {
  const Fitted& job;
  const diffs::Fit& fit;  ///< with all ranks' domains
  const std::vector<std::string>& domains;
  Index rows;
};

/// The estimate, its error, its interval and any degrees of freedom.
Json estimate_json(const diffs::Coefficient& value, const diffs::Inference& inference);

Notes notes_on_dropped(Index rows, const std::vector<std::string>& incomplete_columns,
                       const std::vector<std::string>& aliased);

Json fit_json(const FitResult& result);
std::string fit_text(const FitResult& result);
Notes fit_notes(const FitResult& result);
/// Its JSON has all but the domains.
Result fit_result(const FitResult& result);

}  // namespace hetra::jobs
