// Batches of responses: their draws, and their whole fits.
#include <numeric>

#include "check/probes.hpp"

namespace hetra::backend::check {
namespace {

// More levels than a warp has members, and more responses than a vector has lanes.
constexpr int kBatchLevels = 34;
constexpr int kBatchResponses = 9;
constexpr int kCrossedLevels = 3;

/// Every row has two fixed columns, and perhaps a level of a crossed term. The leading effects have one
/// variance.
class BatchCase {
 public:
  BatchCase(Backend& backend, Family family, int effects, bool is_crossed)
      : backend_(backend),
        q_(effects),
        entries_(is_crossed ? 1 : 0),
        level_rows_(effects + 3),
        rows_(kBatchLevels * level_rows_),
        family_(family),
        values_(numbers_.between(-1, 1, rows_ * (q_ + entries_ + 2))) {
    for (Index i = 0; i < rows_; ++i) {
      double* row = &values_[i * (q_ + entries_ + 2)];
      row[0] = row[q_] = row[q_ + entries_] = 1;
      slots_.push_back(static_cast<std::int32_t>(i % kCrossedLevels));
    }
    for (Index level = 0; level <= kBatchLevels; ++level) {
      starts_.push_back(level * level_rows_);
      column_starts_.push_back(std::ssize(columns_));
      for (int k = 0; k < entries_ * kCrossedLevels + 2; ++k) columns_.push_back(k);
    }
    for (int k = 0; k < q_ * q_; ++k) variable_of_.push_back(k % (q_ + 1) == 0 ? 0 : -1);
    variable_of_.push_back(1);
  }

  /// The results but for the sums of Pearson's, which are much larger than the others.
  Answers fit(int count) {
    const auto here = [](const auto& values) { return values.data(); };
    BatchDesign on_host = design(here);
    sums_ = sums_of(on_host);
    const auto there = [&]<class T>(const std::vector<T>& values) {
      const auto bytes = std::as_bytes(std::span(values));
      return reinterpret_cast<const T*>(buffers_.emplace_back(backend_, bytes).data());
    };
    std::vector<Index> order(rows_);
    std::iota(order.begin(), order.end(), 0);
    std::vector<double> identities(variable_of_.size());
    for (std::size_t k = 0; k < identities.size(); ++k) identities[k] = variable_of_[k] >= 0 ? 1 : 0;
    // Three nodes along the first effect.
    std::vector<double> nodes(3 * (q_ + 1));
    for (int k = 0; k < 3; ++k) {
      nodes[k * (q_ + 1)] = (k - 1) * std::sqrt(3.0);
      nodes[k * (q_ + 1) + q_] = k == 1 ? std::log(2.0 / 3) : 1.5 - std::log(6.0);
    }
    FitResponses task{design(there),
                      {{there(responses(count)), count, 1, there(order)}, count, true, 0},
                      there(std::vector<NodeGrid>{{there(nodes), 3, q_ + 1}}),
                      1 - entries_,
                      -HUGE_VAL,
                      there(std::vector<double>{1, 0.5, 0, 1}),
                      0,
                      there(identities),
                      there(identities)};
    const Buffer<double> out(backend_, count * task.columns());
    task.out = {out.data(), count, task.columns()};
    backend_.fit_responses(task, on_host);
    Answers answers(4);
    const auto found = out.to_host();
    for (Index k = 0; k < std::ssize(found); ++k) {
      const Index column = k % task.columns();
      const bool is_freedom = column >= task.columns() - 2;
      const int kind = is_freedom                            ? 0
                       : column == FitResponses::kVerdict    ? 1
                       : column < FitResponses::kCovariances ? 2
                                                             : 3;
      answers[kind].push_back(is_freedom ? 1 / found[k] : found[k]);
    }
    return answers;
  }

