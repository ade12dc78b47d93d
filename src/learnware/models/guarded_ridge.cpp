#include "learnware/models/guarded_ridge.hpp"

#include <array>
#include <bit>
#include <numeric>
#include <set>

#include "core/fallback.hpp"
#include "learnware/columns.hpp"
#include "learnware/fourier_features.hpp"
#include "learnware/models/class_scores.hpp"
#include "numerics/large_algebra.hpp"
#include "support/hash.hpp"
#include "support/membership.hpp"
#include "support/random.hpp"

namespace hetra::learnware {
namespace {

// Gamma times the rows' total variance. LIBSVM's usual choice comes to between 0.5 and 1.
constexpr std::array kKernelWidths{0.1, 0.25, 0.5, 1.0};
// A row's features have length 1, so a penalty counts as so many rows. Each step is a factor of 10^(1/4).
constexpr int kLeastPenaltyStep = -12;
constexpr int kMostPenaltyStep = 8;
// Above this membership score a model must earn each 0.01 by 1% of its squared error, or 0.005 of its Brier
// score.
constexpr double kFreeMembership = 0.56;
// The kernel's width is chosen on so many rows. All enter the weights.
constexpr Index kRowsToTune = 4000;
// The rows whose held-out scores are worked out: of the table, and of all rare classes together.
constexpr Index kProbes = 1000;
constexpr Index kRareProbes = 400;
constexpr Index kRowsInBatch = 2048;

struct Problem {
  const Job& job;
  const Matrix& rows;
  std::span<const double> targets;
  Index classes;
  const SvmOptions& options;
  Matrix frequencies;
  Matrix noise;               ///< E
  std::vector<Index> probes;  ///< rows
  /// The probes [groups[g], groups[g + 1]) are one test. The first is of the table, the others of a rare
  /// class.
  std::vector<Index> groups;

  [[nodiscard]] Index outputs() const { return std::max<Index>(1, classes); }

