#pragma once

#include "runner/run.hpp"

namespace hetra::experiments {

constexpr const char* kResultsHeader = "table,scenario,setting,method,metric,value\n";

std::string csv_lines(const std::string& table, const Measurements& measurements);
Measurements read_results(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& text);

/// The mean of each measurement over its repeats and, if there are several, their deviation as METRIC_sd.
Measurements summarise_repeats(const Measurements& repeats);

/// For a person: a block for each metric, with a column for each method.
std::string as_text(const Measurements& summary);

}  // namespace hetra::experiments
