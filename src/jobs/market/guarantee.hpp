// The options that ask for differential privacy.
#pragma once

#include "hetra/spec.hpp"
#include "jobs/options/options.hpp"

namespace hetra::jobs {

struct GuaranteeSettings {
  std::optional<double> epsilon;
  std::optional<double> delta;
  std::string schema;  ///< its path

  void declare(Options& options);
  void validate() const;
  /// The options with the guarantee, if one was asked for, and with the schema of those columns that are
  /// `used`. A used column that the schema lacks is a DataError if it is `needed`.
  [[nodiscard]] learnware::SpecOptions added_to(learnware::SpecOptions options,
                                                std::span<const std::string> used, bool are_needed) const;
};

}  // namespace hetra::jobs
