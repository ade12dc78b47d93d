#include "core/speed_trials.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "check/probes.hpp"
#include "core/job.hpp"

namespace hetra {
namespace {

using backend::Backend;
using backend::Buffer;

// Middling sizes: the speeds of others differ by less than those of the two devices do.
constexpr Index kColumns = 32;
constexpr int kTerms = 6;
constexpr Index kWidth = 2 * kTerms + 1;

using Shared = std::shared_ptr<const Buffer<double>>;

Shared unset(Backend& backend, Index count) { return std::make_shared<Buffer<double>>(backend, count); }

Shared ones(Backend& backend, Index count) {
  return std::make_shared<Buffer<double>>(backend, std::vector<double>(count, 1));
}

Shared identities(Backend& backend, Index count, Index order) {
  std::vector<double> values(count * order * order);
  for (Index row = 0; row < count * order; ++row) values[row * order + row % order] = 1;
  return std::make_shared<Buffer<double>>(backend, values);
}

Index root(Index cells) { return std::llround(std::sqrt(cells)); }

// Long and thin, as the jobs' are.
SpeedTrial kernel_sums(Backend& backend, Index cells) {
  const Index rows = 1 + cells / kColumns;
  const Index others = std::min<Index>(backend::ceil_div(rows, 16), 1024);
  const Shared x = ones(backend, rows * kColumns);
  const Shared sum = unset(backend, 1);
  return {size_product(rows, others, kernel_operations(kColumns)), [=, &backend] {
            backend.embedding_products(
                backend::Embeddings<double>{x->rows(kColumns), x->data(), std::array<Index, 2>{0, rows}},
                {{x->data(), others, kColumns}, x->data(), std::array<Index, 2>{0, others}}, 1, sum->data());
          }};
}

SpeedTrial distances(Backend& backend, Index cells) {
  const Index rows = root(cells);
  const Shared x = ones(backend, rows * kColumns);
  const Shared out = unset(backend, rows * rows);
  return {size_product(rows, rows, kernel_operations(kColumns)),
          [=, &backend] { backend.kernel_matrix(x->rows(kColumns), x->rows(kColumns), 1, out->data()); }};
}

SpeedTrial maps(Backend& backend, Index cells) {
  constexpr Index kOutputs = 16;
  const Index rows = kOutputs + cells / (kColumns + kOutputs);
  const Shared x = ones(backend, rows * kColumns);
  const Shared out = unset(backend, rows * kOutputs);
  return {size_product(rows, kColumns, kOutputs), [=, &backend] {
            backend.apply_map(x->rows(kColumns), {x->data(), kColumns, kOutputs}, out->data());
          }};
}

SpeedTrial sweeps(Backend& backend, Index cells) {
  constexpr Index kRank = 8;
  const Index slices = root(cells);
  const auto given = std::make_shared<backend::check::FactorizationCase>(
      backend::check::factorization_case(slices, kColumns, kRank));
  const std::shared_ptr factorization = backend.factorization(given->problem, given->start);
  return {size_product(slices, slices, kRank), [given, factorization] { factorization->sweep(1); }};
}

SpeedTrial grams(Backend& backend, Index cells) {
  constexpr Index kRows = 64;
  const Index domains = 1 + cells / ((kRows + kWidth) * kWidth);
  std::vector<Index> offsets(domains + 1);
  for (Index i = 0; i <= domains; ++i) offsets[i] = i * kRows;
  const Shared rows = ones(backend, offsets.back() * kWidth);
  const Shared out = unset(backend, domains * kWidth * kWidth);
  return {size_product(offsets.back(), kWidth, kWidth),
          [=, &backend] { backend.segment_gram(rows->rows(kWidth), offsets, out->data()); }};
}

SpeedTrial domain_gls(Backend& backend, Index cells) {
  const Index domains = 1 + cells / (kWidth * kWidth);
  const Shared given = identities(backend, domains, kWidth);
  const Shared coefficients = unset(backend, domains * kWidth);
  const Shared covariances = unset(backend, domains * kTerms * kTerms);
  const auto dependent = std::make_shared<Buffer<std::int32_t>>(backend, domains);
  return {size_product(domains, solve_operations(kWidth - 1)), [=, &backend] {
            backend.domain_gls({given->data(), domains, kTerms, kTerms, 1, given->data()},
                               {coefficients->data(), covariances->data(), dependent->data()});
          }};
}

SpeedTrial pairs(Backend& backend, Index cells) {
  const Index domains = 1 + root(cells);
  const Shared given = identities(backend, domains, kTerms);
  const Shared out = unset(backend, backend::pair_count(domains));
  return {size_product(out->size(), solve_operations(kTerms)), [=, &backend] {
            backend.pair_distances({given->data(), domains, kTerms}, given->data(), domains - 1, out->data());
          }};
}

SpeedTrial domain_tasks(Backend& backend, Index cells) {
  const Index domains = 1 + cells / (kTerms * kWidth);
  const Shared rows = ones(backend, domains * kTerms * kWidth);
  const Shared ratio = identities(backend, 1, kTerms);
  const Shared out = unset(backend, kWidth * kWidth);
  return {size_product(domains, pass_operations(kTerms, kTerms)), [=, &backend] {
            backend.sum_domains(backend::WeightedGram{{kTerms, kTerms, ratio->data()}},
                                rows->rows(kTerms * kWidth), {nullptr, std::array<Index, 2>{0, domains}},
                                out->data());
          }};
}

// One expansion of a logistic model's rows.
SpeedTrial row_tasks(Backend& backend, Index cells) {
  constexpr Index kRows = 32;
  const Index levels = 1 + cells / (5 * kRows);
  const Index count = levels * kRows;
  std::vector<Index> offsets(levels + 1);
  for (Index i = 0; i <= levels; ++i) offsets[i] = i * kRows;
  const auto starts = std::make_shared<Buffer<Index>>(backend, offsets);
  const Shared given = ones(backend, count);
  const Shared out = unset(backend, 4 * count + 5 * levels);
  return {size_product(count, kRowOperations), [=, &backend] {
            double* of_rows = out->data();
            double* of_levels = of_rows + 4 * count;
            backend.run_grid(backend::ExpandLevels{.rows = {.q = 1,
                                                            .starts = starts->data(),
                                                            .dense = given->rows(1),
                                                            .entries = given->rows(1),
                                                            .level_length = kRows},
                                                   .outcomes = {diffs::Family::Binomial, given->rows(1)},
                                                   .about = backend::ExpandLevels::About::Effects,
                                                   .known = given->data(),
                                                   .effects = given->data(),
                                                   .expansions = {of_rows, of_rows + count,
                                                                  of_rows + 2 * count, of_rows + 3 * count},
                                                   .inverses = of_levels,
                                                   .scratch = of_levels + levels,
                                                   .sums = {of_levels + 3 * levels, levels, 2}},
                             levels, 1);
          }};
}

}  // namespace

SpeedTrial speed_trial(Backend& backend, WorkKind kind, Index cells) {
  // In the order of the kinds.
  constexpr std::array kTrials{kernel_sums, distances, maps,         sweeps,   grams,
                               domain_gls,  pairs,     domain_tasks, row_tasks};
  return kTrials.at(static_cast<std::size_t>(kind))(backend, cells);
}

}  // namespace hetra
