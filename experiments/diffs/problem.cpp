#include "diffs/problem.hpp"

#include <cmath>
#include <numeric>

namespace hetra::experiments {
namespace {

enum class Share { Training, Validation, Test };

std::span<const Index> part(std::span<const Index> order, Share share) {
  const std::size_t test = order.size() / 5;
  const std::size_t validation = order.size() / 10;
  if (share == Share::Training) return order.first(order.size() - test - validation);
  return share == Share::Test ? order.last(test) : order.last(test + validation).first(validation);
}

}  // namespace

std::vector<Index> Domains::all() const {
  std::vector<Index> every(names.size());
  std::iota(every.begin(), every.end(), 0);
  return every;
}

diffs::Summaries Domains::summarise(const Context& context, std::span<const Index> some) const {
  diffs::Summaries summaries(terms);
  for (const Index domain : some) {
    const Matrix values = rows(domain);
    summaries.add(context, values, std::vector<Index>{0, values.rows()}, {&names[domain], 1});
  }
  return summaries;
}

Domains domains_of(const diffs::Simulation& simulation) {
  Domains domains{simulation.terms, {}, [&simulation](Index domain) { return simulation.rows(domain); }};
  for (Index domain = 0; domain < simulation.options.domains; ++domain)
    domains.names.push_back(std::to_string(domain));
  return domains;
}

Solution solution_of(const diffs::Fit& fit) {
  Solution solution{Dense(fit.subgroups.size(), fit.global.size() + fit.subgroups[0].coefficients.size()),
                    fit.subgroup_of};
  double* entry = solution.coefficients.data();
  for (const auto& subgroup : fit.subgroups) {
    for (const auto* coefficients : {&fit.global, &subgroup.coefficients}) {
      for (const auto& coefficient : *coefficients) *entry++ = coefficient.estimate;
    }
  }
  return solution;
}

Dense gram_of(const diffs::Summaries& summaries, Index domain) {
  const Index order = std::ssize(summaries.terms().global) + std::ssize(summaries.terms().varying) + 1;
  return Eigen::Map<const Dense>(summaries.gram(domain).data(), order, order);
}

double squared_error(const diffs::Summaries& summaries, Index domain,
                     const Eigen::RowVectorXd& coefficients) {
  Eigen::RowVectorXd contrast(coefficients.size() + 1);
  contrast << coefficients, -1;
  return (contrast * gram_of(summaries, domain)).dot(contrast);
}

Scored::Scored(const Context& context, diffs::Summaries of, const diffs::Variances& variances)
    : summaries(std::move(of)) {
  estimates = as_dense(estimate_domains(context, summaries, variances).coefficients)
                  .rightCols(std::ssize(summaries.terms().varying));
}

std::vector<Index> Scored::labels(const Solution& solution) const {
  std::vector<Index> nearest(estimates.rows());
  for (Index i = 0; i < estimates.rows(); ++i)
    (solution.coefficients.rightCols(estimates.cols()).rowwise() - estimates.row(i))
        .rowwise()
        .squaredNorm()
        .minCoeff(&nearest[i]);
  return nearest;
}

double Scored::mean_squared_error(const Solution& solution) const {
  const auto nearest = labels(solution);
  double total = 0;
  for (Index i = 0; i < summaries.domains(); ++i)
    total += squared_error(summaries, i, solution.coefficients.row(nearest[i]));
  return total / static_cast<double>(summaries.total_rows());
}

Problem::Problem(const Context& on, const Domains& domains, std::span<const Index> order,
                 const diffs::Variances& known)
    : context(on),
      variances(known),
      training(domains.summarise(on, part(order, Share::Training))),
      validation(on, domains.summarise(on, part(order, Share::Validation)), known),
      test(on, domains.summarise(on, part(order, Share::Test)), known) {}

Dense Problem::estimates() const {
  return as_dense(estimate_domains(context, training, variances).coefficients);
}

double Problem::bic(const Solution& solution) const {
  const auto parameters = static_cast<double>(global() + solution.coefficients.rows() * varying());
  const auto rows = static_cast<double>(validation.summaries.total_rows());
  return std::log(validation.mean_squared_error(solution)) +
         std::log(std::log(parameters)) * parameters * std::log(rows) / rows;
}

}  // namespace hetra::experiments
