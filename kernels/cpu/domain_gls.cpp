// One small elimination for each domain, with a different domain in each vector lane.
#include <algorithm>
#include <array>
#include <vector>

#include "cpu/lanes.hpp"
#include "cpu/operations.hpp"
#include "cpu/prefetcher.hpp"
#include "shared/pairs.hpp"
#include "shared/rank.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

/// Works in place on the lower triangles of a group's Gram matrices. The global terms are eliminated, as in
/// LDL', and the varying ones are swept, which leaves minus their block of the inverse. The response's row
/// ends as the coefficients.
class GroupSolver {
 public:
  explicit GroupSolver(const DomainGrams& domains)
      : domains_(domains),
        global_(static_cast<int>(domains.global)),
        terms_(static_cast<int>(domains.global + domains.varying)),
        lower_(triangle(terms_ + 1)),
        column_(terms_ + 1),
        sums_of_squares_(terms_) {}

  void solve(Index first, Index count, DomainEstimates out) {
    gather(first, count);
    const Index cells = (terms_ + 1) * Index{terms_ + 1};
    const Index next = first + count;
    const Index spread = domains_.varying * domains_.varying;
    Prefetcher coming(domains_.grams + next * cells, std::min(count, domains_.domains - next) * cells,
                      terms_);
    Prefetcher target(out.covariances + first * spread, count * spread, terms_);
    for (int k = 0; k < terms_; ++k) {
      coming.take_turn();
      target.take_turn();
      eliminate(k);
    }
    Lanes* coefficients = row(terms_);
    for (int i = terms_ - 1; i > 0; --i) {
      for (int k = 0; k < std::min(i, global_); ++k) coefficients[k] -= row(i)[k] * coefficients[i];
    }
    for (Index lane = 0; lane < count; ++lane) write(lane, first + lane, out);
  }

 private:
  [[nodiscard]] Lanes* row(int i) { return lower_.data() + triangle(i); }

  /// The spare lanes repeat the last domain.
  void gather(Index first, Index count) {
    const Index width = terms_ + 1;
    const Rows<const double> grams{domains_.grams, domains_.domains, width * width};
    const auto group = group_of(grams, nullptr, first, count, grams[first + count - 1]);
    for (int i = 0; i <= terms_; ++i) {
      const int start = i * (terms_ + 1);
      to_lanes(group, start, start + i + 1,
               [entries = row(i), start](int at, Lanes lanes) { entries[at - start] = lanes; });
    }
    for (int k = 0; k < terms_; ++k) sums_of_squares_[k] = row(k)[k];
    dependent_term_.fill(-1);
  }

  /// 1 / pivot, or 0 in the lanes of singular domains, whose entries then stop changing.
  Lanes inverse_pivot(int k) {
    const Lanes pivot = row(k)[k];
    Lanes inverse{};
    for (Index lane = 0; lane < kGroup; ++lane) {
      if (dependent_term_[lane] >= 0) continue;
      if (is_dependent(pivot[lane], sums_of_squares_[k][lane])) {
        dependent_term_[lane] = k;
      } else {
        inverse[lane] = 1 / pivot[lane];
      }
    }
    return inverse;
  }

  void eliminate(int k) {
    const Lanes inverse = inverse_pivot(k);
    const int first = std::min(k + 1, global_);
    Lanes* column = column_.data();
    for (int i = first; i <= terms_; ++i) column[i] = i < k ? row(k)[i] : row(i)[k];
    for (int i = first; i <= terms_; ++i) {
      const Lanes factor = column[i] * inverse;
      Lanes* entries = row(i);
      for (int j = first; j <= i; ++j) entries[j] -= factor * column[j];
    }
    for (int i = first; i <= terms_; ++i) (i < k ? row(k)[i] : row(i)[k]) = column[i] * inverse;
    row(k)[k] = -inverse;
  }

  void write(Index lane, Index domain, DomainEstimates out) {
    const int q = terms_ - global_;
    double* coefficients = out.coefficients + domain * terms_;
    double* covariance = out.covariances + domain * q * q;
    out.dependent_term[domain] = dependent_term_[lane];
    if (dependent_term_[lane] >= 0) {
      std::fill_n(coefficients, terms_, 0.0);
      std::fill_n(covariance, q * q, 0.0);
      return;
    }
    for (int k = 0; k < terms_; ++k) coefficients[k] = row(terms_)[k][lane];
    for (int i = 0; i < q; ++i) {
      const Lanes* minus_inverse = row(global_ + i) + global_;
      for (int j = 0; j <= i; ++j) {
        covariance[i * q + j] = covariance[j * q + i] =
            domains_.effect_covariance[i * q + j] - domains_.noise_variance * minus_inverse[j][lane];
      }
    }
  }

  const DomainGrams& domains_;
  int global_, terms_;
  std::vector<Lanes> lower_, column_, sums_of_squares_;
  std::array<std::int32_t, kGroup> dependent_term_{};
};

}  // namespace

void domain_gls(Threads threads, const DomainGrams& domains, DomainEstimates out) {
  parallel_ranges(threads, domains.domains, 64, [&](Index begin, Index end) {
    GroupSolver solver(domains);
    for (Index first = begin; first < end; first += kGroup)
      solver.solve(first, std::min<Index>(kGroup, end - first), out);
  });
}

}  // namespace hetra::backend::cpu
