// A team's responses, as they are read from the caller's matrix.
#pragma once

#include "shared/batch/algebra.hpp"
#include "shared/batch/task.hpp"

namespace hetra::backend {

template <class Number>
HETRA_HOST_DEVICE auto is_missing(Number value) {
  return value != value;  // NOLINT(misc-redundant-expression): NaN, in any lane
}

/// Of a response's rows that are not blank.
template <class Team>
struct Survey {
  NumberOf<Team> rows{};
  NumberOf<Team> sum{};  ///< less a Gaussian row's offset
  MaskOf<Team> is_constant{};
};

/// Lanes past the last response repeat it.
template <class Team>
struct TeamResponses : BatchResponses {
  using Number = NumberOf<Team>;
  Index first;

  /// Copies this member's rows, less a Gaussian row's offset.
  [[nodiscard]] HETRA_HOST_DEVICE Survey<Team> copy(const BatchDesign& design, Index first_row, Index rows,
                                                    MemberCells<Team> out) const {
    return cells.narrow != nullptr ? copy(cells.narrow, design, first_row, rows, out)
                                   : copy(cells.data, design, first_row, rows, out);
  }

 private:
  template <class Stored>
  [[nodiscard]] HETRA_HOST_DEVICE Survey<Team> copy(const Stored* data, const BatchDesign& design,
                                                    Index first_row, Index rows,
                                                    MemberCells<Team> out) const {
    const Stored* columns[Team::kLanes];
    for (int lane = 0; lane < Team::kLanes; ++lane)
      columns[lane] = data + lesser(first + lane, count - 1) * cells.column_stride;
    const Index* numbers = cells.rows + first_row;
    const Index stride = cells.row_stride;
    Number present{};
    Number sum{};
    for (Index i = 0; i < rows; ++i) {
      const Index at = numbers[i] * stride;
      const Number y = out[i] =
          Team::gather([&](int lane) { return static_cast<double>(columns[lane][at]); });
      present += is_missing(y) ? Number{} : Number{} + 1;
      sum += is_missing(y) ? Number{} : y;
    }
    const MaskOf<Team> is_constant = all_are_equal(out, rows);
    for (Index i = 0; design.has_noise() && design.offsets != nullptr && i < rows; ++i) {
      out[i] -= design.offsets[first_row + i];
      sum -= is_missing(out[i]) ? Number{} : Number{} + design.offsets[first_row + i];
    }
    return {Team::total(present), Team::total(sum), is_constant};
  }

  /// It stops at the first rows that differ.
  HETRA_HOST_DEVICE static MaskOf<Team> all_are_equal(MemberCells<Team> values, Index rows) {
    Number low = Number{} + HUGE_VAL;
    Number high = -low;
    for (Index i = 0; i < rows && Team::any(!(low < high)); ++i) {
      low = lesser(values[i], low);
      high = larger(values[i], high);
    }
    // The first member that has a value tells it to the others.
    MaskOf<Team> varies = low < high;
    Number known = Number{} + NAN;
    for (int member = 0; member < Team::kMembers; ++member) {
      const Number told = Team::total(member != Team::member() ? Number{}
                                      : low > high             ? Number{} + NAN
                                                               : low);
      known = is_missing(known) ? told : known;
    }
    varies = varies || (low <= high && low != known);
    return Team::total(varies ? Number{} + 1 : Number{}) == 0;
  }
};

}  // namespace hetra::backend
