// The domains as a fit holds them in the back end's memory. shared/domain_tasks.hpp has the algebra.
#pragma once

#include <span>
#include <vector>

#include "mixed/crossproducts/device_sums.hpp"
#include "mixed/crossproducts/domain_set.hpp"

namespace hetra::diffs {

/// Returns the number of domains on all ranks, whose summaries must be shared out and not all empty.
Index count_domains(Communicator& ranks, const Summaries& summaries);

/// A pass over fewer domains than this cannot fill a GPU, and takes the CPU about as long as a round trip to
/// one.
constexpr Index kLeastDomainsForGpu = 4096;

/// The host for few domains of few terms, whatever the job's back end.
inline backend::Backend& backend_for(const Job& job, const DomainSet& set) {
  if (set.size() >= kLeastDomainsForGpu) return job.backend();
  return job.backend_for(size_product(set.size(), pass_operations(set.sums->global(), set.sums->varying())));
}

class ReducedLevels;

/// Domains grouped by label, with the subgroups in the order of their labels.
struct Partition {
  backend::Backend& backend;
  std::vector<Index> sizes;        ///< over all ranks
  std::vector<Index> subgroup_of;  ///< this and the rest are of the rank's own domains
  std::vector<Index> offsets;
  Buffer<Index> members;  ///< empty for one subgroup

  Partition(backend::Backend& home, Communicator& ranks, std::span<const Index> labels);
  Partition(const ReducedLevels& domains, std::span<const Index> labels);
  /// All domains in one subgroup.
  explicit Partition(const ReducedLevels& domains);
  [[nodiscard]] Index size() const { return std::ssize(sizes); }
};

/// The levels of the term that the solver eliminates first, from any source of their Gram matrices. Every
/// matrix here is for noise variance 1: `ratio` is the effects' covariance over the noise variance. Each rank
/// holds its own levels, and every count and sum is over those of all.
class ReducedLevels {
 public:
  /// Takes some levels' rows of numbers, and the place of the first.
  using Use = std::function<void(backend::Rows<const double>, Index)>;
  struct Shape {
    Index global, varying, own_levels;
  };

  /// `grams` gives the lower triangles in parts, and may be called again later.
  ReducedLevels(const Job& job, backend::Backend& backend, const Shape& shape,
                std::function<void(const Use&)> grams);
  ReducedLevels(const ReducedLevels&) = delete;
  ReducedLevels& operator=(const ReducedLevels&) = delete;

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] backend::Backend& backend() const { return backend_; }
  [[nodiscard]] Communicator& ranks() const { return job_.ranks(); }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index own_size() const { return own_size_; }
  [[nodiscard]] Index global() const { return p_; }
  [[nodiscard]] Index varying() const { return q_; }
  /// The Gram matrix of [X Z y] over all levels.
  [[nodiscard]] const Dense& total() const { return total_; }
  /// The part of it that no level's own Z explains.
  [[nodiscard]] const Dense& within() const { return within_; }

  struct Weighted {
    std::vector<Dense> grams;    ///< for each subgroup; with `within` they add up to [X Z y]'W [X Z y]
    double log_determinant = 0;  ///< of what the effects add to the rows' covariance
  };
  [[nodiscard]] Weighted weighted(const Dense& ratio, const Partition& partition) const;

  /// The sum of H Q H' over the levels, with H = Z'W [X Z y] and each subgroup's Q in a row of `middles`.
  [[nodiscard]] Dense score_spread(const Dense& ratio, const Partition& partition,
                                   const Matrix& middles) const;

  /// Writes each own level's likelihood record to the back end's memory.
  void likelihoods(const Dense& ratio, double noise, const Eigen::VectorXd& global, double* records) const;

  /// A row of `backend::WithinResiduals` for each own level.
  [[nodiscard]] Matrix within_residuals(const Eigen::VectorXd& global) const;

  /// Calls use(some own levels' rows of `backend::PredictEffects`, the place of the first). `centre_of` has
  /// each level's row of `centres`, or is empty if each has its own. `to_raw` is T.
  void predict_effects(const Dense& ratio, const Eigen::VectorXd& global, const Dense& centres,
                       std::span<const Index> centre_of, const Dense& to_raw,
                       const std::function<void(const Dense&, Index)>& use) const;

  /// Runs a task on rows for this rank's levels, and brings each segment's sums to a row on the host.
  [[nodiscard]] Matrix sum(const backend::DomainSum& task, backend::Rows<const double> own_rows,
                           const backend::DomainSegments& segments) const;

 private:
  [[nodiscard]] backend::Whitening whitening(const double* ratio) const;
  [[nodiscard]] backend::ReduceGram reduction() const { return {static_cast<int>(p_), static_cast<int>(q_)}; }
  void in_reduced_parts(const Use& use) const;
  /// `sum` over the reduced forms.
  [[nodiscard]] Matrix sum_by_subgroup(const backend::DomainSum& task, const Partition& partition) const;

  const Job& job_;
  backend::Backend& backend_;
  std::function<void(const Use&)> grams_;
  Index own_size_, size_, p_, q_;
  bool keeps_reduced_;
  Buffer<double> reduced_;
  Dense total_, within_;
};

/// Levels that are domains, from their stored sums.
class ReducedDomains : public ReducedLevels {
 public:
  /// All domains, on the job's back end.
  ReducedDomains(const Job& job, const Sums& sums)
      : ReducedDomains(job, job.backend(), DomainSet::all(sums)) {}
  ReducedDomains(const Job& job, const DomainSet& set) : ReducedDomains(job, backend_for(job, set), set) {}
  ReducedDomains(const Job& job, backend::Backend& backend, DomainSet set)
      : ReducedDomains(job, backend, std::make_shared<DomainSet>(std::move(set))) {}

  [[nodiscard]] const DomainSet& set() const { return *set_; }
  [[nodiscard]] const Sums& sums() const { return *set_->sums; }
  [[nodiscard]] Index rows() const { return rows_; }
  /// Of the covariance of all rows' noise, over its variance.
  [[nodiscard]] double noise_log_determinant() const { return noise_log_determinant_; }

 private:
  ReducedDomains(const Job& job, backend::Backend& backend, const std::shared_ptr<const DomainSet>& set);

  std::shared_ptr<const DomainSet> set_;
  Index rows_;
  double noise_log_determinant_;
};

/// The weights that turn a row [X Z y] into y - X beta.
std::vector<double> residual_weights(const Eigen::VectorXd& global, Index varying_terms);

}  // namespace hetra::diffs
