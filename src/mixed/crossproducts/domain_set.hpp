#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/job.hpp"
#include "mixed/crossproducts/sums.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

/// Some of this rank's domains, in an order. The sums must outlive it.
struct DomainSet {
  const Sums* sums = nullptr;
  std::vector<Index> chosen;
  /// For each chosen domain, what its Gram matrix is multiplied by; empty for ones.
  std::vector<double> weights;

  static DomainSet all(const Sums& sums);
  /// Collective. This rank's part of up to `count` domains, chosen and ordered by a hash of their names, so
  /// that neither the rows' order nor the ranks matter.
  [[nodiscard]] DomainSet sample(Communicator& ranks, Index count, std::uint64_t seed) const;
  /// Those whose places in this set pass the test.
  [[nodiscard]] DomainSet where(const std::function<bool(Index)>& keep) const;

  [[nodiscard]] Index size() const { return std::ssize(chosen); }
  [[nodiscard]] const std::string& name(Index place) const { return sums->names[chosen[place]]; }
  [[nodiscard]] Index rows() const;
  /// Of their rows' covariance over the noise variance.
  [[nodiscard]] double log_determinant() const;
  /// These domains' labels, from those of all.
  [[nodiscard]] std::vector<Index> pick(std::span<const Index> labels) const;
  /// The sum of the Gram matrices.
  [[nodiscard]] Dense own_total() const;

  /// Brings the Gram matrices to the back end in parts, and calls use(part, place of its first).
  void in_parts(const Job& job, backend::Backend& backend,
                const std::function<void(backend::Rows<const double>, Index)>& use) const;
};

}  // namespace hetra::diffs
