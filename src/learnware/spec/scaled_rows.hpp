// A table as the reduced set sees it: centred, scaled and complete. The table stays where it is, on the host
// or the device, and is prepared there.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "core/operations.hpp"
#include "core/staging.hpp"
#include "learnware/spec/column_statistics.hpp"
#include "learnware/spec/row_order.hpp"

namespace hetra::learnware {

class ScaledTable {
 public:
  /// The table has these `names`, and is taken in the order of `columns`.
  ScaledTable(const Job& job, const Source<>& table, std::span<const std::string> names,
              std::span<const std::string> columns, const SpecOptions& options);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] backend::Backend& home() const { return job_.home(table_.location); }
  [[nodiscard]] Index width() const { return table_.columns; }
  [[nodiscard]] const ColumnStatistics& statistics() const { return statistics_; }
  [[nodiscard]] Index missing_cells() const;
  /// The mean squared distance of a row from the mean.
  [[nodiscard]] double variance() const;

  [[nodiscard]] RowOrder order(Random& random) const;
  /// From now on a missing cell takes the value of the nearest of these, and not the mean.
  void fill_from(Matrix centres) { centres_ = std::move(centres); }
  /// These rows, in `home`'s memory.
  [[nodiscard]] backend::Buffer<double> rows(std::span<const Index> numbers) const;
  [[nodiscard]] Matrix rows_on_host(std::span<const Index> numbers) const;
  /// The same with their extremes pulled in, and on a grid so fine that it only makes their sums exact.
  [[nodiscard]] Matrix rows_to_cluster(std::span<const Index> numbers) const;

  /// Sets the specification's support, spread and breadth from each row's nearest point.
  void describe_cells(const Matrix& points, std::span<const Index> numbers, std::span<const Index> point_of,
                      Spec& spec) const;
  [[nodiscard]] Matrix in_own_units(Matrix points) const;

 private:
  [[nodiscard]] backend::Buffer<double> unfilled_rows(std::span<const Index> numbers) const;

  const Job& job_;
  Source<> table_;
  backend::Buffer<Index> columns_;
  ColumnStatistics statistics_;
  std::vector<double> divisors_;    ///< 0 for a column that counts as constant
  std::vector<double> low_, high_;  ///< scaled
  Matrix centres_;
};

/// Some of a table's rows in the job's back end. They stay there if they fit, and otherwise are made again,
/// part by part, for each pass.
class ScaledRows {
 public:
  ScaledRows(const ScaledTable& table, RowOrder order);

  [[nodiscard]] const Job& job() const { return table_.job(); }
  [[nodiscard]] const ScaledTable& table() const { return table_; }
  [[nodiscard]] const RowOrder& order() const { return order_; }
  [[nodiscard]] bool is_resident() const { return resident_.has_value(); }

  /// Calls visit(part, the position of its first row), and then `finish`. No part is empty. If only `finish`
  /// waits for the back end, the next part is made while this one is worked on.
  void for_each_part(
      const std::function<void(backend::Rows<const double>, Index)>& visit,
      const std::function<void()>& finish = [] {}) const;
  [[nodiscard]] std::vector<Index> nearest_points(const Matrix& points) const;
  [[nodiscard]] Matrix on_host(std::span<const Index> positions) const;

 private:
  [[nodiscard]] backend::Buffer<double> stage(std::span<const Index> numbers) const;

  const ScaledTable& table_;
  RowOrder order_;
  std::optional<backend::Buffer<double>> resident_;
  // The last answer of `nearest_points`, since one step after another asks about the same points.
  mutable Matrix last_points_;
  mutable std::vector<Index> last_nearest_;
};

/// The nearest multiple of `step`. Sums that differ by rounding nearly always give the same one.
inline double snapped(double value, double step) {
  return std::isnormal(step) && std::abs(value) < 0x1p52 * step ? std::nearbyint(value / step) * step : value;
}

/// The step that leaves a number of this size so many bits.
inline double step_for(double size, int bits) {
  return std::isnormal(size) ? std::ldexp(1.0, std::ilogb(size) - bits) : 0;
}

}  // namespace hetra::learnware
