// The pages of --report.
#pragma once

#include <string>

#include "jobs/fit_output.hpp"
#include "jobs/reuse.hpp"

namespace hetra::cli {

std::string fit_report(const jobs::FitResult& result);
std::string reuse_report(const jobs::Reused& job);

}  // namespace hetra::cli
