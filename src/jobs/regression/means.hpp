// Questions to a stored regression: its marginal means, and whether it fits better than another.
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

Json comparison_json(const diffs::LikelihoodRatio& ratio);
std::string comparison_text(const diffs::LikelihoodRatio& ratio);

}  // namespace hetra::jobs
