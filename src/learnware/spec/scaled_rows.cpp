#include "learnware/spec/scaled_rows.hpp"

#include <algorithm>
#include <numeric>

namespace hetra::learnware {
namespace {

Index row_bytes(Index width) { return (width + 1) * static_cast<Index>(sizeof(double)); }

}  // namespace

ScaledTable::ScaledTable(const Job& job, const Source<>& table, std::span<const std::string> names,
                         std::span<const std::string> columns, const SpecOptions& options)
    : job_(job),
      table_(table),
      columns_(home(), match_columns(columns, names)),
      statistics_(job, table_, table_.picked(nullptr, columns_.data()), columns, options),
      divisors_(statistics_.scale),
      centres_(1, width()) {
  for (Index j = 0; j < width(); ++j) {
    // A column that varies in too few rows has no scale but theirs, and counts as constant.
    if (options.scaling == Scaling::Auto && statistics_.deviation[j] == 0) divisors_[j] = 0;
    low_.push_back((statistics_.low[j] - statistics_.mean[j]) / statistics_.scale[j]);
    high_.push_back((statistics_.high[j] - statistics_.mean[j]) / statistics_.scale[j]);
  }
}

Index ScaledTable::missing_cells() const {
  return statistics_.rows * width() -
         static_cast<Index>(std::accumulate(statistics_.present.begin(), statistics_.present.end(), 0.0));
}

double ScaledTable::variance() const {
  double total = 0;
  for (Index j = 0; j < width(); ++j) total += std::pow(statistics_.deviation[j] / statistics_.scale[j], 2);
  return total;
}

RowOrder ScaledTable::order(Random& random) const {
  // The projection wraps around some hundred times over the table: often enough to look random.
  const double length = 256 / std::sqrt(static_cast<double>(width()));
  Normal normal;
  std::vector<double> direction(width());
  for (Index j = 0; j < width(); ++j) {
    const double weight = length * normal(random);
    if (statistics_.deviation[j] > 0) direction[j] = weight / statistics_.deviation[j];
  }
  std::vector<double> fractions(table_.rows);
  if (table_.rows > 0) {
    const Output<> out(home(), fractions);
    home().run_grid(
        backend::RowKeys{table_.picked(nullptr, columns_.data()), Input<>(home(), statistics_.mean).data(),
                         Input<>(home(), direction).data(), width(), out.data()},
        table_.rows, 1);
    out.fetch();
  }
  return order_rows(job_.ranks(), fractions);
}

backend::Buffer<double> ScaledTable::unfilled_rows(std::span<const Index> numbers) const {
  const Index count = std::ssize(numbers);
  backend::Buffer<double> scaled(home(), count * width());
  home().run_grid(
      backend::ScaleCells{table_.picked(backend::Buffer<Index>(home(), numbers).data(), columns_.data()),
                          Input<>(home(), statistics_.mean).data(),
                          Input<>(home(), divisors_).data(),
                          {scaled.data(), count, width()}},
      count, width());
  return scaled;
}

backend::Buffer<double> ScaledTable::rows(std::span<const Index> numbers) const {
  auto scaled = unfilled_rows(numbers);
  const Index count = std::ssize(numbers);
  if (missing_cells() > 0)
    home().run_grid(backend::FillMissing{{scaled.data(), count, width()}, Input<>(home(), centres_).rows()},
                    count, 1);
  return scaled;
}

Matrix ScaledTable::rows_on_host(std::span<const Index> numbers) const {
  Matrix found(std::ssize(numbers), width());
  const Index most = job_.rows_at_once(row_bytes(width()));
  for (Index first = 0; first < found.rows(); first += most)
    rows(numbers.subspan(first, std::min(most, found.rows() - first))).download(found.row(first).data());
  return found;
}

Matrix ScaledTable::rows_to_cluster(std::span<const Index> numbers) const {
  Matrix found = rows_on_host(numbers);
  for (Index j = 0; j < width(); ++j) {
    const double step = step_for(high_[j] - low_[j], 36);
    for (Index i = 0; i < found.rows(); ++i)
      found(i, j) = snapped(backend::clamped(found(i, j), low_[j], high_[j]), step);
  }
  return found;
}

void ScaledTable::describe_cells(const Matrix& points, std::span<const Index> numbers,
                                 std::span<const Index> point_of, Spec& spec) const {
  // A row of squared misses for each column, and then one of counts.
  Matrix sums(width() + 1, points.rows());
  for (const Index point : point_of) ++sums(width(), point);
  // On the host, short parts use the same memory again.
  const Index most =
      std::min<Index>(job_.rows_at_once(row_bytes(width())), home().on_host() ? 1 << 14 : 1 << 18);
  for (Index first = 0; first < std::ssize(numbers); first += most) {
    const Index count = std::min(most, std::ssize(numbers) - first);
    const backend::Chunks chunks = chunks_of(count, 16 * points.rows());
    Matrix found(chunks.size(), width() * points.rows());
    const Output<> out(home(), found);
    home().run_grid(backend::SumMisses{unfilled_rows(numbers.subspan(first, count)).rows(width()),
                                       Input<>(home(), points).rows(),
                                       chunks,
                                       backend::Buffer<Index>(home(), point_of.subspan(first, count)).data(),
                                       Input<>(home(), low_).data(),
                                       Input<>(home(), high_).data(),
                                       {out.data(), found.rows(), found.columns()}},
                    chunks.size(), width());
    out.fetch();
    for (Index chunk = 0; chunk < found.rows(); ++chunk)
      std::transform(found.row(chunk).begin(), found.row(chunk).end(), sums.data(), sums.data(), std::plus());
  }
  job_.ranks().sum(sums);

  spec.support.assign(sums.row(width()).begin(), sums.row(width()).end());
  spec.breadth.assign(points.rows(), 0);
  double total = 0;
  for (Index j = 0; j < width(); ++j) {
    const double squares = std::accumulate(sums.row(j).begin(), sums.row(j).end(), 0.0);
    spec.spread.push_back(statistics_.scale[j] * std::sqrt(squares / statistics_.present[j]));
    total += squares;
    for (Index p = 0; p < points.rows(); ++p) spec.breadth[p] += sums(j, p);
  }
  for (Index p = 0; p < points.rows(); ++p) {
    const double expected = total * sums(width(), p) / static_cast<double>(statistics_.rows);
    spec.breadth[p] = expected > 0 ? spec.breadth[p] / expected : 1;
  }
}

Matrix ScaledTable::in_own_units(Matrix points) const {
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.columns(); ++j)
      points(i, j) = statistics_.mean[j] + statistics_.scale[j] * points(i, j);
  }
  return points;
}

