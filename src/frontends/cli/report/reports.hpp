// The pages of --report.
#pragma once

#include <string>

#include "hetra/io/table_writer.hpp"
#include "jobs/market/reuse.hpp"
#include "jobs/regression/fit_each.hpp"
#include "jobs/regression/fit_output.hpp"

namespace hetra::cli {

/// `residuals` are as `jobs::residuals` gives them, or none.
std::string fit_report(const jobs::FitResult& result, std::span<const io::OutputColumn> residuals);
std::string each_report(const jobs::FittedEach& found);
std::string reuse_report(const jobs::Reused& job);

}  // namespace hetra::cli
