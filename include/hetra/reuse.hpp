// Predicting a user's rows with the learnwares that a search found.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/market.hpp"

namespace hetra::learnware {

/// Averages and votes weigh each learnware by the probability that the row is of its kind.
enum class Combination {
  Auto,     ///< Route; with labelled rows, whichever clearly beats it in cross-validation
  Route,    ///< the most probable learnware alone
  Average,  ///< of values, or of class probabilities
  Vote,     ///< of labels; the weighted median of values
  Prune,    ///< routes among those that the labelled rows show to help
  Stack,    ///< a ridge regression on all outputs, fitted to the labelled rows
};

/// Rows like the table's, with labels for classifiers or values for regressions.
struct Labelled {
  TableView inputs;
  std::span<const std::string> labels;
  std::span<const double> values;
};

struct HETRA_API ReuseOptions {
  Combination combination = Combination::Auto;
  std::optional<Labelled> labelled;
  /// Predicts even without a match. No row then counts as covered.
  bool force = false;

  void validate() const;
};

struct Prediction {
  Index learnware = 0;  ///< the most probable for the row
  Index label = -1;     ///< a place in `Reuse::classes`; -1 for a regression
  double value = 0;     ///< a regression's
  /// Whether the row is about as near to that learnware's points as its own rows are.
  bool covered = false;
};

struct Reuse {
  struct Trial {
    Combination combination = Combination::Route;
    double error = 0;  ///< the share of wrong labels, or the mean squared error
  };

  std::vector<Prediction> predictions;  ///< for each row
  std::vector<std::string> classes;
  Combination combination = Combination::Route;  ///< the one that was used
  std::vector<Trial> trials;                     ///< cross-validated on the labelled rows
  Report report;
};

/// A model gets the row's own values, and for any that it lacks, those of the model's points that are near
/// it. Without a match it throws a DataError, unless it is forced.
HETRA_API Reuse reuse(const Context& context, std::span<const Learnware> learnwares,
                      const Recommendation& recommendation, TableView table,
                      const ReuseOptions& options = {});

}  // namespace hetra::learnware
