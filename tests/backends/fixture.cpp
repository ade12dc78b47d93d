#include "fixture.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "hetra/error.hpp"
#include "loader.hpp"
#include "reference/reference.hpp"

namespace hetra::backend::test {

std::vector<std::string> backend_names() {
  auto names = cpu_levels(HETRA_MODULE_DIR);
  names.insert(names.end(), {"wide", "cuda_on_host", "cuda"});
  return names;
}

std::unique_ptr<Backend> open_backend(const std::string& name, int threads) {
  if (name == "cuda") return open_cuda(HETRA_MODULE_DIR);
  if (name == "cuda_on_host") return open_module(HETRA_CUDA_ON_HOST, {threads});
  if (name == "wide") return open_module(HETRA_WIDE_MODULE, {threads});
  return open_cpu(HETRA_MODULE_DIR, name, threads);
}

void Contract::SetUp() {
  try {
    backend_ = open_backend(GetParam(), 2);
  } catch (const DeviceError& error) {
    if (GetParam() == "cuda" && std::getenv("HETRA_REQUIRE_CUDA") == nullptr) GTEST_SKIP() << error.what();
    FAIL() << error.what();
  }
}

std::vector<double> Contract::positives(Index count) {
  auto values = normals(count);
  for (double& value : values) value = 0.05 + std::abs(value);
  return values;
}

std::vector<double> Contract::covariances(Index count, Index order) {
  const Index rows = 2 * order + 2;
  std::vector<Index> offsets;
  for (Index i = 0; i <= count; ++i) offsets.push_back(i * rows);
  return reference::segment_gram(rows_of(normals(count * rows * order), order), offsets);
}

testing::AssertionResult close(std::span<const double> actual, std::span<const double> expected,
                               double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, but expected " << expected.size();
  }
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= tolerance * largest) continue;
    return testing::AssertionFailure()
           << "entry " << i << " is " << actual[i] << ", but expected " << expected[i];
  }
  return testing::AssertionSuccess();
}

INSTANTIATE_TEST_SUITE_P(Backends, Contract, testing::ValuesIn(backend_names()), [](const auto& named) {
  std::string name = named.param;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
});

}  // namespace hetra::backend::test