  /// [phi(x) y e 1]
  [[nodiscard]] Dense design(std::span<const Index> chosen, double gamma) const {
    const Matrix features = fourier_features(job, select_rows(rows, chosen), frequencies, gamma);
    const Index width = features.columns();
    Dense all = Dense::Zero(features.rows(), width + 2 * outputs() + 1);
    all.leftCols(width) = as_dense(features);
    for (Index i = 0; i < all.rows(); ++i) {
      const double target = targets[chosen[i]];
      all(i, width + (classes > 0 ? static_cast<Index>(target) : 0)) = classes > 0 ? 1 : target;
      all.row(i).segment(width + outputs(), outputs()) = as_dense(noise).row(chosen[i]);
    }
    all.rightCols(1).setOnes();
    return all;
  }
};

/// Seeded by the table, so that a run can be repeated but a reader of the model cannot take the noise out.
Matrix secret_noise(const Matrix& rows, Index outputs, std::uint64_t seed) {
  const auto bytes = std::as_bytes(cells_of(rows));
  Random random =
      random_stream(seed, stable_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  Normal normal;
  Matrix noise(rows.rows(), outputs);
  for (double& value : std::span(noise.data(), rows.rows() * outputs)) value = normal(random);
  return noise;
}

void choose_probes(Problem& problem) {
  problem.probes = spaced_rows(problem.rows.rows(), kProbes);
  problem.groups = {0, std::ssize(problem.probes)};
  if (problem.classes == 0) return;
  const auto rare = rare_classes(problem.targets);
  for (const auto& members : rare) {
    for (const Index at : spaced_rows(std::ssize(members), std::max(kCrowd, kRareProbes / std::ssize(rare))))
      problem.probes.push_back(members[at]);
    problem.groups.push_back(std::ssize(problem.probes));
  }
}

/// The AUC between some rows' errors as members and as strangers, but for each row against itself.
double paired_auc(std::span<const double> members, std::span<const double> strangers) {
  const auto count = static_cast<double>(members.size());
  if (count < 2) return 0.5;
  double own = 0;
  for (std::size_t i = 0; i < members.size(); ++i)
    own += members[i] == strangers[i] ? 0.5 : static_cast<double>(members[i] < strangers[i]);
  return (membership_auc(members, {strangers.begin(), strangers.end()}) * count * count - own) /
         (count * (count - 1));
}

struct Candidate {
  double loss = HUGE_VAL;    ///< half the logarithm of the squared error, or the Brier score
  double excess = HUGE_VAL;  ///< by which it fails the membership test; 0 if it passes
  Guard guard;
  double gamma = 0;
  int step = 0;
  Decoder decoder;  ///< of a classifier
  Dense weights;    ///< features x outputs
  Eigen::RowVectorXd biases;

  /// One that passes the test beats one that fails, and of two that fail the nearer wins.
  [[nodiscard]] bool beats(const Candidate& other) const {
    return std::pair(excess, loss) < std::pair(other.excess, other.loss);
  }
};

/// The sums of some rows under one kernel.
class Ridge {
 public:
  Ridge(const Problem& problem, std::span<const Index> rows, double gamma)
      : problem_(problem),
        gamma_(gamma),
        count_(static_cast<double>(rows.size())),
        width_(2 * problem.frequencies.columns()),
        outputs_(problem.outputs()),
        probes_(problem.design(problem.probes, gamma)) {
    gram_.setZero(probes_.cols(), probes_.cols());
    for (Index first = 0; first < std::ssize(rows); first += kRowsInBatch) {
      problem.job.progress(first, std::ssize(rows));
      const auto batch = rows.subspan(first, std::min(kRowsInBatch, std::ssize(rows) - first));
      gram_ += large_gram(problem.job, view_of(problem.design(batch, gamma)));
    }
    means_ = gram_.bottomRows(1) / count_;
    gram_ -= count_ * means_.transpose() * means_;
    probes_.rowwise() -= means_;
    for (const Index row : problem.probes) truths_.push_back(problem.targets[row]);
  }

  /// Walks from this penalty in whichever direction helps, by two steps and at last by one.
  [[nodiscard]] Candidate tuned(int start) const {
    Candidate best = at(start);
    const auto tries = [&](int step) {
      if (step < kLeastPenaltyStep || step > kMostPenaltyStep) return false;
      Candidate other = at(step);
      const bool is_better = other.beats(best);
      if (is_better) best = std::move(other);
      return is_better;
    };
    const int first = best.guard.noise > 0 || best.excess > 0 ? 2 : -2;
    for (const int stride : {first, -first}) {
      while (tries(best.step + stride)) continue;
      if (best.step != start) break;
    }
    if (!tries(best.step - 1) && best.guard.noise > 0) tries(best.step + 1);
    return best;
  }

 private:
  /// The probes' scores for the targets [Y E], about their means.
  struct Scores {
    Dense members;
    Dense strangers;
  };

  [[nodiscard]] Candidate at(int step) const {
    const Job& job = problem_.job;
    job.pulse();
    const double penalty = std::pow(10, step / 4.0) / problem_.options.cost;
    Dense inverse = gram_.topLeftCorner(width_, width_);
    // Rounding in the sums is about 1e-16 of the rows.
    inverse.diagonal().array() += std::max(penalty, 1e-10 * count_);
    if (cholesky(job, inverse.data(), width_, backend::Leave::Inverse).hasNaN())
      throw DataError("the model's equations cannot be solved; lower the cost");
    const auto right = gram_.block(0, width_, width_, 2 * outputs_);
    const auto features = probes_.leftCols(width_);
    const Dense weights = large_product(job, view_of(inverse), strided(right));
    const Eigen::ArrayXd leverage =
        large_product(job, strided(features), view_of(inverse)).cwiseProduct(features).rowwise().sum();
    Scores scores{large_product(job, strided(features), view_of(weights))};
    scores.strangers = scores.members - (leverage / (1 - leverage).max(1e-12)).matrix().asDiagonal() *
                                            (probes_.middleCols(width_, 2 * outputs_) - scores.members);

    Candidate found{.gamma = gamma_, .step = step};
    judge(scores, found);
    if (problem_.classes == 0) {
      // All rows' residuals, raised as leaving a row out raises the probes'.
      const double squares =
          gram_(width_, width_) - weights.col(0).dot(right.col(0)) - penalty * weights.col(0).squaredNorm();
      const auto squares_of = [&](const Dense& fitted) {
        return (probes_.col(width_) - fitted.col(0)).squaredNorm() + 1e-300;
      };
      found.loss =
          std::log(std::max(squares, 1e-300) * squares_of(scores.strangers) / squares_of(scores.members)) / 2;
    }
    if (problem_.options.most_membership < 1)
      found.loss += std::max(0.0, found.guard.membership - kFreeMembership) / 2;
    found.weights = weights.leftCols(outputs_) + found.guard.noise * weights.rightCols(outputs_);
    found.biases = means_.segment(width_, outputs_) - means_.head(width_) * found.weights;
    if (problem_.classes == 0) return found;
    found.weights = product(found.weights, found.decoder.map);
    found.biases = found.decoder.of(found.biases);
    return found;
  }

  /// Sets the noise, and with it the decoder, the membership score and a classifier's loss. A regression
  /// needs no noise, since a large penalty takes its errors back to the targets themselves.
  void judge(const Scores& scores, Candidate& found) const {
    // In deviations of a target that is 0 or 1.
    constexpr double kLeastNoise = 1.0 / 64;
    constexpr double kMostNoise = 8;
    while (true) {
      const auto mixed = [&](const Dense& both) -> Dense {
        return (both.leftCols(outputs_) + found.guard.noise * both.rightCols(outputs_)).rowwise() +
               means_.segment(width_, outputs_);
      };
      const Dense strangers = mixed(scores.strangers);
      if (problem_.classes > 0) {
        found.decoder = best_decoder(strangers, truths_, problem_.groups[1], count_);
        found.loss = found.decoder.brier;
      }
      const auto inside = errors(mixed(scores.members), found.decoder);
      const auto outside = errors(strangers, found.decoder);
      found.guard.membership = found.excess = 0;
      for (std::size_t g = 0; g + 1 < problem_.groups.size(); ++g) {
        const Index first = problem_.groups[g];
        const Index count = problem_.groups[g + 1] - first;
        const double auc =
            paired_auc(std::span(inside).subspan(first, count), std::span(outside).subspan(first, count));
        const double bound = problem_.options.most_membership;
        found.guard.membership = std::max(found.guard.membership, auc);
        found.excess = std::max(found.excess, auc - (g == 0 ? bound : with_margin(bound)));
      }
      if (problem_.classes == 0 || found.excess == 0 || found.guard.noise >= kMostNoise) return;
      found.guard.noise = std::max(kLeastNoise, std::numbers::sqrt2 * found.guard.noise);
    }
  }

  /// The distance from the target, or the odds against the true class.
  [[nodiscard]] std::vector<double> errors(const Dense& scores, const Decoder& decoder) const {
    if (problem_.classes > 0) return decoder.odds_against(scores, truths_);
    const Eigen::VectorXd distances = (scores.col(0) - as_vector(truths_)).cwiseAbs();
    return {distances.begin(), distances.end()};
  }

  const Problem& problem_;
  double gamma_;
  double count_;
  Index width_;
  Index outputs_;
  Dense probes_;  ///< their design, centred
  Dense gram_;    ///< of the design, centred
  Eigen::RowVectorXd means_;
  std::vector<double> truths_;  ///< the probes' targets
};

Candidate best_fit(const Problem& problem) {
  const Index count = problem.rows.rows();
  const auto spaced = spaced_rows(count, kRowsToTune);
  std::set<Index> distinct(spaced.begin(), spaced.end());
  distinct.insert(problem.probes.begin(), problem.probes.end());
  const std::vector sample(distinct.begin(), distinct.end());
  if (problem.options.gamma > 0)
    return Ridge(problem, spaced_rows(count, count), problem.options.gamma).tuned(-4);

  // A power of sqrt(2), which says little about the table.
  const double unit = std::exp2(std::round(2 * std::log2(2 * default_gamma(problem.rows))) / 2);
  Candidate best{.step = -4};
  for (const double width : kKernelWidths) {
    Candidate next = Ridge(problem, sample, width * unit).tuned(best.step);
    if (!next.beats(best)) break;
    best = std::move(next);
  }
  return std::ssize(sample) == count ? best
                                     : Ridge(problem, spaced_rows(count, count), best.gamma).tuned(best.step);
}

}  // namespace

void fit_guarded_ridge(const Context& context, const Matrix& rows, std::span<const double> targets,
                       const SvmOptions& options, SvmParameters& svm) {
  // The time goes with the square of the frequencies. More of them than rows add little, and wide tables need
  // more.
  const Index frequencies =
      std::clamp<Index>(rows.rows(), 128, std::clamp<Index>(2 * rows.columns(), 512, 1024));
  svm.frequencies = draw_frequencies(svm.columns, frequencies, options.seed);
  const Index outputs = std::max<Index>(1, std::ssize(svm.classes));
  const Candidate best = with_fallback(context, [&] {
    Job job(context,
            {WorkKind::Grams, size_product(rows.rows() + 4 * kRowsToTune, frequencies, 2 * frequencies),
             size_product(rows.rows() + 4 * kRowsToTune, 3 * frequencies, sizeof(double)), 100});
    job.stage("training");
    Problem problem{job,
                    rows,
                    targets,
                    std::ssize(svm.classes),
                    options,
                    svm.frequencies,
                    secret_noise(rows, outputs, options.seed)};
    choose_probes(problem);
    return best_fit(problem);
  });
  svm.gamma = best.gamma;
  svm.guard = best.guard;
  svm.has_probabilities = !svm.classes.empty();
  for (Index c = 0; c < outputs; ++c) {
    auto& decision = svm.decisions.emplace_back(
        SvmParameters::Decision{.bias = best.biases[c], .slope = best.decoder.slope});
    decision.features.resize(best.weights.rows());
    std::iota(decision.features.begin(), decision.features.end(), 0);
    decision.coefficients.assign(best.weights.col(c).begin(), best.weights.col(c).end());
  }
}

}  // namespace hetra::learnware
