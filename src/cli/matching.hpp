// The flags that `market search` and `reuse` share.
#pragma once

#include "cli/output.hpp"
#include "jobs/matching.hpp"

namespace hetra::cli {

void declare_filter(const Command& command, io::Filter& filter);

struct MatchingArguments : MatchingSettings {
  std::vector<std::string> component_weights;  ///< each "COLUMN=WEIGHT"

  void declare(const Command& command);
  [[nodiscard]] MatchingSettings checked(const Common& common) const;
};

}  // namespace hetra::cli
