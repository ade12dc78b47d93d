// A DiffS fit, for programs and for people.
#pragma once

#include "jobs/regression/fit.hpp"
#include "jobs/result.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {

struct FitResult {
  const Fitted& job;
  const diffs::Fit& fit;  ///< with all ranks' domains
  const std::vector<std::string>& domains;
  Index rows;
};

std::string covariance_name(diffs::Covariance form);
inline double aic_of(const diffs::Fit& fit) {
  return 2 * (static_cast<double>(fit.parameters) - fit.log_likelihood);
}

Json fit_json(const FitResult& result);
std::string fit_text(const FitResult& result);
Notes fit_notes(const FitResult& result);
/// Its JSON has all but the domains.
Result fit_result(const FitResult& result);

}  // namespace hetra::jobs
