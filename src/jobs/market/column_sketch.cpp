#include "jobs/market/column_sketch.hpp"

#include <algorithm>
#include <numeric>

namespace hetra::jobs {
namespace {

constexpr Index kSketchedRows = 2000;
constexpr std::size_t kMostSketched = 300;

}  // namespace

Sketches sketches_of(const learnware::Spec& spec) {
  const auto weights =
      spec.support.empty() ? spec.weights : std::vector<double>(spec.support.begin(), spec.support.end());
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto category = match_categories(spec.columns, spec.categories);
  Sketches all;
  for (const std::string& name : spec.categories) all.push_back({name});
  for (Index j = 0; j < std::ssize(spec.columns); ++j) {
    double mean = 0;
    for (Index b = 0; b < spec.points.rows(); ++b) mean += weights[b] / total * spec.points(b, j);
    if (category[j] < 0) {
      all.push_back({spec.columns[j], mean, spec.deviation[j]});
    } else {
      ColumnSketch& own = all[category[j]];
      own.levels[spec.columns[j].substr(own.name.size() + 1)] = mean;
    }
  }
  return all;
}

void Sketcher::watch(std::string name, Index place, bool is_category) {
  if (columns_.size() < kMostSketched) columns_.push_back({std::move(name), place, is_category});
}

void Sketcher::add(const io::Batch& batch) {
  const Index rows = std::min(batch.rows(), kSketchedRows - rows_);
  rows_ += rows;
  for (Column& column : columns_) {
    try {
      for (Index row = 0; row < rows; ++row) {
        if (batch.is_missing(row, column.place)) continue;
        const double number = column.is_category ? NAN : batch.number_or_nan(row, column.place);
        if (std::isfinite(number)) {
          column.numbers.push_back(number);
        } else {
          ++column.words;
          ++column.counts[std::string(batch.text(row, column.place))];
        }
      }
    } catch (const DataError&) {
      column.numbers.clear();  // such as nested values, which leave only the name to go by
    }
  }
}

Sketches Sketcher::sketches() const {
  Sketches all;
  for (const Column& column : columns_) {
    ColumnSketch& own = all.emplace_back(ColumnSketch{column.name});
    const auto count = static_cast<double>(column.numbers.size());
    if (column.words >= count) {
      for (const auto& [level, rows] : column.counts) own.levels[level] = rows / column.words;
      continue;
    }
    own.mean = std::accumulate(column.numbers.begin(), column.numbers.end(), 0.0) / count;
    double squares = 0;
    for (const double number : column.numbers) squares += (number - own.mean) * (number - own.mean);
    own.deviation = std::sqrt(squares / count);
  }
  return all;
}

}  // namespace hetra::jobs
