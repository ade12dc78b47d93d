// The domains as a fit holds them in the back end's memory. shared/domain_tasks.hpp has the algebra.
#pragma once

#include <span>
#include <vector>

#include "buffer.hpp"
#include "core/job.hpp"
#include "mixed/crossproducts/domain_set.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {

/// Returns the number of domains on all ranks, whose summaries must be shared out and not all empty.
Index count_domains(Communicator& ranks, const Summaries& summaries);

/// A column of ones is known by its sum of squares. Should a column of other values pass too, taking it for
/// one changes only which of two equivalent codings is used.
inline bool is_intercept(double sum_of_squares, Index rows) {
  return sum_of_squares == static_cast<double>(rows);
}

/// The place of the intercept among the varying terms, or -1. `total` is the Gram matrix of so many rows.
Index varying_intercept(const Sums& sums, const Dense& total, Index rows);

/// A pass over fewer domains than this cannot fill a GPU, and takes the CPU about as long as a round trip to
/// one.
constexpr Index kLeastDomainsForGpu = 4096;

/// The host for few domains, whatever the job's back end.
inline backend::Backend& backend_for(const Job& job, const DomainSet& set) {
  return set.size() < kLeastDomainsForGpu ? job.host() : job.backend();
}

class ReducedDomains;

/// Domains grouped by label, with the subgroups in the order of their labels.
struct Partition {
  std::vector<Index> sizes;        ///< over all ranks
  std::vector<Index> subgroup_of;  ///< this and the rest are of the rank's own domains
  std::vector<Index> offsets;
  backend::Buffer<Index> members;

  Partition(const ReducedDomains& domains, std::span<const Index> labels);
  /// All domains in one subgroup.
  explicit Partition(const ReducedDomains& domains);
  [[nodiscard]] Index size() const { return std::ssize(sizes); }
};

/// Every matrix here is for noise variance 1: `ratio` is the effects' covariance over the noise variance.
/// Each rank holds its own domains, and every count and sum is over those of all.
class ReducedDomains {
 public:
  /// All domains, on the job's back end.
  ReducedDomains(const Job& job, const Sums& sums)
      : ReducedDomains(job, job.backend(), DomainSet::all(sums)) {}
  ReducedDomains(const Job& job, const DomainSet& set) : ReducedDomains(job, backend_for(job, set), set) {}
  ReducedDomains(const Job& job, backend::Backend& backend, DomainSet set);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const DomainSet& set() const { return set_; }
  [[nodiscard]] const Sums& sums() const { return *set_.sums; }
  [[nodiscard]] backend::Backend& backend() const { return backend_; }
  [[nodiscard]] Communicator& ranks() const { return ranks_; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index own_size() const { return own_size_; }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index global() const { return p_; }
  [[nodiscard]] Index varying() const { return q_; }
  /// The Gram matrix of [X Z y] over all domains.
  [[nodiscard]] const Dense& total() const { return total_; }
  /// The part of it that no domain's own Z explains.
  [[nodiscard]] const Dense& within() const { return within_; }
  /// Of the correlation matrix of all rows' noise.
  [[nodiscard]] double serial_log_determinant() const { return serial_log_determinant_; }

  struct Weighted {
    std::vector<Dense> grams;    ///< for each subgroup; with `within` they add up to [X Z y]'W [X Z y]
    double log_determinant = 0;  ///< of the rows' covariance
  };
  [[nodiscard]] Weighted weighted(const Dense& ratio, const Partition& partition) const;

  /// The sum of H Q H' over the domains, with H = Z'W [X Z y] and each subgroup's Q in a row of `middles`.
  [[nodiscard]] Dense score_spread(const Dense& ratio, const Partition& partition,
                                   const Matrix& middles) const;

  /// Writes each own domain's likelihood record to the back end's memory.
  void likelihoods(const Dense& ratio, double noise, const Eigen::VectorXd& global, double* records) const;

  /// A row of `backend::WithinResiduals` for each own domain.
  [[nodiscard]] Matrix within_residuals(const Eigen::VectorXd& global) const;

  /// Runs a task on rows for this rank's domains, and brings each segment's sums to a row on the host.
  [[nodiscard]] Matrix sum(const backend::DomainSum& task, backend::Rows<const double> own_rows,
                           const backend::DomainSegments& segments) const;

 private:
  [[nodiscard]] backend::Whitening whitening(const double* ratio) const;
  [[nodiscard]] backend::ReduceGram reduction() const { return {static_cast<int>(p_), static_cast<int>(q_)}; }
  /// Calls use(the reduced forms of some own domains, the place of the first).
  void in_reduced_parts(const std::function<void(backend::Rows<const double>, Index)>& use) const;
  /// `sum` over the reduced forms.
  [[nodiscard]] Matrix sum_by_subgroup(const backend::DomainSum& task, const Partition& partition) const;

  const Job& job_;
  DomainSet set_;
  backend::Backend& backend_;
  Communicator& ranks_;
  Index own_size_, size_, rows_, p_, q_;
  bool keeps_reduced_;
  backend::Buffer<double> reduced_;
  Dense total_, within_;
  double serial_log_determinant_ = 0;
};

/// The weights that turn a row [X Z y] into y - X beta.
std::vector<double> residual_weights(const Eigen::VectorXd& global, Index varying_terms);

}  // namespace hetra::diffs
