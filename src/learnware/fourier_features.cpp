#include "learnware/fourier_features.hpp"

#include "numerics/large_algebra.hpp"
#include "support/hash.hpp"
#include "support/names.hpp"
#include "support/random.hpp"

namespace hetra::learnware {

Matrix draw_frequencies(std::span<const std::string> columns, Index count, std::uint64_t seed) {
  Matrix frequencies(std::ssize(columns), count);
  for (Index j = 0; j < frequencies.rows(); ++j) {
    Random random = random_stream(seed, stable_hash(folded(columns[j])));
    Normal normal;
    // Three decimals keep a file short.
    for (double& value : frequencies.row(j)) value = std::round(1000 * normal(random)) / 1000;
  }
  return frequencies;
}

Matrix fourier_features(const Job& job, MatrixView rows, const Matrix& frequencies, double gamma) {
  constexpr Index kRowsInTask = 64;
  const Index count = frequencies.columns();
  Matrix features(rows.rows, 2 * count);
  const Dense products = large_product(job, rows, frequencies);
  const double speed = std::sqrt(2 * gamma);
  const double length = 1 / std::sqrt(static_cast<double>(count));
  backend::parallel_ranges(job.threads(), rows.rows, kRowsInTask, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      for (Index k = 0; k < count; ++k) {
        const double angle = speed * products(i, k);
        features(i, k) = length * std::cos(angle);
        features(i, count + k) = length * std::sin(angle);
      }
    }
  });
  return features;
}

}  // namespace hetra::learnware
