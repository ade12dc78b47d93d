// What a result tells its reader besides its numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hetra/error.hpp"

namespace hetra {

/// What a note is about. Programs should go by this, since a note's text may change.
enum class NoteKind {
  NotConverged,
  DroppedRows,
  DroppedTerms,
  DroppedColumn,
  DroppedLevels,
  FilledCells,
  SimilarNames,
  HeldTerm,      ///< a term cannot be estimated within a subgroup
  Boundary,      ///< a variance is zero, or the effects' covariance is singular
  Unidentified,  ///< the data cannot tell the variances apart
  SubgroupLimit,
  MultipleComparisons,
  BorrowedVariances,  ///< the pairwise search took them from a mixture fit
  IncompleteRows,     ///< that get no prediction
  NewDomains,
  FewerPoints,
  AssumedColumns,
  NoMatch,
  UncoveredRows,
  Fallback,  ///< from a GPU to the CPU
  Outliers,
  Unstable,          ///< two halves of the domains give other subgroups
  FewerSubgroups,    ///< than were asked for
  DiscreteResponse,  ///< it looks like counts or 0/1
  VaryingGlobal,     ///< a global term's coefficient differs between domains
  AssumedInputs,     ///< how a model's file was read, where it leaves that open
  AssumedUnits,
  AssumedTarget,  ///< a learnware does not say what it predicts
  MixedTargets,   ///< the learnwares may predict different things
  FilledColumns,  ///< that the table lacks
  FarValues,      ///< a column's values are unlike the learnwares'
  NoProbabilities,
  UnhelpfulMarket,    ///< a model of the labelled rows alone does better
  AssumedMissing,     ///< a cell such as NA could be a name or a missing value
  AssumedNotation,    ///< how a column's amounts, marks or dates were read
  Overdispersion,     ///< counts vary more than their family allows
  Separation,         ///< some terms predict some rows perfectly, so their estimates are infinite
  AssumedSuccess,     ///< which of a response's two words counts as 1
  NewLevels,          ///< of a grouping factor other than the domain
  AssumedWeights,     ///< the rows to predict have none
  PoorApproximation,  ///< the Laplace approximation does not suit the data
  SmallDomains,       ///< were left out of a file of summaries
  RareLevels,         ///< in such a file, products were pooled, since they would have told of very few rows
  Guarded,            ///< a model was made less exact, so that it does not tell who was in its table
  HoldsRows,          ///< a file holds rows, as was asked for
  NotEstimable,       ///< the fitted rows give no estimate for some rows or means
  LeftOut,            ///< a learnware disagrees with the others
};

/// As the JSON, Python, C and Fortran spell it, such as "not_converged".
HETRA_API std::string_view name_of(NoteKind kind);
HETRA_API std::optional<NoteKind> kind_named(std::string_view name);

struct Note {
  NoteKind kind;
  std::string text;
};

struct Notes : std::vector<Note> {
  using vector::vector;

  void add(NoteKind kind, std::string text) { push_back({kind, std::move(text)}); }
  void add(const Notes& more) { insert(end(), more.begin(), more.end()); }
};

/// How the iterations behind a result ended.
struct HETRA_API Convergence {
  static constexpr std::string_view kDirect = "the result needs no test of convergence";

  bool converged = true;
  std::string reason{kDirect};

  /// Takes in one more iteration. The reason is then that of those which failed, or else of them all.
  void include(const Convergence& other);
};

/// None if it has converged.
inline std::optional<Note> note_on(const Convergence& convergence) {
  if (convergence.converged) return std::nullopt;
  return Note{NoteKind::NotConverged, "not converged: " + convergence.reason};
}

}  // namespace hetra
