// A workload's items are drawn, with repeats, from a small pool of random ones. No operation takes more or
// less time for that, and the right answer at full size then follows from the pool's, by the tests' naive
// reference.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "buffer.hpp"

namespace hetra::bench {

using backend::Index;

inline std::mt19937_64& generator() {
  static std::mt19937_64 random(1);
  return random;
}

/// Values that T holds exactly.
template <class T = double>
std::vector<double> normals(Index count) {
  std::normal_distribution<T> normal;
  std::vector<double> values(count);
  for (double& value : values) value = normal(generator());
  return values;
}

template <class T = double>
std::vector<double> positives(Index count, double scale = 1) {
  auto values = normals<T>(count);
  for (double& value : values) value = scale * std::abs(value);
  return values;
}

/// Each of the pool's items equally often, as far as `count` allows, in random order.
inline std::vector<Index> draws(Index count, Index pool) {
  std::vector<Index> drawn(count);
  for (Index i = 0; i < count; ++i) drawn[i] = i % pool;
  std::shuffle(drawn.begin(), drawn.end(), generator());
  return drawn;
}

template <class T = double>
std::vector<T> drawn_rows(std::span<const double> pool, Index width, std::span<const Index> drawn) {
  std::vector<T> rows(drawn.size() * width);
  for (Index i = 0; i < std::ssize(drawn); ++i) std::copy_n(&pool[drawn[i] * width], width, &rows[i * width]);
  return rows;
}

inline std::vector<Index> even_offsets(Index segments, Index rows_each) {
  std::vector<Index> offsets(segments + 1);
  for (Index i = 0; i <= segments; ++i) offsets[i] = i * rows_each;
  return offsets;
}

inline backend::Rows<const double> rows_of(const std::vector<double>& values, Index width) {
  return {values.data(), std::ssize(values) / width, width};
}

/// A buffer that a step can hold by value.
template <class T = double, class Contents>
auto resident(backend::Backend& device, const Contents& contents) {
  return std::make_shared<backend::Buffer<T>>(device, contents);
}

/// Infinite if any value is not a number.
inline double relative_error(std::span<const double> found, std::span<const double> expected) {
  double largest = 0;
  double error = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    largest = std::max(largest, std::abs(expected[i]));
    error = std::isnan(found[i]) ? HUGE_VAL : std::max(error, std::abs(found[i] - expected[i]));
  }
  return error / largest;
}

}  // namespace hetra::bench
