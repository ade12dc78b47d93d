// The E step of shared/mixture_tasks.hpp. Distances and scores have a domain in each lane. The weighted sums
// of the records are one matrix product for a batch of domains, which reads the records where they lie.
#include <vector>

#include "cpu/blocked_tasks.hpp"
#include "cpu/exponential.hpp"
#include "cpu/lanes.hpp"
#include "cpu/prefetcher.hpp"

namespace hetra::backend::cpu {
namespace {

class MixtureAdder {
 public:
  explicit MixtureAdder(const MixtureSums& task)
      : task_(task),
        q_(task.components.q),
        count_(task.components.count),
        size_(record_size(q_)),
        groups_(std::clamp(4096 / size_ / kGroup, 4, 64 / kGroup)),
        chunks_(static_cast<int>(ceil_div(likelihood_size(q_), kGroup))),
        weighted_(count_ + static_cast<int>(task.detailed)),
        spread_rows_(task.detailed ? static_cast<int>(round_up(q_, kSide)) : 0),
        multipliers_(Index{chunks_} * count_ * kGroup),
        centres_(count_, q_),
        record_(1, likelihood_size(q_)),
        work_(kWorkRows, count_),
        weights_(round_up(weighted_, kTileRows), groups_),
        totals_(round_up(weighted_, kTileRows), round_up(size_, kGroup)),
        scores_(Index{count_} * spread_rows_, groups_),
        spreads_(Index{count_} * spread_rows_, spread_rows_) {
    for (int s = 0; s < count_; ++s) {
      std::copy_n(task.components.centres + Index{s} * q_, q_, centres_[s]);
      for (int at = 0; at <= size_; ++at) {
        const int chunk = at / kGroup;
        multipliers_[(chunk * count_ + s) * kGroup + at - chunk_start(chunk)] = weights_of(s)[at];
      }
    }
    for (int i = 0; i < spread_rows_; ++i) {
      for (int j = 0; j < q_; ++j) places_.push_back(symmetric(std::min(i, q_ - 1), j));
    }
    for (int g = 0; task.detailed && g < groups_; ++g) weights_[count_][g] += 1;
  }

  [[nodiscard]] Index batch() const { return Index{groups_} * kGroup; }

  /// The rows are followed by `kGroup` values that may be read, and by `coming` more rows.
  void add(Rows<const double> rows, Index coming) {
    const int groups = static_cast<int>(ceil_div(rows.count, kGroup));
    Prefetcher next(rows[rows.count], coming * rows.width, Index{groups} * chunks_);
    if (rows.count % kGroup != 0) zeros_.resize(rows.width);
    for (int g = 0; g < groups; ++g) {
      const Index first = Index{g} * kGroup;
      find_distances(group_of(rows, nullptr, first, rows.count - first, std::as_const(zeros_).data()), next);
      weigh(g);
      if (task_.detailed) find_scores(g);
    }
    add_records(rows);
    if (task_.detailed) add_spreads(groups);
  }

  void write(double* sums) {
    sums[0] = sum_lanes<double>(log_likelihood_);
    for (int s = 0; s < count_; ++s) {
      double* own = std::copy_n(totals_[s], size_, sums + 1 + Index{s} * task_.stride());
      *own++ = sum_lanes<double>(work_[kCounts][s]);
      if (!task_.detailed) continue;
      for (int i = 0; i < q_; ++i) {
        for (int j = 0; j <= i; ++j) *own++ = sum_lanes<double>(spreads_[s * spread_rows_ + i][j]);
      }
      *own = sum_lanes<double>(work_[kLogRests][s]);
    }
    if (task_.detailed) std::copy_n(totals_[count_], triangle(q_), sums + 1 + Index{count_} * task_.stride());
  }

 private:
  // The rows of `work_`, each with an entry for each component.
  static constexpr int kDistances = 0, kShares = 1, kCounts = 2, kLogRests = 3, kWorkRows = 4;

  /// The last chunk overlaps the one before it, so that it ends with the record.
  [[nodiscard]] int chunk_start(int chunk) const {
    return std::min(chunk * kGroup, likelihood_size(q_) - kGroup);
  }
  [[nodiscard]] const double* weights_of(int s) const {
    return task_.components.weights + Index{s} * task_.components.weights_each();
  }

  void find_distances(const Group<const double>& rows, Prefetcher& next) {
    Lanes* distances = work_[kDistances];
    Lanes* record = record_[0];
    const int count = count_;
    const int first_kept = task_.detailed ? 0 : size_ - kGroup;
    std::fill_n(distances, count, Lanes{});
    const double* multipliers = multipliers_.data();
    for (int chunk = 0, chunks = chunks_; chunk < chunks; ++chunk) {
      next.take_turn();
      const int at = chunk_start(chunk);
      const LaneSquare square = square_at(rows, at);
      for (int s = 0; s < count; ++s, multipliers += kGroup) {
        std::array<Lanes, 2> sums{square[0] * multipliers[0], distances[s]};
#pragma GCC unroll 8
        for (int k = 1; k < kGroup; ++k) sums[k % 2] += square[k] * multipliers[k];
        distances[s] = sums[0] + sums[1];
      }
      if (at < first_kept) continue;
#pragma GCC unroll 8
      for (int k = 0; k < kGroup; ++k) record[at + k] = square[k];
    }
  }

