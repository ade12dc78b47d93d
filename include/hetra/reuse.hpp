// Predicting a user's rows with the learnwares that a search found.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/market.hpp"

namespace hetra::learnware {

/// Averages and votes weigh each learnware by the probability that the row is of its kind.
enum class Combination {
  Auto,     ///< Blend, unless some models are classifiers and others regressions; then Route
  Route,    ///< the most probable learnware alone
  Average,  ///< of values, or of class probabilities
  Vote,     ///< of labels; the weighted median of values
  Prune,    ///< routes among those that the labelled rows show to help
  Stack,    ///< a ridge regression on all outputs, fitted to the labelled rows
  /// An average whose shares are sharp only between learnwares that lie apart. Labelled rows correct it.
  Blend,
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
  bool probabilities = false;  ///< whether to fill in `Reuse::probabilities`
  /// A model is left out if its answers are this many times as far from the others' as is usual, or
  /// contradict them. Infinity keeps all.
  double disagreement = 5;

  void validate() const;
};

struct Prediction {
  Index learnware = 0;  ///< the most probable for the row
  Index label = -1;     ///< a place in `Reuse::classes`; -1 for a regression
  double value = 0;     ///< a regression's
  /// Whether the row is about as near to that learnware's points as its own rows are.
  bool covered = false;
};

/// All that `reuse` has learnt from a table and its labelled rows. With the same learnwares and
/// recommendation, it gives a row the same answer whichever rows come with it. A blend's parameters hold
/// labelled rows' inputs.
struct HETRA_API Predictor {
  std::vector<std::string> columns;  ///< the table's; a model's other inputs are filled in
  std::vector<std::string> categories;
  Combination combination = Combination::Route;
  std::vector<std::string> classes;
  std::map<std::string, Matrix> parameters;  ///< docs/reference/files.md lists them

  /// The classes that it can predict: only the user's own, if her labels were none of the models'.
  [[nodiscard]] std::vector<std::string> possible_classes() const;
};

/// How good a classifier's probabilities are. With a rare class, the share of wrong labels says little.
struct ClassScores {
  double log_loss = 0;  ///< the mean of -log p for the right class; p counts as at least 1e-6
  /// The area under the ROC curve, as a mean over the classes against the rest. NaN if all labels are one.
  double auc = NAN;
};

struct Reuse {
  struct Trial {
    Combination combination = Combination::Route;
    double error = 0;                        ///< the share of wrong labels, or the mean squared error
    std::optional<ClassScores> scores = {};  // NOLINT(readability-redundant-member-init): as below
  };

  struct LeftOut {
    Index learnware = 0;
    std::string reason;
  };

  std::vector<Prediction> predictions;  ///< for each row
  std::vector<std::string> classes;
  Combination combination = Combination::Route;  ///< the one that was used
  std::vector<Trial> trials;                     ///< cross-validated on the labelled rows
  Report report;
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out
  Matrix probabilities = {};  ///< rows x classes, if they were asked for
  /// The learnwares whose models give labels alone, and so count as certain.
  std::vector<Index> without_probabilities = {};
  /// With labelled rows: each model's own error on them, in the order of `matches`.
  std::vector<double> model_errors = {};
  /// With labelled rows: the cross-validated error of a model that is trained on them alone.
  std::optional<double> scratch_error = {};
  /// With labelled rows, for a regression: a prediction plus and minus this is a 95% interval.
  std::optional<double> half_width = {};
  Predictor predictor = {};
  /// For classifiers, beside `model_errors` and `scratch_error`.
  std::vector<std::optional<ClassScores>> model_scores = {};
  std::optional<ClassScores> scratch_scores = {};
  /// The learnwares that were combined: the recommended ones, less those that disagree with the others, and
  /// with any that took their place or that labelled rows admitted.
  std::vector<Match> matches = {};
  std::vector<LeftOut> left_out = {};
  // NOLINTEND(readability-redundant-member-init)
};

/// A model gets the row's own values, and for any that it lacks, those of the model's points that are near
/// it. A blank stays one if the model takes it. Without a match it throws a DataError, unless it is forced.
/// So it does if models contradict each other, and nothing tells which is right. Besides the recommended
/// models it uses those of the witnesses and, with labelled rows, of the whole shortlist, as far as they are
/// loaded.
HETRA_API Reuse reuse(const Context& context, std::span<const Learnware> learnwares,
                      const Recommendation& recommendation, TableView table,
                      const ReuseOptions& options = {});

struct PredictOptions {
  bool probabilities = false;
};

/// Predicts more rows as the `reuse` that made the predictor would have. A column that they lack is blank.
HETRA_API Reuse predict(const Context& context, std::span<const Learnware> learnwares,
                        const Recommendation& recommendation, const Predictor& predictor, TableView table,
                        const PredictOptions& options = {});

}  // namespace hetra::learnware
