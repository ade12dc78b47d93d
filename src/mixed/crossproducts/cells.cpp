// A cell's sums are those of a few made-up rows: its mean, plus and minus each column of a root of its
// covariance. The fit of such rows is that of the true ones, once it is told how many those were.
#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "mixed/crossproducts/sums.hpp"
#include "mixed/model/observations.hpp"
#include "numerics/linear_algebra.hpp"

namespace hetra::diffs {
namespace {

/// Rows that have this Gram matrix when they share `weight` equally. `ones` is the intercept, or -1.
Dense made_up_rows(Dense gram, Index ones, double weight) {
  const Eigen::VectorXd squares = gram.diagonal();
  const Eigen::RowVectorXd mean =
      ones < 0 ? Eigen::RowVectorXd::Zero(gram.rows()).eval() : gram.row(ones) / weight;
  gram -= weight * mean.transpose() * mean;
  Dense roots(gram.rows(), gram.rows());
  Index rank = 0;
  for (Index k = 0; k < gram.rows(); ++k) {
    // Only rounding is left of a column that is constant in the cell.
    if (gram(k, k) > 1e-14 * squares[k]) {
      roots.row(rank) = gram.row(k) / std::sqrt(gram(k, k));
      gram -= roots.row(rank).transpose() * roots.row(rank);
      ++rank;
    } else {
      roots.col(k).head(rank) *=
          static_cast<double>(roots.col(k).head(rank).squaredNorm() > 1e-14 * squares[k]);
    }
    gram.row(k).setZero();
    gram.col(k).setZero();
  }
  Dense rows = mean.replicate(std::max<Index>(1, 2 * rank), 1);
  const double scale = std::sqrt(static_cast<double>(rank) / weight);
  rows.topRows(rank) += scale * roots.topRows(rank);
  rows.bottomRows(rank) -= scale * roots.topRows(rank);
  return rows;
}

}  // namespace

Summaries from_cells(const Context& context, const Summaries& cells, Terms terms, Levels domains,
                     std::vector<Factor> factors) {
  const Sums& given = cells.sums();
  auto known = given.terms.global;
  known.insert(known.end(), given.terms.varying.begin(), given.terms.varying.end());
  const auto columns_of = [&](std::vector<std::string> names, const std::vector<std::string>& more) {
    names.insert(names.end(), more.begin(), more.end());
    std::vector<Index> columns;
    columns.reserve(names.size());
    for (const std::string& name : names) columns.push_back(std::ranges::find(known, name) - known.begin());
    require(std::ranges::count(columns, std::ssize(known)) == 0, "the cells need all the model's terms");
    return columns;
  };
  Observations of_cells{Matrix(given.size(), 1), std::move(domains), std::move(factors)};
  for (Factor& factor : of_cells.factors) factor.values = Matrix(given.size(), factor.width());
  validate(of_cells, {});

  Matrix all(0, given.width());
  std::vector<Index> cell_of;
  std::vector<double> weights;
  for (Index cell = 0; cell < given.size(); ++cell) {
    const Dense gram = unpack_symmetric(given.grams.row(cell).data(), given.width());
    const double weight = given.intercept < 0 ? 1 : gram(given.intercept, given.intercept);
    Dense rows = made_up_rows(gram, given.intercept, weight);
    if (!given.centring.origin.empty()) rows.rowwise() += as_vector(given.centring.origin).transpose();
    for (Index i = 0; i < rows.rows(); ++i) all.append_row(std::span(&rows(i, 0), rows.cols()));
    cell_of.resize(all.rows(), cell);
    weights.resize(all.rows(), weight / static_cast<double>(rows.rows()));
  }
  Observations rows = picked(of_cells, cell_of);
  auto columns = columns_of(terms.global, terms.varying);
  columns.push_back(given.width() - 1);
  rows.rows = to_matrix(as_dense(all)(Eigen::all, columns));
  rows.domains.names = of_cells.domains.names;
  rows.weights = std::move(weights);
  for (std::size_t t = 0; t < rows.factors.size(); ++t) {
    rows.factors[t].levels.names = of_cells.factors[t].levels.names;
    rows.factors[t].values = to_matrix(as_dense(all)(Eigen::all, columns_of(rows.factors[t].terms, {})));
  }
  Summaries made_up(std::move(terms), given.structure);
  made_up.add(context, std::move(rows));

  Sums sums = made_up.sums();
  sums.has_made_up_rows = true;
  std::ranges::fill(sums.rows, 0);
  sums.log_determinants.assign(sums.size(), 0);
  renumber(of_cells.domains, sums.names);
  for (Index cell = 0; cell < given.size(); ++cell) {
    const Index domain = of_cells.domains.of_row[cell];
    sums.rows[domain] += given.rows[cell];
    sums.log_determinants[domain] += given.log_determinants.empty() ? 0 : given.log_determinants[cell];
  }
  return Summaries(std::move(sums));
}

}  // namespace hetra::diffs