ScaledRows::ScaledRows(const ScaledTable& table, RowOrder order) : table_(table), order_(std::move(order)) {
  const Index count = std::ssize(order_.numbers);
  if (count > 0 && count <= 2 * job().rows_at_once(row_bytes(table.width())))
    resident_ = stage(order_.numbers);
}

backend::Buffer<double> ScaledRows::stage(std::span<const Index> numbers) const {
  auto rows = table_.rows(numbers);
  if (&table_.home() == &job().backend()) return rows;
  return {job().backend(), std::span<const double>(rows.data(), rows.size())};
}

void ScaledRows::for_each_part(const std::function<void(backend::Rows<const double>, Index)>& visit,
                               const std::function<void()>& finish) const {
  if (resident_) {
    visit(resident_->rows(table_.width()), 0);
    return finish();
  }
  const std::span<const Index> numbers = order_.numbers;
  in_parts(
      job().backend(), std::ssize(numbers), job().rows_at_once(row_bytes(table_.width())),
      [&](Index first, Index count) { return stage(numbers.subspan(first, count)); },
      [&](const backend::Buffer<double>& part, Index first) { visit(part.rows(table_.width()), first); },
      finish);
}

std::vector<Index> ScaledRows::nearest_points(const Matrix& points) const {
  if (points == last_points_) return last_nearest_;
  std::vector<Index> point_of;
  for_each_part([&](backend::Rows<const double> part, Index /*first*/) {
    const auto found = nearest(job().backend(), part, points).centres;
    point_of.insert(point_of.end(), found.begin(), found.end());
  });
  last_points_ = points;
  return last_nearest_ = std::move(point_of);
}

Matrix ScaledRows::on_host(std::span<const Index> positions) const {
  std::vector<Index> numbers(positions.size());
  std::transform(positions.begin(), positions.end(), numbers.begin(),
                 [&](Index at) { return order_.numbers[at]; });
  return table_.rows_on_host(numbers);
}

}  // namespace hetra::learnware
