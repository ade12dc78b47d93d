#pragma once

#include "cli/matching.hpp"

namespace hetra::cli {

/// Writes the predictions to `output`, and prints the summary or the JSON.
void report_reuse(const Common& common, const std::string& output,
                  std::span<const learnware::Learnware> learnwares, const Matching& matching,
                  const learnware::Reuse& result);

}  // namespace hetra::cli
