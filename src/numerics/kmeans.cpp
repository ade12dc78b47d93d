#include "numerics/kmeans.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/operations.hpp"
#include "core/staging.hpp"

namespace hetra {
namespace {

// The clusters are only a start, so a slow run is cut short.
constexpr Index kMostIterations = 100;
// Lloyd's algorithm stops once an iteration gains less than this share of the cost.
constexpr double kLeastGain = 1e-4;

class KMeans {
 public:
  KMeans(const Job& job, const Matrix& rows, std::span<const double> weights, std::span<const Index> places,
         Index clusters)
      : backend_(job.backend_for(size_product(rows.rows(), rows.columns(), clusters))),
        ranks_(job.ranks()),
        rows_(rows),
        weights_(weights),
        places_(places.begin(), places.end()),
        total_(ranks_.total(rows.rows())),
        resident_(backend_, rows) {
    for (Index i = std::ssize(places_); i < rows.rows(); ++i) places_.push_back(i);
  }

  /// Each centre is a row, drawn in proportion to its weight times its squared distance from those before.
  Matrix draw_centres(Index clusters, Random& random) const {
    Matrix centres(0, rows_.columns());
    std::vector<double> chances(weights_.begin(), weights_.end());
    while (centres.rows() < clusters) {
      const Matrix row = draw_row(chances, random);
      if (row.rows() == 0) break;
      centres.append_row(row.row(0));
      const auto distances = nearest(row).distances;
      for (Index i = 0; i < rows_.rows(); ++i) {
        const double chance = weights_[i] * distances[i];
        chances[i] = centres.rows() == 1 ? chance : std::min(chances[i], chance);
      }
    }
    return centres;
  }

  [[nodiscard]] Clustering refine(Matrix centres) const {
    Clustering clustering{std::move(centres), {}, std::numeric_limits<double>::infinity()};
    for (Index iteration = 0; iteration < kMostIterations && !clustering.has_converged; ++iteration) {
      Nearest found = nearest(clustering.centres);
      const double previous = clustering.cost;
      clustering.cost = std::inner_product(weights_.begin(), weights_.end(), found.distances.begin(), 0.0);
      ranks_.sum({&clustering.cost, 1});
      clustering.cluster_of = std::move(found.centres);
      move_to_means(clustering);
      clustering.has_converged = clustering.cost >= (1 - kLeastGain) * previous;
    }
    return clustering;
  }

 private:
  /// None if no row has a chance.
  Matrix draw_row(std::span<const double> own_chances, Random& random) const {
    std::vector<double> chances(total_);
    for (Index i = 0; i < rows_.rows(); ++i) chances[places_[i]] = own_chances[i];
    ranks_.sum(chances);
    if (*std::max_element(chances.begin(), chances.end()) <= 0) return {};
    const Index drawn = Categorical(chances)(random);
    const Index own = std::find(places_.begin(), places_.end(), drawn) - places_.begin();
    Matrix row = own < rows_.rows() ? Matrix(MatrixView(rows_).slice(own, 1)) : Matrix(1, rows_.columns());
    ranks_.sum(row);
    return row;
  }

  [[nodiscard]] Nearest nearest(MatrixView centres) const {
    if (rows_.rows() == 0) return {};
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
    ranks_.sum(sums);
    ranks_.sum(mass);
    for (Index cluster = 0; cluster < sums.rows(); ++cluster) {
      if (mass[cluster] == 0) continue;
      for (Index k = 0; k < sums.columns(); ++k)
        clustering.centres(cluster, k) = sums(cluster, k) / mass[cluster];
    }
  }

  backend::Backend& backend_;
  Communicator& ranks_;
  const Matrix& rows_;
  std::span<const double> weights_;
  std::vector<Index> places_;
  Index total_;
  Input<> resident_;
};

}  // namespace

Clustering kmeans(const Job& job, const Matrix& rows, std::span<const double> weights, Index clusters,
                  Index starts, Random& random, std::span<const Index> places) {
  const KMeans problem(job, rows, weights, places, clusters);
  Clustering best;
  for (Index start = 0; start < starts; ++start) {
    job.progress(start, starts);
    Clustering next = problem.refine(problem.draw_centres(clusters, random));
    // Starts that reach one partition differ only by rounding, which must not choose between their orders.
    if (start == 0 || next.cost < (1 - 1e-9) * best.cost) best = std::move(next);
  }
  return best;
}

}  // namespace hetra
