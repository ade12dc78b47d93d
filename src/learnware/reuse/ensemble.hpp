#pragma once

#include <optional>
#include <span>
#include <vector>

#include "learnware/reuse/stacking.hpp"

namespace hetra::learnware {

/// A way to combine opinions, with what it has learnt from labelled rows.
class Ensemble {
 public:
  Ensemble(Combination combination, Index matches);
  /// Cross-validates every combination, and resolves Auto.
  void learn(const Opinions& labelled, std::span<const double> truths);

  [[nodiscard]] Combination combination() const {
    return combination_ == Combination::Auto ? Combination::Route : combination_;
  }
  [[nodiscard]] const std::vector<Reuse::Trial>& trials() const { return trials_; }
  /// The match that answers for a row.
  [[nodiscard]] Index match(const Opinions& opinions, Index row) const {
    return opinions.route(row, allowed_);
  }
  [[nodiscard]] double outcome(const Opinions& opinions, Index row) const;

 private:
  Combination combination_;
  std::vector<bool> allowed_;
  std::optional<Stack> stack_;
  std::vector<Reuse::Trial> trials_;
};

}  // namespace hetra::learnware
