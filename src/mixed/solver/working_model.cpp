#include "mixed/solver/working_model.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "mixed/solver/optimiser.hpp"

namespace hetra::diffs {
namespace {

/// The working rows with g / 2 taken from each score. `slopes` becomes g.
backend::Rows<const double> laplace_rows(MixedLikelihood& likelihood, Buffer<double>& slopes) {
  ResidentRows& rows = likelihood.rows();
  likelihood.equations().invert(nullptr);
  slopes = likelihood.equations().row_variances(rows.expansions().bends);
  return rows.working_rows(
      plus(rows.backend(), rows.expansions().scores, -0.5, slopes.data(), slopes.size()).data());
}

}  // namespace

Sums working_sums(MixedLikelihood& likelihood, Index hidden_parameters, WorkingUse use) {
  ResidentRows& rows = likelihood.rows();
  backend::Backend& backend = rows.backend();
  const Job& job = likelihood.job();
  const Sums& given = likelihood.sums();
  job.require_memory(
      size_product(given.size(), given.width(), given.width(), sizeof(double)),
      fmt::format("the summaries of {} domains with {} terms", given.size(), given.terms.size()));
  Sums sums{.terms = given.terms,
            .names = given.names,
            .rows = given.rows,
            .grams = Matrix(given.size(), given.gram_size()),
            .centring = given.centring,
            .structure = given.structure,
            .log_determinants = rows.serial_log_determinants(),
            .intercept = given.intercept,
            .hidden_parameters = hidden_parameters};
  if (!likelihood.is_direct()) likelihood.take_positive_weights();
  if (!given.log_determinants.empty()) add_to(sums.log_determinants, given.log_determinants);
  Buffer<double> slopes;
  const auto working = use == WorkingUse::Search && !likelihood.is_direct() ? laplace_rows(likelihood, slopes)
                                                                            : rows.working_rows();
  rows.in_gram_parts(working, [&](backend::Rows<const double> part, Index first) {
    backend.download(sums.grams.row(first).data(), part.data, part.count * part.width * sizeof(double));
  });
  if (use == WorkingUse::Results || given.has_made_up_rows) return sums;
  const Location location = backend.on_host() ? Location::Host : Location::Device;
  const auto dealt = [&](std::span<const Index> places) {
    return centred_rows(Source<>(MatrixView::row_major(working.data, working.count, working.width, location)),
                        places, {});
  };
  sums.folds.add(job, backend, Source<>(MatrixView(given.kept.rows)),
                 {rows.design().order, rows.design().starts, sums.names}, dealt, Folds::Repeats::Apart);
  sums.folds.agree(job.ranks(), sums.width());
  return sums;
}

void set_deviance(const Job& job, Sums& sums, std::span<const Index> labels, const Regression& regression,
                  double deviance) {
  const ReducedDomains domains(job, sums);
  const VarianceComponents components = components_of(regression.variances);
  const auto weighted = domains.weighted(components.ratio, Partition(domains, labels));
  double squares = 0;
  for (Index s = 0; s < std::ssize(weighted.grams); ++s) {
    Dense residual(1, sums.width());
    residual << -as_dense(regression.coefficients).row(s), 1;
    squares +=
        sandwich(residual, s == 0 ? Dense(weighted.grams[s] + domains.within()) : weighted.grams[s])(0, 0);
  }
  const double own = domains.noise_log_determinant() + weighted.log_determinant + squares / components.noise +
                     static_cast<double>(domains.rows()) * std::log(2 * std::numbers::pi * components.noise);
  for (double& part : sums.log_determinants) part += (deviance - own) / static_cast<double>(domains.size());
}

Parameters parameters_of(const MixedLikelihood& likelihood, const Regression& regression,
                         const Eigen::VectorXd& all) {
  const MixedDesign& design = likelihood.rows().design();
  Parameters at{{factor_of(likelihood.terms()[0], components_of(regression.variances).ratio)}, {}, all};
  if (all.size() == 0) at.coefficients.setZero(design.coefficients());
  for (Index s = 0; s < design.subgroups; ++s)
    at.coefficients(design.places_of(s)) = as_vector(regression.coefficients.row(s));
  return at;
}

DomainLikelihood::DomainLikelihood(const Basis& basis, const ReducedDomains& domains)
    : basis_(basis),
      likelihood_(domains.job(), {basis.sums, domains.set().chosen, {}},
                  std::vector<Index>(domains.own_size()),
                  {.known = &basis.known, .nuisance = basis.nuisance}) {}

std::optional<backend::Rows<const double>> DomainLikelihood::records(const Eigen::VectorXd& global,
                                                                     const Dense& centres,
                                                                     const Dense& factor) {
  ResidentRows& rows = likelihood_.rows();
  const Index domains = rows.design().levels();
  const Index q = centres.cols();
  const Index width = centres.rows() * record();
  modes_.resize(centres.rows());
  if (records_.size() != domains * width) records_ = {backend(), domains * width};
  for (Index s = 0; s < centres.rows(); ++s) {
    Eigen::VectorXd coefficients(global.size() + q);
    coefficients << global, centres.row(s).transpose();
    std::swap(likelihood_.modes(), modes_[s]);
    const double deviance = likelihood_.deviance({{factor}, {}, coefficients});
    if (std::isfinite(deviance)) likelihood_.take_positive_weights();
    std::swap(likelihood_.modes(), modes_[s]);
    if (!std::isfinite(deviance)) return std::nullopt;
    const auto write = [&](backend::Rows<const double> part, Index first, Index column) {
      run(backend(),
          backend::CopyCells<double>{
              {part.data, part.width},
              {records_.data() + first * width + s * record() + column, part.count, width}},
          part.count, part.width);
    };
    Buffer<double> slopes;
    rows.in_gram_parts(laplace_rows(likelihood_, slopes),
                       [&](backend::Rows<const double> part, Index first) { write(part, first, 0); });
    write(likelihood_.equations().solve(slopes.data(), nullptr).rows(q), 0, record() - 1 - q);
    const Buffer<double> own(backend(), domains);
    run(backend(),
        backend::SumRows{{rows.level_sums().data, 2 * domains, 1},
                         {2 * domains, 2},
                         nullptr,
                         nullptr,
                         {own.data(), domains, 1}},
        domains);
    write(own.rows(1), 0, record() - 1);
  }
  return backend::Rows<const double>{records_.data(), domains, width};
}

Dense DomainLikelihood::deviances() const {
  const Index count = std::ssize(modes_);
  const Index domains = likelihood_.rows().design().levels();
  if (domains == 0) return Dense(0, count);
  return fetched(backend(), gathered(backend(), {records_.data() + record() - 1, count * record(), record()},
                                     domains, count)
                                .rows(count));
}

}  // namespace hetra::diffs
