#include "learnware/spec/column_statistics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/packet.hpp"

namespace hetra::learnware {
namespace {

/// Passes over one rank's rows, whose results are combined over all ranks.
class Passes {
 public:
  Passes(const Job& job, const Source<>& table, backend::Picked<double> source)
      : ranks_(job.ranks()),
        home_(job.home(table.location)),
        source_(source),
        rows_(table.rows),
        width_(table.columns) {}

  /// Sets the counts, and the bounds from each column's k-th lowest and highest value.
  void find_bounds(Index k, ColumnStatistics& statistics) const {
    const backend::Chunks chunks = chunks_of(rows_, 1024 + 16 * k);
    const Matrix found = by_chunk(chunks, 2 * k + 1, [&](backend::Rows<double> out) {
      return backend::FindExtremes{source_, chunks, k, out};
    });
    // A list for each end of each column.
    std::vector<std::vector<double>> ends(2 * width_);
    statistics.present.assign(width_, 0);
    for (Index chunk = 0; chunk < found.rows(); ++chunk) {
      for (Index j = 0; j < width_; ++j) {
        const auto own = found.row(chunk).subspan(j * (2 * k + 1), 2 * k + 1);
        keep_least(ends[2 * j], own.first(k), k);
        keep_least(ends[2 * j + 1], own.subspan(k, k), k);
        statistics.present[j] += own.back();
      }
    }
    ranks_.sum(statistics.present);
    const auto everyones = all_values(ranks_, ends);
    for (Index at = 0; at < 2 * width_; ++at) {
      ends[at].clear();
      for (const auto& lists : everyones) keep_least(ends[at], lists[at], k);
    }
    for (Index j = 0; j < width_; ++j) {
      const double low = ends[2 * j].back();
      const double high = -ends[2 * j + 1].back();
      statistics.low.push_back(low - std::abs(high - low) / 2);
      statistics.high.push_back(high + std::abs(high - low) / 2);
    }
  }

  /// For each column the mean of ((clamped value - centre) / (high - low))^power.
  [[nodiscard]] std::vector<double> mean_powers(const ColumnStatistics& statistics,
                                                std::span<const double> centre, int power) const {
    const backend::Chunks chunks = chunks_of(rows_);
    const Input<> low(home_, statistics.low);
    const Input<> high(home_, statistics.high);
    const Input<> about(home_, centre);
    const Matrix found = by_chunk(chunks, 2, [&](backend::Rows<double> out) {
      return backend::SumPowers{source_, chunks, low.data(), high.data(), about.data(), power, out};
    });
    // Each whole number goes as two parts, so that their totals stay exact in double.
    constexpr double kSplit = 0x1p24;
    Matrix parts(width_, 4);
    for (Index chunk = 0; chunk < found.rows(); ++chunk) {
      for (Index at = 0; at < 2 * width_; ++at) {
        const double upper = std::floor(found(chunk, at) / kSplit);
        parts.data()[2 * at] += upper;
        parts.data()[2 * at + 1] += found(chunk, at) - upper * kSplit;
      }
    }
    ranks_.sum(parts);
    std::vector<double> means(width_);
    for (Index j = 0; j < width_; ++j) {
      const double whole = parts(j, 0) * kSplit + parts(j, 1);
      const double fraction = (parts(j, 2) * kSplit + parts(j, 3)) / backend::SumPowers::kUnit;
      means[j] = (whole + fraction) / backend::SumPowers::kUnit / statistics.present[j];
    }
    return means;
  }

 private:
  static void keep_least(std::vector<double>& least, std::span<const double> more, Index k) {
    least.insert(least.end(), more.begin(), more.end());
    if (least.empty()) return;
    std::nth_element(least.begin(), least.begin() + k - 1, least.end());
    least.resize(k);
  }

  template <class MakeTask>
  [[nodiscard]] Matrix by_chunk(backend::Chunks chunks, Index results_each, const MakeTask& make_task) const {
    Matrix found(chunks.size(), width_ * results_each);
    if (rows_ == 0) return found;
    const Output<> out(home_, found);
    home_.run_grid(make_task({out.data(), found.rows(), found.columns()}), found.rows(), width_);
    out.fetch();
    return found;
  }

  Communicator& ranks_;
  backend::Backend& home_;
  backend::Picked<double> source_;
  Index rows_, width_;
};

}  // namespace

ColumnStatistics::ColumnStatistics(const Job& job, const Source<>& table, backend::Picked<double> source,
                                   std::span<const std::string> names, const SpecOptions& options)
    : rows(job.ranks().total(table.rows)) {
  const Passes passes(job, table, source);
  // In a short table the two ends would meet, and every column would look constant.
  passes.find_bounds(std::min(options.min_support, 1 + rows / 4), *this);
  for (Index j = 0; j < table.columns; ++j) {
    if (present[j] >= static_cast<double>(options.min_support)) continue;
    throw DataError(fmt::format("the column '{}' has a value in {:.0f} rows, and needs {}; leave it out",
                                names[j], present[j], options.min_support));
  }
  mean = passes.mean_powers(*this, low, 1);
  for (Index j = 0; j < table.columns; ++j) mean[j] = low[j] + mean[j] * (high[j] - low[j]);
  const auto second = passes.mean_powers(*this, mean, 2);
  const auto fourth = passes.mean_powers(*this, mean, 4);
  for (Index j = 0; j < table.columns; ++j) {
    const double range = high[j] - low[j];
    deviation.push_back(second[j] > 0 ? range * std::sqrt(second[j]) : 0);
    // For a normal column sqrt(m4 / 3 m2) is the deviation. For a rare indicator it is 0.58, where the
    // deviation would make each of its rows an outlier.
    const bool is_scaled = options.scaling == Scaling::Auto && deviation[j] > 0;
    scale.push_back(is_scaled ? range * std::sqrt(fourth[j] / second[j] / 3) : 1);
  }
}

}  // namespace hetra::learnware
