// A stored regression's marginal means.
#pragma once

#include "hetra/io/inference.hpp"
#include "jobs/options/options.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

struct MeansSettings {
  io::MeansOptions means;

  void declare(Options& options);
  void validate() const {}
};

struct Means {
  io::MarginalMeans found;
  std::string response;
  diffs::Distribution family;
  std::vector<std::string> subgroups;  ///< none if the model has only one

  Means(const io::RegressionModel& stored, const MeansSettings& settings);
  [[nodiscard]] Json json() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] Notes notes() const;
};

}  // namespace hetra::jobs
