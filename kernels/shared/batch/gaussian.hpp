// The likelihood of Gaussian responses, with the coefficients and the noise variance profiled out. One pass
// makes the responses' sums, and no later step sees a row.
#pragma once

#include "shared/batch/equations.hpp"
#include "shared/batch/responses.hpp"

namespace hetra::backend {

template <class Team, int Q>
class GaussianBatch {
  using Equations = BatchEquations<Team, Q>;
  using Number = NumberOf<Team>;
  using Mask = MaskOf<Team>;
  using Cells = MemberCells<Team>;
  using Square = typename Equations::Square;
  using Column = typename Equations::Column;

 public:
  static constexpr bool kHasNoise = true;
  /// The optimiser stops where the deviance has this much to gain, and takes differences over this step.
  static constexpr double kTolerance = 1e-12, kStep = 1e-5;

  HETRA_HOST_DEVICE GaussianBatch(const BatchDesign& design, MemberMemory<Team>& memory)
      : equations(design, memory, 3),
        system_(equations.system(memory, 0)),
        rows_(memory.take(memory.share.rows)) {}

  HETRA_HOST_DEVICE_CALL void load(const TeamResponses<Team>& responses) {
    const BatchDesign& design = equations.design;
    equations.take_share();
    equations.load_sums();
    const Index first = equations.first_row();
    const Index count = equations.end_row() - first;
    survey = responses.copy(design, first, count, rows_);
    origin = responses.are_centred ? survey.sum / larger(survey.rows, Number{} + 1) : Number{};
    log_priors_ = Number{};
    const bool has_blanks = Team::any(survey.rows < static_cast<double>(design.values.count));
    if (has_blanks) leave_out_blanks();
    log_priors_ = responses.log_priors - Team::total(log_priors_);
    sum_levels();
    equations.sum_fixed(rows_, system_.pulls + design.random);
  }

  /// At the equations' factors. It sets their slopes.
  HETRA_HOST_DEVICE_CALL Number deviance(Mask /*active*/) {
    const Number determinant = equations.factorise(true);
    const Number residual = squares_ - equations.solve(system_);
    noise = residual / freedom();
    Square push;
    Square pull;
    equations.for_each_level([&](const BatchLevel& level, Cells record) {
      push = push + equations.push_of(record, Square::at(record + Equations::kInverse),
                                      equations.through_dense(level));
      pull = pull + Column::at(record + system_.score) * Column::at(record + system_.mode).transposed();
    });
    equations.set_slopes(push, pull, system_, 1 / noise);
    return determinant + freedom() * (1 + 2 * kLogRootTwoPi + Team::log(noise)) - log_priors_;
  }

  [[nodiscard]] HETRA_HOST_DEVICE Number freedom() const {
    return survey.rows - (equations.design.is_restricted ? equations.design.fixed : 0);
  }
  [[nodiscard]] HETRA_HOST_DEVICE Cells coefficients() const {
    return system_.effects + equations.design.random;
  }
  /// Of the deviance's rounding.
  [[nodiscard]] HETRA_HOST_DEVICE Number rounding() const { return 1e-13 * squares_ / noise; }
  /// Whether the sums have kept enough digits of the residuals, and of each column.
  [[nodiscard]] HETRA_HOST_DEVICE Mask is_sound() const {
    return noise * freedom() > 1e-8 * squares_ && equations.least_pivot > 1e-9 * survey.rows;
  }

  Equations equations;
  Survey<Team> survey;
  Number origin{};  ///< which was taken from the response
  Number noise{};

 private:
  /// A blank row leaves the sums, and gets the origin for its response.
  HETRA_HOST_DEVICE void leave_out_blanks() {
    const BatchDesign& design = equations.design;
    const Index first = equations.first_row();
    equations.for_each_level([&](const BatchLevel& level, Cells record) {
      Square weights = Square::at(record + Equations::kWeights);
      for (Index i = level.begin; i < level.end; ++i) {
        const Mask is_blank = is_missing(rows_[i - first]);
        if (!Team::any(is_blank)) continue;
        rows_[i - first] = is_blank ? origin : rows_[i - first];
        const Number share = is_blank ? Number{} + 1 : Number{};
        const auto z = equations.leading(i);
        weights.add(-share * design.prior(i), z * z.transposed());
        add_to_couplings(design, level, i, true, -share * design.prior(i), equations.couplings(level),
                         equations.totals);
        if (design.priors != nullptr) log_priors_ += share * std::log(design.priors[i]);
      }
      weights.store(record + Equations::kWeights);
    });
  }

  /// Leaves the weighted responses in their place.
  HETRA_HOST_DEVICE void sum_levels() {
    const BatchDesign& design = equations.design;
    const Index first = equations.first_row();
    const Number centre = origin;
    Number squares{};
    system_.pulls.clear(design.dense());
    equations.for_each_level([&](const BatchLevel& level, Cells record) {
      Column pull;
      for (Index i = level.begin; i < level.end; ++i) {
        const Number y = rows_[i - first] - centre;
        const Number weighted = rows_[i - first] = design.prior(i) * y;
        squares += weighted * y;
        pull.add(weighted, equations.leading(i));
      }
      pull.store(record + system_.pull);
      for (Index i = level.begin; design.entries > 0 && i < level.end; ++i) {
        for_each_entry(design, level, i, false, [&](int slot, double value) {
          system_.pulls[level.columns[slot]] += value * rows_[i - first];
        });
      }
    });
    squares_ = Team::total(squares);
  }

  typename Equations::System system_;
  Cells rows_;
  Number squares_{}, log_priors_{};
};

}  // namespace hetra::backend
