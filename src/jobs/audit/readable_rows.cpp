#include "jobs/audit/readable_rows.hpp"

#include "support/thin_sums.hpp"

namespace hetra::jobs {
namespace {

/// Of no rows, in the columns [X Z y].
Table table_of(const diffs::Terms& terms, const io::Design& design) {
  Table table{terms.global, Matrix(0, terms.size() + 1)};
  table.columns.insert(table.columns.end(), terms.varying.begin(), terms.varying.end());
  table.columns.push_back(design.formula.empty() ? design.response
                                                 : io::formula_columns(design.formula).values.at(0));
  return table;
}

/// If only row r departs from a column's usual value, by d, then that column less the usual one has the
/// products d r.
void add_singled_out(const diffs::DomainSums::Part& part, const diffs::Centring& centring, Matrix& rows) {
  const RowSums sums(part.gram, part.rows, centring);
  for (Index k = 0; k < sums.width() && sums.ones() >= 0; ++k) {
    const auto [count, usual] =
        part.rows == 1 ? RowSums::Minority{k == sums.ones() ? 1.0 : 0, 0} : sums.minority(k);
    if (count != 1) continue;
    const auto product = [&, shift = usual](Index j) {
      return sums.at(k, j) - shift * sums.at(sums.ones(), j);
    };
    std::vector<double> row(sums.width());
    for (Index j = 0; j < sums.width(); ++j) row[j] = product(j) / product(sums.ones()) + sums.origin(j);
    if (std::isfinite(row[0])) rows.append_row(row);
  }
}

}  // namespace

Table rows_in_sums(const io::RegressionData& part) {
  Table found = table_of(part.summaries.terms(), part.design);
  const diffs::Centring centring = part.summaries.mean_centring();
  for (Index i = 0; i < part.summaries.domains(); ++i) {
    const diffs::DomainSums sums = part.summaries.sums_of(i, centring);
    add_singled_out(sums.all, centring, found.values);
    for (const auto& third : sums.thirds) add_singled_out(third, centring, found.values);
  }
  return found;
}

Table rows_in_regression(const io::RegressionModel& stored) {
  const diffs::Model& model = stored.model;
  Table found = table_of(model.terms, stored.design);
  for (const Matrix& series : model.series) {
    for (Index i = 0; i < series.rows(); ++i)
      found.values.append_row(series.row(i).subspan(1, model.terms.size() + 1));
  }
  const Index width = model.terms.size() + 1;
  const Index ones = std::ranges::find(found.columns, "(Intercept)") - found.columns.begin();
  // A weight cancels, so under weights any product may be one row's. The response is then a working one.
  const bool is_weighted = !diffs::traits_of(model.family).has_noise || !stored.design.weights.empty();
  std::vector origin = model.centring.origin;
  origin.resize(width);
  if (!diffs::traits_of(model.family).has_noise) origin.back() = NAN;
  for (Index i = 0; i < model.products.rows() && ones < width; ++i) {
    if (is_weighted && model.support.rows() > 0 && model.support(i, 0) > 1) continue;
    for (auto rest = model.products.row(i); !rest.empty(); rest = rest.subspan(width)) {
      if (rest[ones] == 0 || (!is_weighted && std::abs(rest[ones] - 1) > 1e-9)) continue;
      std::vector row = origin;
      for (Index j = 0; j < width; ++j) row[j] += rest[j] / rest[ones];
      found.values.append_row(row);
    }
  }
  return found;
}

Table origin_of(const io::RegressionModel& stored) {
  const Table all = table_of(stored.model.terms, stored.design);
  const auto& origin = stored.model.centring.origin;
  Table found;
  std::vector<double> values;
  for (std::size_t j = 0; j < origin.size(); ++j) {
    if (origin[j] == 0) continue;
    found.columns.push_back(all.columns[j]);
    values.push_back(origin[j]);
  }
  found.values = Matrix(MatrixView::row_major(values.data(), values.empty() ? 0 : 1, std::ssize(values)));
  return found;
}

Table rows_in_predictor(const learnware::Predictor& predictor) {
  if (!predictor.parameters.contains("centres")) return {};
  Table found{predictor.columns, predictor.parameters.at("centres"), predictor.categories};
  const auto scaling = predictor.parameters.find("input_scaling");
  if (scaling == predictor.parameters.end() || scaling->second.rows() != 2 ||
      scaling->second.columns() != found.values.columns() ||
      found.values.columns() != std::ssize(found.columns))
    throw DataError("the predictor's centres do not fit its columns");
  for (Index i = 0; i < found.values.rows(); ++i) {
    for (Index j = 0; j < found.values.columns(); ++j) {
      double& value = found.values(i, j);
      // Far values were stored as 6 deviations.
      value = std::abs(value) == 6 ? NAN : scaling->second(0, j) + scaling->second(1, j) * value;
    }
  }
  return found;
}

}  // namespace hetra::jobs