  void weigh(int group) {
    const Lanes* last = record_[0] + size_;
    Lanes* distances = work_[kDistances];
    Lanes* shares = work_[kShares];
    const double nu = task_.components.tails.degrees_of_freedom;
    const Lanes power = nu + last[kRecordRank];
    Lanes top = Lanes{} - HUGE_VAL;
    for (int s = 0; s < count_; ++s) {
      const Lanes distance = distances[s] = distances[s] > 0 ? distances[s] : Lanes{};
      shares[s] =
          weights_of(s)[size_ + 1] - 0.5 * (nu == 0 ? distance : power * logarithm(1 + distance / nu));
      top = shares[s] > top ? shares[s] : top;
    }
    Lanes total{};
    for (int s = 0; s < count_; ++s) {
      const Lanes gap = shares[s] - top;
      total += shares[s] = exp_of_negative(gap > kLeastLogShare ? gap : Lanes{} + kLeastLogShare);
    }
    log_likelihood_ += last[kRecordOne] * (top + logarithm(total) - 0.5 * last[kRecordLogDeterminant]);
    const Lanes inverse = 1 / total;
    for (int s = 0; s < count_; ++s) {
      const Lanes share = shares[s] * inverse;
      weights_[s][group] = nu == 0 ? share : share * power / (nu + distances[s]);
      work_[kCounts][s] += last[kRecordOne] * share;
      if (task_.detailed) work_[kLogRests][s] += last[kRecordOne] * logarithm(kJustOverOne - share);
    }
  }

  void find_scores(int group) {
    const Lanes* record = record_[0];
    for (int top = 0; top < q_; top += kSide) {
      const int* places = places_.data() + Index{top} * q_;
      for (int first = 0; first < count_; first += kSide) {
        LaneBlock block;
        block.for_each([&](int i, int /*j*/, Lanes& entry) { entry = record[triangle(q_) + top + i]; });
        block.add<true>(
            0, q_, [=, q = q_](int i, Index k) { return record[places[Index{i} * q + k]]; },
            rows_from(centres_.view(), first));
        block.for_each([&](int i, int j, Lanes& entry) {
          if (first + j < count_) scores_[(first + j) * spread_rows_ + top + i][group] = entry;
        });
      }
    }
  }

  void add_records(Rows<const double> rows) {
    const Index weights_step = weights_.view().width * kGroup;
    for (Index left = 0; left < size_; left += kWidestTile * kGroup) {
      for (Index top = 0; top < weighted_; top += kTileRows) {
        with_tile<double>(ceil_div(size_ - left, kGroup), [&](auto tile) {
          tile.add_product(reinterpret_cast<const double*>(weights_[top]), weights_step, 1, rows.data + left,
                           rows.width, rows.count);
          tile.add_to(totals_[top] + left, totals_.view().width);
        });
      }
    }
  }

  void add_spreads(int groups) {
    for (int s = 0; s < count_; ++s) {
      const int first = s * spread_rows_;
      for (int top = 0; top < q_; top += kSide) {
        const auto weighted = [scores = rows_from(scores_.view(), first + top), weights = weights_[s]](
                                  int i, Index g) { return weights[g] * scores(i, g); };
        for (int left = 0; left <= top; left += kSide) {
          LaneBlock block;
          block.read(spreads_.view(), first + top, left);
          block.add(0, groups, weighted, rows_from(scores_.view(), first + left));
          block.write(spreads_.view(), first + top, left);
        }
      }
    }
  }

  const MixtureSums& task_;
  int q_, count_, size_;
  int groups_;       ///< in a batch: fewer if their records would not stay in the cache
  int chunks_;       ///< of a record
  int weighted_;     ///< sums of the records: one for each component, and in detail one without weights
  int spread_rows_;  ///< for each component
  std::vector<double> multipliers_;  ///< for each chunk and component
  std::vector<int> places_;          ///< of A's entries in a record
  std::vector<double> zeros_;
  Padded<double> centres_;
  Padded<Lanes> record_, work_, weights_;
  Padded<double> totals_;
  Padded<Lanes> scores_, spreads_;
  Lanes log_likelihood_{};
};

}  // namespace

[[gnu::flatten]] void sum_blocked(const MixtureSums& task, Rows<const double> rows, const Index* members,
                                  const Piece& piece, double* sums) {
  MixtureAdder adder(task);
  std::vector<double> copy;
  const Index end = piece.begin + piece.count;
  for (Index first = piece.begin; first < end; first += adder.batch()) {
    const Index count = std::min(adder.batch(), end - first);
    const bool is_in_place = members == nullptr && first + count < rows.count;
    if (!is_in_place) copy.resize(count * rows.width + kGroup);
    for (Index i = 0; !is_in_place && i < count; ++i)
      std::copy_n(rows[members != nullptr ? members[first + i] : first + i], rows.width,
                  &copy[i * rows.width]);
    adder.add({is_in_place ? rows[first] : copy.data(), count, rows.width},
              is_in_place ? std::min(adder.batch(), end - first - count) : 0);
  }
  adder.write(sums);
}

}  // namespace hetra::backend::cpu
