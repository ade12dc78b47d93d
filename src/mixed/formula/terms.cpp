#include "mixed/formula/terms.hpp"

#include <algorithm>
#include <array>

#include "hetra/threads.hpp"

namespace hetra::io {
namespace {

// The rows that are being filled stay in cache from one term to the next.
constexpr Index kRowsTogether = 128;

/// Writes value_at(0) ... value_at(count - 1) to every `stride`-th place.
template <class Values>
ValueRange write_column(const Values& value_at, Index count, double* out, Index stride) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
#pragma omp simd reduction(min : low) reduction(max : high)
  for (Index i = 0; i < count; ++i) {
    const double value = value_at(i);
    out[i * stride] = value;
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  return {low, high};
}

ValueRange evaluate_term(const Term& term, std::span<const Cells> variables, std::span<const Index> rows,
                         bool is_run, double* out, Index stride) {
  const Index count = std::ssize(rows);
  // Most terms are one column, and most rows are complete.
  if (term.size() == 1 && term[0].level < 0 && is_run) {
    const double* cells = variables[term[0].variable].data() + rows.front();
    return write_column([cells](Index i) { return cells[i]; }, count, out, stride);
  }
  std::array<double, kRowsTogether> product;
  product.fill(1);
  for (const auto [variable, level] : term) {
    const double* cells = variables[variable].data();
    if (level < 0) {
      for (Index i = 0; i < count; ++i) product[i] *= cells[rows[i]];
    } else {
      for (Index i = 0; i < count; ++i)
        product[i] *= static_cast<double>(cells[rows[i]] == static_cast<double>(level));
    }
  }
  return write_column([&](Index i) { return product[i]; }, count, out, stride);
}

}  // namespace

std::vector<ValueRange> evaluate_terms(std::span<const Term> terms, std::span<const Cells> variables,
                                       std::span<const Index> rows, double* out, int threads) {
  const Index width = std::ssize(terms);
  const Index blocks = (std::ssize(rows) + kRowsTogether - 1) / kRowsTogether;
  std::vector<ValueRange> ranges(blocks * width);
  parallel_for(threads, blocks, [&](Index block) {
    const Index top = block * kRowsTogether;
    const auto some = rows.subspan(top, std::min(kRowsTogether, std::ssize(rows) - top));
    const bool is_run =
        std::ranges::adjacent_find(some, [](Index a, Index b) { return b != a + 1; }) == some.end();
    for (Index j = 0; j < width; ++j)
      ranges[block * width + j] =
          evaluate_term(terms[j], variables, some, is_run, out + top * width + j, width);
  });
  for (Index at = width; at < std::ssize(ranges); ++at) ranges[at % width].add(ranges[at]);
  ranges.resize(width);
  return ranges;
}

}  // namespace hetra::io
