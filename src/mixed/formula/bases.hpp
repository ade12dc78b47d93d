// The calls whose constants come from the fitted table: poly, ns, bs, scale, mean, sd and median. They follow
// R.
#pragma once

#include <span>

#include "hetra/communicator.hpp"
#include "mixed/formula/arguments.hpp"

namespace hetra::io {

class Basis {
 public:
  [[nodiscard]] static bool suits(const Expression& call);
  /// The call must outlive it.
  explicit Basis(const Expression& call);

  [[nodiscard]] const Expression& value() const { return *value_; }
  [[nodiscard]] Index columns() const { return columns_; }
  /// Whether it is one number for each row, and so may stand in arithmetic.
  [[nodiscard]] bool is_value() const { return !is_spline() && !call_.calls("poly"); }
  /// How many constants it takes from the table.
  [[nodiscard]] Index constants() const;

  /// Collective. From all ranks' values, of which NaN is left out.
  [[nodiscard]] std::vector<double> fit(Communicator& ranks, std::vector<double> x) const;
  /// Writes one row's columns.
  void evaluate(std::span<const double> constants, double x, std::span<double> out) const;

 private:
  [[nodiscard]] bool is_spline() const { return call_.calls("ns") || call_.calls("bs"); }
  void take_spline();
  void take_scale();
  [[nodiscard]] std::vector<double> recurrence(Communicator& ranks, const std::vector<double>& x) const;
  [[nodiscard]] double scaled(std::span<const double> constants, double x) const;
  void evaluate_spline(std::span<const double> constants, double x, std::span<double> out) const;

  const Expression& call_;
  const Expression* value_ = nullptr;
  Index columns_ = 1, degree_ = 1;
  bool is_raw_ = false, has_intercept_ = false;
  Index inner_knots_ = 0;
  std::vector<double> knots_, boundary_;    ///< as far as they are given
  std::optional<double> centre_, divisor_;  ///< likewise
};

}  // namespace hetra::io
