#include "learnware/kmeans.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/operations.hpp"
#include "core/staging.hpp"

namespace hetra::learnware {
namespace {

constexpr Index kMostIterations = 100;
// Lloyd's algorithm stops once an iteration gains less than this share of the cost.
constexpr double kLeastGain = 1e-4;

class KMeans {
 public:
  KMeans(backend::Backend& backend, const Matrix& rows, std::span<const double> weights)
      : backend_(backend), rows_(rows), weights_(weights), resident_(backend, rows) {}

  /// Each centre is a row, drawn in proportion to its weight times its squared distance from those before.
  Matrix draw_centres(Index clusters, Random& random) const {
    Matrix centres(0, rows_.columns());
    std::vector<double> chances(weights_.begin(), weights_.end());
    while (centres.rows() < clusters && *std::max_element(chances.begin(), chances.end()) > 0) {
      const auto row = rows_.row(std::discrete_distribution<Index>(chances.begin(), chances.end())(random));
      centres.append_row(row);
      const auto distances = nearest(MatrixView::row_major(row.data(), 1, rows_.columns())).distances;
      for (Index i = 0; i < rows_.rows(); ++i) {
        const double chance = weights_[i] * distances[i];
        chances[i] = centres.rows() == 1 ? chance : std::min(chances[i], chance);
      }
    }
    return centres;
  }

  [[nodiscard]] Clustering refine(Matrix centres) const {
    Clustering clustering{std::move(centres), {}, std::numeric_limits<double>::infinity()};
    for (Index iteration = 0; iteration < kMostIterations; ++iteration) {
      Nearest found = nearest(clustering.centres);
      const double previous = clustering.cost;
      clustering.cost = std::inner_product(weights_.begin(), weights_.end(), found.distances.begin(), 0.0);
      clustering.cluster_of = std::move(found.centres);
      move_to_means(clustering);
      if (clustering.cost >= (1 - kLeastGain) * previous) break;
    }
    return clustering;
  }

 private:
  [[nodiscard]] Nearest nearest(MatrixView centres) const {
    return hetra::nearest(backend_, resident_.rows(), centres);
  }

  /// A centre that has lost all its rows stays where it is.
  void move_to_means(Clustering& clustering) const {
    Matrix sums(clustering.centres.rows(), rows_.columns());
    std::vector<double> mass(sums.rows());
    for (Index i = 0; i < rows_.rows(); ++i) {
      const Index cluster = clustering.cluster_of[i];
      const double weight = weights_[i];
      mass[cluster] += weight;
      for (Index k = 0; k < rows_.columns(); ++k) sums(cluster, k) += weight * rows_(i, k);
    }
    for (Index cluster = 0; cluster < sums.rows(); ++cluster) {
      if (mass[cluster] == 0) continue;
      for (Index k = 0; k < sums.columns(); ++k)
        clustering.centres(cluster, k) = sums(cluster, k) / mass[cluster];
    }
  }

  backend::Backend& backend_;
  const Matrix& rows_;
  std::span<const double> weights_;
  Input<> resident_;
};

}  // namespace

Clustering kmeans(const Job& job, const Matrix& rows, std::span<const double> weights, Index clusters,
                  Index starts, Random& random) {
  const KMeans problem(job.backend(), rows, weights);
  Clustering best;
  for (Index start = 0; start < starts; ++start) {
    job.progress(start, starts);
    Clustering next = problem.refine(problem.draw_centres(clusters, random));
    // Starts that reach one partition differ only by rounding, which must not choose between their orders.
    if (start == 0 || next.cost < (1 - 1e-9) * best.cost) best = std::move(next);
  }
  return best;
}

}  // namespace hetra::learnware
