// A domain's rows as a model with serial correlation holds them: [time X Z y], and perhaps the weight.
#pragma once

#include "mixed/crossproducts/sums.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

/// For each domain, from the kept rows, with the factors' effects taken from the response.
std::vector<Matrix> series_of(const Sums& sums, std::span<const LevelEffects> factors,
                              const Nuisance& nuisance);

inline double weight_of(const Matrix& series, Index row, const Terms& terms) {
  return series.columns() > terms.size() + 2 ? series.row(row).back() : 1;
}

/// The rows of both by rising time. Two at one time are a DataError.
Matrix merged(const Matrix& one, const Matrix& other, const Terms& terms, const std::string& domain);

/// The Gram matrix of such rows, once they are centred and whitened.
Dense whitened_gram(const Matrix& series, const Terms& terms, const Centring& centring,
                    const SerialCorrelation& correlation);

}  // namespace hetra::diffs
