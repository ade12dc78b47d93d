// Specifications: a table's distribution as a few weighted points (a reduced kernel mean embedding, RKME).
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/table.hpp"

namespace hetra::learnware {

/// Columns' units by the columns' names, as UDUNITS-2 spells them: "m2", "km/h", "degC".
using Units = std::map<std::string, std::string>;

/// (epsilon, delta)-differential privacy, for adding or removing one row.
struct Guarantee {
  double epsilon = 1;
  double delta = 1e-5;
};

/// What is publicly known of a column, before anyone has looked at the table.
struct ColumnDomain {
  std::vector<double> numbers;  ///< two bounds, into which values are moved; or else all values that it takes
  std::vector<std::string> levels;  ///< of a category
};

using Schema = std::map<std::string, ColumnDomain>;

/// The embedding sum_j weights[j] k(points[j], .), with k(x, y) = exp(-gamma |(x - y) / scale|^2).
struct HETRA_API Spec {
  std::vector<std::string> columns;  ///< empty if the source named none; a market needs them
  Matrix points;                     ///< in the table's own units
  std::vector<double> weights;
  double gamma = 0;
  std::vector<double> scale;      ///< for each column
  std::vector<double> deviation;  ///< each column's standard deviation in the table; 0 where unknown
  Index rows = 0;                 ///< of the table; 0 if unknown
  /// For each point, the rows that have no nearer one. Empty if unknown.
  std::vector<Index> support;
  /// For each column, the root mean square distance from a row to its nearest point. Empty if unknown.
  std::vector<double> spread;
  /// For each point, its rows' mean squared distance from it over that of all rows. Empty if unknown.
  std::vector<double> breadth;
  std::vector<std::string> categories;  ///< as in `Table`
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out
  Units units = {};  ///< of the columns that declare one
  /// The categories of which some levels were too rare for a column.
  std::vector<std::string> partial_categories = {};
  std::optional<bool> has_blanks = {};      ///< whether the table had missing cells, if that is known
  std::optional<Guarantee> guarantee = {};  ///< if it has one. All its numbers, `rows` too, are then noisy.
  // NOLINTEND(readability-redundant-member-init)

  void validate() const;
};

enum class Scaling {
  Auto,  ///< so that the columns' units do not matter
  None,  ///< the values as they are
};

enum class Weights {
  Nonnegative,
  Simplex,  ///< non-negative with sum one
};

enum class Precision {
  /// The result is then the same, but for rare rounding, however the rows are ordered or spread over ranks.
  Double,
  Single,  ///< the steps' products in float, in about half the time, unless the kernel is too narrow for it
};

struct HETRA_API SpecOptions {
  /// The most points. There are fewer if the rows cannot support that many.
  Index size = 50;
  /// By default it follows from the size of the clusters.
  std::optional<double> gamma;
  Scaling scaling = Scaling::Auto;
  Weights weights = Weights::Nonnegative;
  /// The privacy guard: each point is the nearest for at least this many rows, and none is a near copy of a
  /// row. It is no formal guarantee. 1 turns it off.
  Index min_support = 10;
  /// Of L-BFGS. With 0 the points are k-means centres.
  Index steps = 100;
  /// The exact squared MMD takes time quadratic in the rows. Past this many it is estimated from this many.
  /// Ranks show one another those rows. With 0 they do not, and it is NaN.
  Index exact_rows = 10'000;
  std::uint64_t seed = 0;
  Precision precision = Precision::Double;
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out
  /// With this, the rows are read only through noisy sums, and made-up rows that fit those are reduced. The
  /// noise comes from the system and not from the seed, so each call spends the budget again.
  std::optional<Guarantee> guarantee = {};
  /// For a guarantee. The specification has exactly these columns, and the table's others are ignored.
  Schema schema = {};
  // NOLINTEND(readability-redundant-member-init)

  void validate() const;
};

/// How near the points come to single rows, measured on the finished specification.
struct Audit {
  Index least_support = 0;
  /// The least, over points, of the distance to the nearest row over that row's to the next different one.
  double least_distance_ratio = 0;
  Index near_copies = 0;  ///< points with a ratio below 1/4, or 1/20 if the row occurs `min_support` times
};

struct SpecResult {
  Spec spec;
  double mmd2 = 0;  ///< the squared distance between the specification's embedding and the table's
  bool mmd2_exact = true;
  Audit audit;
  Index filled_cells = 0;  ///< that were missing
  Report report;
};

/// Reduces a table to k-means++ centres, and fits their places and weights to its embedding by L-BFGS.
/// A missing cell takes its value from the row's cluster. Collective: each rank gives its own rows, if any,
/// and all get the specification of the whole.
HETRA_API SpecResult create_spec(const Context& context, TableView table, const SpecOptions& options = {});

/// The same for rows in single precision, which are read where they lie.
HETRA_API SpecResult create_spec(const Context& context, std::span<const std::string> columns,
                                 FloatMatrixView rows, const SpecOptions& options = {});

struct Comparison {
  double inner_product = 0;
  double mmd2 = 0;
};

enum class Kernels {
  MustAgree,  ///< different scales or gammas are a DataError
  Blend,      ///< both get the root mean square of their scales, and the geometric mean of their gammas
};

/// Compares two embeddings of the same columns, in any order.
HETRA_API Comparison compare(const Context& context, const Spec& first, const Spec& second,
                             Kernels kernels = Kernels::MustAgree);

/// Kernel herding (Chen, Welling and Smola, 2010): rows of equal weight that stand for the specification.
/// Each in turn is the candidate that brings their embedding nearest to it. The candidates are its points
/// with noise of its spread or, where that is unknown, of a third of the kernel's width.
HETRA_API Matrix herd(const Context& context, const Spec& spec, Index rows, std::uint64_t seed = 0);

/// The specification with these columns, in this order. Each must be one of its own, or a level of one of its
/// categories, which is then zero.
HETRA_API Spec with_columns(const Spec& spec, std::span<const std::string> columns);

}  // namespace hetra::learnware
