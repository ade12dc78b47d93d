// Sums that rest on few rows. If a column has one value in all rows but one, its product with any other
// column is that row's value in the other.
#pragma once

#include <cmath>
#include <span>

#include "hetra/diffs.hpp"

namespace hetra {

/// The fewest rows behind a stored sum, by default.
constexpr Index kLeastRowsInSum = 5;

/// Some rows' square Gram matrix of the centred [X Z y]. The rows may be weighted.
class RowSums {
 public:
  /// `ones` is the column of ones if the centring does not name it, or -1 to look for one.
  RowSums(std::span<const double> gram, Index rows, const diffs::Centring& centring, Index ones = -1)
      : gram_(gram),
        width_(std::lround(std::sqrt(static_cast<double>(gram.size())))),
        rows_(static_cast<double>(rows)),
        origin_(centring.origin),
        ones_(origin_.empty() ? ones : centring.intercept) {
    for (Index k = 0; k + 1 < width_ && ones_ < 0; ++k) {
      if (at(k, k) == rows_) ones_ = k;
    }
  }

  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] Index ones() const { return ones_; }
  [[nodiscard]] double at(Index i, Index j) const { return gram_[i * width_ + j]; }
  [[nodiscard]] double origin(Index k) const { return origin_.empty() ? 0 : origin_[k]; }

  [[nodiscard]] bool is_constant(Index k) const {
    return ones_ < 0 ? at(k, k) == 0
                     : at(k, k) * at(ones_, ones_) <= (1 + 1e-10) * at(ones_, k) * at(ones_, k);
  }

  struct Minority {
    double rows;
    double usual;  ///< the other rows' value, centred
  };

  /// The rows in which a column departs from its usual value, as far as two moments can tell; else all rows.
  /// The departures d have sum d^2 = |sum d| if they are all 1 or all -1, and sum d^2 = (sum d)^2 if there is
  /// only one.
  [[nodiscard]] Minority minority(Index k) const {
    if (ones_ < 0 || at(ones_, ones_) <= 0) return {rows_, 0};
    const double weight = at(ones_, ones_);
    const double sum = at(ones_, k);
    const double usual = std::round(origin(k) + sum / weight) - origin(k);
    const double first = sum - usual * weight;
    const double second = at(k, k) - 2 * usual * sum + usual * usual * weight;
    const double rounding = 1e-10 * (at(k, k) + usual * usual * weight);
    if (second <= rounding) return {rows_, usual};
    if (std::abs(second - std::abs(first)) <= rounding)
      return {std::max(1.0, std::round(std::abs(first) * rows_ / weight)), usual};
    return {origin(k) == 0 && std::abs(sum * sum - at(k, k)) <= rounding ? 1 : rows_, 0};
  }

 private:
  std::span<const double> gram_;
  Index width_;
  double rows_;
  std::span<const double> origin_;
  Index ones_;
};

}  // namespace hetra
