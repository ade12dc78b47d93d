#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <type_traits>

#include "fixture.hpp"
#include "reference/reference.hpp"
#include "reference/reference_backend.hpp"

namespace hetra::backend::test {
namespace {

struct Shape {
  Index rows, points, width;
};

// One of everything, just past each tile's edge, several chunks, more points than rows, and very wide.
constexpr Shape kShapes[] = {{1, 1, 1}, {597, 43, 7}, {97, 65, 64}, {65, 17, 65}, {5, 130, 3}, {70, 9, 301}};

template <class T>
constexpr double kTolerance = std::is_same_v<T, double> ? 1e-12 : 1e-5;

double gamma_for(Index width) { return 0.5 / static_cast<double>(width); }

template <class T>
std::vector<double> widen(const std::vector<T>& values) {
  return {values.begin(), values.end()};
}

std::vector<double> kernel_matrix_on(Backend& backend, const std::vector<double>& x,
                                     const std::vector<double>& y, Index width, double gamma) {
  const Buffer<double> out(backend, std::ssize(x) / width * (std::ssize(y) / width));
  backend.kernel_matrix(Buffer(backend, x).rows(width), Buffer(backend, y).rows(width), gamma, out.data());
  return out.to_host();
}

template <class T>
std::pair<std::vector<double>, std::vector<double>> moments_on(Backend& backend, const std::vector<T>& x,
                                                               const std::vector<T>& z, Index width) {
  const Buffer<double> sums(backend, std::ssize(z) / width);
  const Buffer<double> moments(backend, std::ssize(z));
  backend.kernel_moments(Buffer(backend, x).rows(width), Buffer(backend, z).rows(width), gamma_for(width),
                         {sums.data(), moments.data()});
  return {sums.to_host(), moments.to_host()};
}

template <class T>
void expect_moments(Backend& backend, const std::vector<T>& x, const std::vector<T>& z, Index width) {
  const auto [sums, moments] = moments_on(backend, x, z, width);
  const auto exact_x = widen(x);
  const Index rows = std::ssize(x) / width;
  const auto kernel =
      reference::kernel_matrix(rows_of(widen(z), width), rows_of(exact_x, width), gamma_for(width));
  const std::vector<double> ones(rows, 1);
  EXPECT_TRUE(close(sums, reference::product(rows_of(kernel, rows), rows_of(ones, 1)), kTolerance<T>));
  EXPECT_TRUE(
      close(moments, reference::product(rows_of(kernel, rows), rows_of(exact_x, width)), kTolerance<T>));
}

struct Sets {
  std::vector<double> points, weights;
  std::vector<Index> offsets;
};

template <class T>
std::vector<double> products_on(Backend& backend, const Sets& x, const Sets& y, Index width) {
  const auto upload = [&](const std::vector<double>& values) {
    return Buffer(backend, std::vector<T>(values.begin(), values.end()));
  };
  const Buffer<double> out(backend, (std::ssize(x.offsets) - 1) * (std::ssize(y.offsets) - 1));
  backend.embedding_products(Embeddings<T>{upload(x.points).rows(width), upload(x.weights).data(), x.offsets},
                             Embeddings<T>{upload(y.points).rows(width), upload(y.weights).data(), y.offsets},
                             gamma_for(width), out.data());
  return out.to_host();
}

void expect_products(Backend& backend, const Sets& x, const Sets& y, Index width) {
  const auto expected = reference::embedding_products({rows_of(x.points, width), x.weights.data(), x.offsets},
                                                      {rows_of(y.points, width), y.weights.data(), y.offsets},
                                                      gamma_for(width));
  EXPECT_TRUE(close(products_on<double>(backend, x, y, width), expected, kTolerance<double>));
  EXPECT_TRUE(close(products_on<float>(backend, x, y, width), expected, kTolerance<float>));
}

TEST_P(Contract, MixtureDensitiesNeverUnderflow) {
  const std::vector<Index> offsets{0,   1,   4,   12,  13,  143, 208, 209, 210,
                                   211, 212, 213, 214, 215, 216, 217, 218, 230};
  const Index sets = std::ssize(offsets) - 1;
  for (const auto& [rows, width, deviation] : {std::tuple(97, 3, 1.0), {1, 65, 0.1}, {5, 1, 300.0}}) {
    const auto x = normals(Index{rows} * width, 1e4, deviation);
    const auto points = normals(offsets.back() * width, 1e4, deviation);
    const auto log_weights = normals(offsets.back(), -3, 2);
    const auto expected = reference::mixture_densities(rows_of(x, width),
                                                       {rows_of(points, width), log_weights.data(), offsets});
    const Buffer<double> out(backend(), rows * sets);
    backend().mixture_densities(
        Buffer(backend(), x).rows(width),
        {Buffer(backend(), points).rows(width), Buffer(backend(), log_weights).data(), offsets}, out.data());
    EXPECT_TRUE(close(out.to_host(), expected, 1e-13));
  }
}

TEST_P(Contract, KernelMatrix) {
  for (const auto [rows, points, width] : kShapes) {
    SCOPED_TRACE(width);
    const auto x = normals(rows * width);
    const auto y = normals(points * width);
    EXPECT_TRUE(close(kernel_matrix_on(backend(), x, y, width, gamma_for(width)),
                      reference::kernel_matrix(rows_of(x, width), rows_of(y, width), gamma_for(width)),
                      1e-13));
  }
}

TEST_P(Contract, KernelMatrixSurvivesAnOffsetAndAnOutlier) {
  const auto x = normals(200, 1e8);
  auto y = normals(100, 1e8);
  y[0] = -1e9;
  EXPECT_TRUE(close(kernel_matrix_on(backend(), x, y, 5, 0.1),
                    reference::kernel_matrix(rows_of(x, 5), rows_of(y, 5), 0.1), 1e-13));
}

TEST_P(Contract, KernelIsAccurateDownToUnderflow) {
  std::vector<double> x;
  for (int i = 0; i <= 4000; ++i) x.push_back(i / 128.0);
  const auto kernel = kernel_matrix_on(backend(), x, {0.0}, 1, 1);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double expected = std::exp(-x[i] * x[i]);
    ASSERT_NEAR(kernel[i], expected, 2e-15 * expected + 1e-303) << x[i];
  }
}

TEST_P(Contract, KernelMoments) {
  for (const auto [rows, points, width] : kShapes) {
    SCOPED_TRACE(width);
    expect_moments(backend(), normals(rows * width), normals(points * width), width);
    expect_moments(backend(), normals<float>(rows * width), normals<float>(points * width), width);
  }
}

TEST_P(Contract, KernelMomentsSurviveAnOffset) {
  expect_moments(backend(), normals(800, 1e6), normals(40, 1e6), 4);
  expect_moments(backend(), normals<float>(800, 1e4), normals<float>(40, 1e4), 4);
}

// So many rows that each chunk has several tiles, on the GPU too.
TEST_P(Contract, KernelMomentsOfLongChunks) { expect_moments(backend(), normals(140'001), normals(3), 1); }

TEST_P(Contract, KernelSumsOfEachWidthAndManyPoints) {
  for (const Index width : {8, 16, 17, 32, 33, 48, 49, 96, 128}) {
    SCOPED_TRACE(width);
    expect_moments(backend(), normals(150 * width), normals(5 * width), width);
    expect_moments(backend(), normals<float>(40 * width), normals<float>(5 * width), width);
    expect_products(backend(), {normals(70 * width), positives(70), {0, 70}},
                    {normals(5 * width), positives(5), {0, 5}}, width);
  }
  expect_moments(backend(), normals<float>(1400), normals<float>(1100), 2);
}

// A caller's rows of an even width need not start at an address from which a GPU can copy two entries as one.
TEST_P(Contract, KernelMomentsOfRowsAtAnOddAddress) {
  const auto padded = normals(40 * 8 + 2);
  const auto z = normals(24);
  const Buffer rows(backend(), padded);
  const Buffer<double> sums(backend(), 3);
  const Buffer<double> moments(backend(), 24);
  backend().kernel_moments({rows.data() + 1, 40, 8}, Buffer(backend(), z).rows(8), gamma_for(8),
                           {sums.data(), moments.data()});
  const std::vector<double> x(padded.begin() + 1, padded.end() - 1);
  EXPECT_EQ(moments.to_host(), moments_on(backend(), x, z, 8).second);
}

TEST_P(Contract, KernelSumsAreAccurateDownToUnderflow) {
  Sets singles{{}, std::vector<double>(250, 1), {0}};
  for (Index i = 0; i < 250; ++i) {
    singles.points.push_back(static_cast<double>(i * i) / 1024);
    singles.offsets.push_back(i + 1);
  }
  const auto wide = products_on<double>(backend(), singles, {{0}, {1}, {0, 1}}, 1);
  const auto narrow = products_on<float>(backend(), singles, {{0}, {1}, {0, 1}}, 1);
  for (Index i = 0; i < 250; ++i) {
    const double expected = std::exp(-gamma_for(1) * singles.points[i] * singles.points[i]);
    ASSERT_NEAR(wide[i], expected, 1e-12 * expected + 1e-300) << i;
    ASSERT_NEAR(narrow[i], expected, 1e-5 * expected + 1e-30) << i;
  }
}

TEST_P(Contract, OlderGpusGiveTheSameSums) {
  if (GetParam() != "cuda_on_host") GTEST_SKIP() << "only the emulator can be several GPUs";
  for (const char* architecture : {"800", "750"}) {
    SCOPED_TRACE(architecture);
    setenv("HETRA_EMULATED_ARCHITECTURE", architecture, 1);
    expect_moments(backend(), normals(630), normals(180), 9);
    expect_moments(backend(), normals<float>(630), normals<float>(180), 9);
    unsetenv("HETRA_EMULATED_ARCHITECTURE");
  }
}

TEST_P(Contract, EmbeddingProductsOfSingleSets) {
  for (const auto [rows, points, width] : kShapes) {
    SCOPED_TRACE(width);
    expect_products(backend(), {normals(rows * width), positives(rows), {0, rows}},
                    {normals(points * width), positives(points), {0, points}}, width);
  }
}

TEST_P(Contract, EmbeddingProductsOfRaggedSets) {
  const Sets many{normals(1500), normals(300), {0, 1, 1, 11, 208, 300}};
  const Sets few{normals(700), normals(140), {0, 0, 131, 140}};
  expect_products(backend(), many, few, 5);
  expect_products(backend(), few, many, 5);
}

TEST_P(Contract, EmbeddingProductsOfManySets) {
  Sets singles{normals(1100), positives(1100), {}};
  for (Index i = 0; i <= 1100; ++i) singles.offsets.push_back(i);
  expect_products(backend(), singles, {normals(150), positives(150), {0, 150}}, 1);
}

TEST_P(Contract, Nearest) {
  for (const auto [rows, points, width] : kShapes) {
    SCOPED_TRACE(width);
    const auto x = normals(rows * width, 1e6);
    const auto centres = normals(points * width, 1e6);
    const Buffer<Index> index(backend(), rows);
    const Buffer<double> distance(backend(), rows);
    backend().nearest(Buffer(backend(), x).rows(width), Buffer(backend(), centres).rows(width), index.data(),
                      distance.data());

    const auto all = reference::squared_distances(rows_of(x, width), rows_of(centres, width));
    std::vector<Index> expected_index;
    std::vector<double> expected_distance;
    for (auto row = all.begin(); row != all.end(); row += points) {
      const auto least = std::min_element(row, row + points);
      expected_index.push_back(least - row);
      expected_distance.push_back(*least);
    }
    EXPECT_EQ(index.to_host(), expected_index);
    EXPECT_TRUE(close(distance.to_host(), expected_distance, 1e-13));
  }
}

TEST_P(Contract, NearestTakesTheFirstOfEqualCentres) {
  std::vector<double> centres(150, 9.5);
  centres[3] = centres[4] = centres[20] = centres[140] = 0.3;
  const Buffer<Index> index(backend(), 2);
  const Buffer<double> distance(backend(), 2);
  backend().nearest(Buffer(backend(), std::vector{0.3, 9.5}).rows(1), Buffer(backend(), centres).rows(1),
                    index.data(), distance.data());
  EXPECT_EQ(index.to_host(), (std::vector<Index>{3, 0}));
  EXPECT_EQ(distance.to_host(), (std::vector<double>{0, 0}));
}

TEST_P(Contract, ApplyMap) {
  for (const auto [rows, columns, width] : kShapes) {
    const auto x = normals(rows * width);
    const auto map = normals(width * columns);
    const Buffer<double> out(backend(), rows * columns);
    backend().apply_map(Buffer(backend(), x).rows(width), Buffer(backend(), map).rows(columns), out.data());
    EXPECT_TRUE(close(out.to_host(), reference::product(rows_of(x, width), rows_of(map, columns)), 1e-13));
  }
}

TEST_P(Contract, KernelSumsDoNotDependOnTheThreads) {
  const auto other = open_backend(GetParam(), 3);
  const Sets x{normals(6000), normals(1000), {0, 1000}};
  const Sets y{normals(180), normals(30), {0, 30}};
  EXPECT_EQ(moments_on(backend(), x.points, y.points, 6), moments_on(*other, x.points, y.points, 6));
  EXPECT_EQ(products_on<double>(backend(), x, y, 6), products_on<double>(*other, x, y, 6));
}

// The CPU rules rows out in single precision, which an offset, near copies and huge values must not mislead.
TEST_P(Contract, NeighboursAreExactWhateverTheScale) {
  constexpr Index kWidth = 37;
  constexpr Index kRows = 700;
  constexpr Index kProbes = 70;
  const auto plain = reference::make_backend();
  for (const auto& [offset, size] : {std::pair(0.0, 1.0), {1e5, 1.0}, {0.0, 1e25}, {0.0, 1e-25}}) {
    SCOPED_TRACE(offset + size);
    auto rows = normals(kRows * kWidth, offset, size);
    for (Index at = 0; at < 20 * kWidth; ++at)
      rows[300 * kWidth + at] = rows[at] * (at < 10 * kWidth ? 1 : 1 + 1e-12);
    const auto found_on = [&](Backend& device) {
      const Buffer cells(device, rows);
      const Buffer<double> out(device, Index{2} * 4 * kProbes);
      device.run_grid(FindNeighbours{cells.rows(kWidth),
                                     {cells.data(), kProbes, kWidth},
                                     {kRows, 512},
                                     {out.data(), 2, 4 * kProbes}},
                      2, kProbes);
      return out.to_host();
    };
    const auto found = found_on(backend());
    const auto expected = found_on(*plain);
    for (std::size_t at = 0; at < found.size(); ++at)
      EXPECT_NEAR(found[at], expected[at], 1e-13 * expected[at]) << at;
  }
}

}  // namespace
}  // namespace hetra::backend::test
