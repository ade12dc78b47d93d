// New responses from a fitted model, and the residuals that compare the true ones with them.
#pragma once

#include "hetra/prediction.hpp"

namespace hetra::diffs {

/// It takes the estimates as known, and keeps each fitted domain in its subgroup.
class HETRA_API Simulator {
 public:
  /// With `keeps_effects` the domains and levels that the model knows have their predicted effects.
  /// Otherwise all get new ones in each replicate.
  explicit Simulator(Model model, bool keeps_effects = false);
  Simulator(Simulator&&) noexcept;
  Simulator& operator=(Simulator&&) noexcept;
  ~Simulator();

  /// A row, as `Predictor::predict` takes it. Rows that share a new level of a random factor give it one
  /// number, past those of the model's.
  void add(const std::string& domain, std::span<const double> terms, const RowDetails& details);

  /// A row for each replicate, with a response for each added row, as in `Observations`. The first
  /// replicates do not depend on how many there are.
  [[nodiscard]] Matrix draw(const Context& context, Index replicates, std::uint64_t seed) const;
  /// For each row, the share of the replicates that lie below its response, with ties broken at random
  /// (Hartig's DHARMa). If the model is right, these are uniform between 0 and 1.
  [[nodiscard]] std::vector<double> residuals(const Context& context, std::span<const double> responses,
                                              Index replicates, std::uint64_t seed) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hetra::diffs
