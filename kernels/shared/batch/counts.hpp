// The rows of binomial, Poisson or negative binomial responses, and all that their family decides.
#pragma once

#include "shared/batch/responses.hpp"

namespace hetra::backend {

template <class Team>
class BatchCounts {
  using Number = NumberOf<Team>;
  using Mask = MaskOf<Team>;
  using Cells = MemberCells<Team>;

 public:
  HETRA_HOST_DEVICE BatchCounts(const BatchDesign& design, MemberMemory<Team>& memory)
      : design_(design), rows_(memory.take(memory.share.rows)), tails_(memory.take(kTails)) {}

  /// Takes this member's rows.
  HETRA_HOST_DEVICE_CALL void load(const TeamResponses<Team>& responses, Index first, Index end) {
    first_ = first;
    end_ = end;
    survey = responses.copy(design_, first, end - first, rows_);
    tails_.clear(kTails);
    Number sums[4] = {};
    auto& [constant, size, wrong, partial] = sums;
    for (Index i = first; i < end; ++i) {
      const Number y = response(i);
      const Number own = Team::gather([&](int lane) { return constant_of(i, Team::lane(y, lane)); });
      constant += is_missing(rows_[i - first]) ? Number{} : own;
      wrong += is_finite(own) ? Number{} : Number{} + 1;
      size += design_.prior(i) * (1 + y);
      partial += y * (1 - y);
      for (int j = 0; design_.has_dispersion() && j < kTails; ++j)
        tails_[j] += y > static_cast<double>(j + 1) ? Number{} + design_.prior(i) : Number{};
    }
    for (Number& sum : sums) sum = Team::total(sum);
    constant_ = constant;
    rounding = 1e-13 * size;
    is_in_range = wrong == 0;
    shows_dispersion = design_.family == Family::Binomial ? partial > 0 : size > 0;
    has_large_counts_ = Team::any(tails_[kTails - 1] > 0);
    excess_ = Number{} + NAN;
  }

  /// 0 for a blank.
  [[nodiscard]] HETRA_HOST_DEVICE Number response(Index i) const {
    return is_missing(rows_[i - first_]) ? Number{} : rows_[i - first_];
  }
  [[nodiscard]] HETRA_HOST_DEVICE Number prior(Index i) const {
    return is_missing(rows_[i - first_]) ? Number{} : Number{} + design_.prior(i);
  }

  /// A negative binomial count with the mean m has the variance m + excess m^2.
  HETRA_HOST_DEVICE void set_excess(Number excess) {
    if (!Team::any(excess != excess_)) return;
    excess_ = excess;
    shape_ = 1 / excess;
    find_ways();
  }
  [[nodiscard]] HETRA_HOST_DEVICE Number excess() const { return excess_; }

  /// What `expand` leaves out of all rows' deviance, and its slope in the excess.
  [[nodiscard]] HETRA_HOST_DEVICE Number constant() const { return constant_ - 2 * ways_.value; }
  [[nodiscard]] HETRA_HOST_DEVICE Number constant_slope() const { return -2 * ways_.slope; }

  template <class Entry>
  [[nodiscard]] HETRA_HOST_DEVICE ExcessExpansion<Number> expand(Index i, Number predictor) const {
    if constexpr (Entry::kTraits.has_dispersion) {
      return Entry::template expand<Team>(response(i), prior(i), predictor, excess_, shape_);
    } else {
      return {Entry::template expand<Team>(response(i), prior(i), predictor, Number{})};
    }
  }

  /// Calls use(entry) with the family's.
  template <class Use>
  HETRA_HOST_DEVICE void with_family(const Use& use) const {
    if (design_.family == Family::Binomial) return use(BinomialFamily{});
    design_.has_dispersion() ? use(NegativeBinomialFamily{}) : use(PoissonFamily{});
  }

  /// Where reweighting starts.
  [[nodiscard]] HETRA_HOST_DEVICE Number start(Index i) const {
    const Number y = response(i);
    const double prior = design_.prior(i);
    return Team::log(design_.family == Family::Binomial ? (prior * y + 0.5) / (prior * (1 - y) + 0.5)
                                                        : y + 0.5);
  }

  Survey<Team> survey;
  Number rounding{};  ///< of the deviance
  Mask is_in_range{};
  Mask shows_dispersion{};  ///< which a row of one trial cannot

 private:
  /// Up to this count, sum_j log(1 + excess j) has a term for each j. Past it Stirling's series holds.
  static constexpr int kTails = 15;

  /// NaN outside the family's range.
  [[nodiscard]] HETRA_HOST_DEVICE double constant_of(Index i, double y) const {
    const double prior = design_.prior(i);
    if (design_.family != Family::Binomial)
      return y == 0 ? 0 : y > 0 && y == std::floor(y) ? 2 * prior * (log_factorial(y) + y) : NAN;
    if (y == 0 || y == 1) return 0;
    const double trials = design_.trials != nullptr ? design_.trials[i] : prior;
    if (y < 0 || y > 1 || trials == 1) return NAN;
    return 2 * prior *
           (BinomialFamily::anchor(y) - BinomialFamily::constant({y, prior, trials}, {}).value / trials);
  }

  HETRA_HOST_DEVICE_CALL void find_ways() {
    ValueAndSlope<Number> sum;
    for (int j = 1; j <= kTails; ++j) {
      const Number inverse = 1 / (1 + excess_ * j);
      sum.value += tails_[j - 1] * log_one_plus<Team>(excess_ * j, inverse);
      sum.slope += tails_[j - 1] * j * inverse;
    }
    const auto low = NegativeBinomialFamily::log_rising<Team>(Number{} + (kTails + 1), excess_, shape_);
    for (Index i = first_; has_large_counts_ && i < end_; ++i) {
      const Mask is_large = rows_[i - first_] > kTails + 1.0;
      if (!Team::any(is_large)) continue;
      const auto high = NegativeBinomialFamily::log_rising<Team>(rows_[i - first_], excess_, shape_);
      sum.value += is_large ? design_.prior(i) * (high.value - low.value) : Number{};
      sum.slope += is_large ? design_.prior(i) * (high.slope - low.slope) : Number{};
    }
    ways_ = {Team::total(sum.value), Team::total(sum.slope)};
  }

  const BatchDesign& design_;
  Cells rows_;
  Cells tails_;  ///< the weight of this member's counts above 1, 2, ...
  Index first_ = 0, end_ = 0;
  Number constant_{}, excess_{}, shape_{};
  ValueAndSlope<Number> ways_;
  bool has_large_counts_ = false;
};

}  // namespace hetra::backend