 private:
  template <class Put>
  BatchDesign design(const Put& put) {
    const int cells = q_ * q_ + entries_;
    return {family_,
            family_ == Family::Gaussian,
            q_,
            entries_,
            entries_ * kCrossedLevels,
            2,
            1 + entries_,
            cells,
            1 + entries_,
            put(terms_),
            put(variable_of_),
            put(variables_),
            kBatchLevels,
            put(starts_),
            put(column_starts_),
            put(columns_),
            {put(values_), rows_, q_ + entries_ + 2},
            put(slots_),
            nullptr,
            nullptr,
            nullptr,
            put(sums_)};
  }

  /// Each has one blank.
  std::vector<double> responses(int count) {
    auto cells = numbers_.between(-1, 1, rows_ * count);
    const auto of_levels = numbers_.between(-1, 1, kBatchLevels * count);
    for (Index k = 0; k < rows_ * count; ++k) {
      const Index i = k / count;
      const double y = 1.3 * cells[k] + of_levels[i / level_rows_ * count + k % count] +
                       0.5 * static_cast<double>(entries_ * (i % kCrossedLevels));
      cells[k] = i == k % count                ? NAN
                 : family_ == Family::Gaussian ? y
                 : family_ == Family::Binomial ? (y > 0.3 ? 1 : 0)
                                               : std::floor(4 * std::exp(y));
    }
    return cells;
  }

  Backend& backend_;
  Numbers numbers_;
  int q_, entries_;
  Index level_rows_, rows_;
  Family family_;
  std::vector<double> values_, sums_;
  std::vector<Index> starts_, column_starts_;
  std::vector<std::int32_t> columns_, slots_;
  std::vector<int> variable_of_;
  std::vector<BatchTerm> terms_{{q_, kBatchLevels, 0, 0}, {1, kCrossedLevels, 0, q_* q_}};
  std::vector<BatchVariable> variables_{{0, static_cast<double>(q_* kBatchLevels), 0.2},
                                        {1, kCrossedLevels, 0.02}};
  std::vector<Buffer<std::byte>> buffers_;
};

}  // namespace

Answers probe_fit_responses(Backend& backend, const Usage& usage) {
  const auto effects = static_cast<int>(usage.size);
  if (usage.variant == 0)
    return BatchCase(backend, Family::Gaussian, effects, true).fit(effects == 1 ? kBatchResponses : 1);
  Answers answers;
  for (const Family family : {Family::Binomial, Family::Poisson, Family::NegativeBinomial}) {
    for (auto& own : BatchCase(backend, family, effects, family == Family::Poisson).fit(1))
      answers.push_back(std::move(own));
  }
  return answers;
}

Answers probe_draws(Backend& backend, const Usage& /*usage*/) {
  constexpr Index kRows = 37;
  constexpr Replicates kReplicates{7, 5};
  Numbers numbers;
  const Buffer<double> effects(backend, 2 * 3);
  backend.run_grid(DrawEffects{kReplicates, {effects.data(), 2, 3}}, 2, 3);
  const Buffer fixed(backend, numbers.between(-2, 7, kRows));
  const Buffer loadings(backend, numbers.between(-1, 1, kRows));
  const Buffer effect_of(backend, numbers.between<Index>(0, 3, kRows));
  const Buffer sizes(backend, numbers.between(0.2, 90, kRows));
  Answers answers;
  for (const Family family :
       {Family::Gaussian, Family::Binomial, Family::Poisson, Family::NegativeBinomial}) {
    const Buffer<double> out(backend, 2 * kRows);
    backend.run_grid(DrawResponses{kReplicates,
                                   family,
                                   fixed.data(),
                                   loadings.rows(1),
                                   effect_of.data(),
                                   sizes.data(),
                                   effects.rows(3),
                                   {out.data(), 2, kRows}},
                     2, kRows);
    answers.push_back(out.to_host());
  }
  std::vector<double> logs(kRows + 1);
  for (Index k = 1; k <= kRows; ++k) logs[k] = std::log(k);
  const Buffer staged(backend, logs);
  const Buffer<double> evidence(backend, 3);
  backend.run_grid(DrawValleys{kReplicates, {staged.data()}, kRows, evidence.data()}, 3, 1);
  answers.push_back(evidence.to_host());
  return answers;
}

}  // namespace hetra::backend::check
