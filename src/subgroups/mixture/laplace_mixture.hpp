// The mixture of a binomial or Poisson model, with each domain's likelihood under each component by a Laplace
// approximation about that component's own mode. The working model expands a domain about one point for all
// components, which misplaces domains of few rows. All other effects are taken as known.
//
// Newton's method maximises it. By Louis's identity, the information is that of known components less the
// variance of a domain's score between them. likelihood.hpp has each component's score.
#pragma once

#include "mixed/crossproducts/working_model.hpp"
#include "subgroups/mixture/true_mixture.hpp"

namespace hetra::diffs {

class LaplaceMixture final : public TrueMixture {
 public:
  LaplaceMixture(const Job& job, int threads, const MixedDesign& design, DomainRows rows)
      : job_(job),
        threads_(threads),
        link_(design.link),
        p_(design.p),
        q_(design.q),
        rows_(std::move(rows)) {}

  /// From now on, this partition at these estimates has this log-likelihood.
  void set_scale(std::span<const Index> labels, const Regression& regression, const Dense& factor,
                 double log_likelihood);

  [[nodiscard]] Fitted fit(const Eigen::VectorXd& global, const Mixture& start, const Dense& basis,
                           const std::vector<bool>& is_left_out) const override;

 private:
  struct Parameters;
  struct Component;
  struct Totals;

  /// `mode` holds the spherical effects, and is the start.
  [[nodiscard]] Component expand_domain(Index domain, const Parameters& at, Index component,
                                        Eigen::Ref<Eigen::VectorXd> mode) const;
  void add_domain(Index domain, const Parameters& at, Matrix& modes, Matrix& probabilities,
                  Totals& totals) const;
  [[nodiscard]] Totals totals(const Parameters& at, const std::vector<bool>& is_left_out, Matrix& modes,
                              Matrix& probabilities) const;

  const Job& job_;
  int threads_;
  backend::Link link_;
  Index p_, q_;
  DomainRows rows_;
  double constant_ = 0;
};

}  // namespace hetra::diffs
