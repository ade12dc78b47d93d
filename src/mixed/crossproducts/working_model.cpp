#include "mixed/crossproducts/working_model.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "mixed/crossproducts/segment_grams.hpp"

namespace hetra::diffs {
namespace {

/// The varying term that is 1 in all rows, or -1.
Index column_of_ones(const MixedDesign& design) {
  for (Index k = 0; k < design.q; ++k) {
    if ((as_dense(design.rows).col(design.p + k).array() == 1).all()) return k;
  }
  return -1;
}

}  // namespace

DomainRows rows_by_domain(const MixedLikelihood& likelihood, const Point& point,
                          std::span<const Index> labels) {
  const MixedDesign& design = likelihood.design();
  const auto& domain_of = design.random[0].level_of;
  DomainRows rows{std::vector<Index>(labels.size() + 1), std::vector<Index>(design.size()),
                  Matrix(design.size(), design.p + design.q)};
  for (const Index domain : domain_of) ++rows.starts[domain + 1];
  std::partial_sum(rows.starts.begin(), rows.starts.end(), rows.starts.begin());
  auto next = rows.starts;
  for (Index i = 0; i < design.size(); ++i) rows.sources[next[domain_of[i]]++] = i;

  const Eigen::VectorXd global = point.effects.fixed(std::span(design.dense_at).first(design.p));
  Dense own = product(point.effects.spherical[0], point.factors[0].transpose());
  for (Index i = 0; i < own.rows(); ++i)
    own.row(i) += point.effects.fixed.segment(labels[i] * design.q, design.q);
  for (Index k = 0; k < design.size(); ++k) {
    const Index i = rows.sources[k];
    const auto terms = as_vector(design.rows.row(i).first(design.p + design.q));
    as_dense(rows.terms).row(k) = terms;
    rows.responses.push_back(design.rows.row(i).back());
    rows.priors.push_back(design.priors[i]);
    rows.known.push_back(likelihood.rows().predictors()[i] - terms.head(design.p).dot(global) -
                         terms.tail(design.q).dot(own.row(domain_of[i])));
  }
  return rows;
}

Sums working_sums(const Job& job, Sums sums, const MixedLikelihood& likelihood, const DomainRows& rows,
                  std::span<const double> weight_slopes) {
  const Index terms = rows.terms.columns();
  const auto& offsets = rows.starts;
  sums.intercept = column_of_ones(likelihood.design());
  sums.is_weighted = true;
  sums.has_unit_noise = !likelihood.is_gaussian();
  sums.log_determinants.assign(sums.size(), 0);
  Matrix scaled(rows.terms.rows(), terms + 1);
  for (Index domain = 0; domain < sums.size(); ++domain) {
    sums.rows.push_back(offsets[domain + 1] - offsets[domain]);
    for (Index k = offsets[domain]; k < offsets[domain + 1]; ++k) {
      const Index i = rows.sources[k];
      const auto [deviance, score, weight] = likelihood.rows().expansions()[i];
      const double residual = (score - (weight_slopes.empty() ? 0 : weight_slopes[i] / 2)) / weight;
      auto out = as_dense(scaled).row(k);
      out << as_dense(rows.terms).row(k), likelihood.rows().predictors()[i] - rows.known[k] + residual;
      out *= std::sqrt(weight);
      sums.log_determinants[domain] -= std::log(weight);
    }
  }

  job.require_memory(size_product(sums.size(), terms + 1, terms + 1, sizeof(double)),
                     fmt::format("the summaries of {} domains with {} terms", sums.size(), terms));
  sums.grams = Matrix(sums.size(), sums.gram_size());
  Index done = 0;
  sum_segments(
      job, job.backend(), centred_rows(MatrixView(scaled), {}, {}), offsets, done,
      [&](Index domain, Index /*rows*/, std::span<const double> gram) { sums.add_square(domain, gram); });
  // The values depend on the fit, so they cannot choose the folds.
  if (!weight_slopes.empty())
    sums.folds.add(job, MatrixView(scaled), {{}, offsets, sums.names}, {}, Folds::Dealing::InTurn);
  return sums;
}

double working_deviance(const ReducedDomains& domains, std::span<const Index> labels,
                        const Regression& regression) {
  const VarianceComponents components = components_of(regression.variances);
  const auto weighted = domains.weighted(components.ratio, Partition(domains, labels));
  double squares = 0;
  for (Index s = 0; s < std::ssize(weighted.grams); ++s) {
    Dense residual(1, domains.total().rows());
    residual << -as_dense(regression.coefficients).row(s), 1;
    squares +=
        sandwich(residual, s == 0 ? Dense(weighted.grams[s] + domains.within()) : weighted.grams[s])(0, 0);
  }
  return weighted.log_determinant + squares / components.noise +
         static_cast<double>(domains.rows()) * std::log(2 * std::numbers::pi * components.noise);
}

}  // namespace hetra::diffs
