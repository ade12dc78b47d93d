// The pages of --report.
#pragma once

#include <string>

#include "jobs/market/reuse.hpp"
#include "jobs/regression/fit_output.hpp"

namespace hetra::cli {

std::string fit_report(const jobs::FitResult& result);
std::string reuse_report(const jobs::Reused& job);

}  // namespace hetra::cli
