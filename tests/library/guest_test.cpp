// hetra inside another program: its memory, its stream, its threads and its budget.
#include <dlfcn.h>
#include <omp.h>

#include <array>
#include <csignal>
#include <numeric>
#include <thread>

#include "../cuda_on_host/emulator.hpp"
#include "buffer.hpp"
#include "loader.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

constexpr Index kRows = 600;
constexpr Index kColumns = 3;

/// The same values in each layout.
struct Layouts {
  Matrix plain = normal_matrix(kRows, kColumns, 1);
  std::vector<double> store = values_of(plain);

  Layouts() {
    store.resize(4 * kRows * kColumns, NAN);
    for (Index i = 0; i < kRows; ++i) {
      for (Index j = 0; j < kColumns; ++j) {
        store[(kColumns + j) * kRows + i] = plain(i, j);
        store[store.size() - 1 - 2 * (i * kColumns + j)] = plain(i, j);
      }
    }
  }

  [[nodiscard]] std::array<MatrixView, 3> views(const double* base, Location where) const {
    return {MatrixView::row_major(base, kRows, kColumns, where),
            MatrixView::column_major(base + kRows * kColumns, kRows, kColumns, where),
            MatrixView{base + store.size() - 1, kRows, kColumns, -2 * kColumns, -2, where}};
  }
};

template <class Rows>
std::vector<double> grams_of(const Context& context, const Rows& rows, Index count = kRows) {
  std::vector<std::string> domains(count);
  for (Index i = 0; i < count; ++i) domains[i] = std::to_string(i % 3);
  diffs::Summaries summaries({{"x"}, {"z"}});
  summaries.add(context, rows, domains);
  return values_of(all_grams(summaries));
}

learnware::SpecResult spec_of(const Context& context, MatrixView rows) {
  const std::vector<std::string> columns{"c", "a", "b"};
  return learnware::create_spec(context, {columns, rows}, {.size = 4, .steps = 4});
}

TEST(Guest, TakesRowsInAnyLayout) {
  const Context context;
  const Layouts data;
  for (const MatrixView view : data.views(data.store.data(), Location::Host)) {
    EXPECT_EQ(grams_of(context, view), grams_of(context, data.plain));
    EXPECT_EQ(spec_of(context, view).spec.points, spec_of(context, data.plain).spec.points);
    EXPECT_EQ(kernel_matrix(context, view, view, 0.5), kernel_matrix(context, data.plain, data.plain, 0.5));
  }
}

/// On the emulator, reading device memory from the host is a crash.
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "emulator") setenv("HETRA_CUDA_MODULE", kEmulator, 1);
    SKIP_WITHOUT_GPU();
    caller = backend::open_cuda(kModuleFolder);
  }
  void TearDown() override { unsetenv("HETRA_CUDA_MODULE"); }

  backend::Buffer<double> upload(const std::vector<double>& values) {
    backend::Buffer<double> resident(*caller, values);
    caller->synchronize();
    return resident;
  }

  std::unique_ptr<backend::Backend> caller;
  const Context cpu{{.device = Device::Cpu}};
  const Layouts data;
};

INSTANTIATE_TEST_SUITE_P(Guest, OnDevice, testing::Values("emulator", "gpu"),
                         [](const auto& run) { return run.param; });

TEST_P(OnDevice, RowsInAnyLayoutGiveTheHostsResults) {
  const Context context;
  const auto resident = upload(data.store);
  const auto ones = upload(std::vector<double>(kRows, 1));
  const auto expected = spec_of(cpu, data.plain);
  const auto kernel = values_of(kernel_matrix(cpu, MatrixView(data.plain).slice(0, 70), data.plain, 0.5));
  for (const MatrixView view : data.views(resident.data(), Location::Device)) {
    EXPECT_EQ(to_host(context, view), data.plain);
    EXPECT_THAT(grams_of(context, view), near(grams_of(cpu, data.plain), 1e-10));
    const auto found = spec_of(context, view);
    EXPECT_EQ(found.report.backend, "cuda");
    EXPECT_THAT(values_of(found.spec.points), near(values_of(expected.spec.points), 1e-8));
    EXPECT_THAT(found.spec.spread, near(expected.spec.spread, 1e-8));
    EXPECT_NEAR(found.mmd2, expected.mmd2, 1e-10);

    const backend::Buffer<double> out = upload(std::vector<double>(kernel.size()));
    kernel_matrix(context, view.slice(0, 70), view, 0.5, out.data());
    EXPECT_THAT(out.to_host(), near(kernel, 1e-12));
    EXPECT_NEAR(kernel_sum(context, view.slice(0, 70), {ones.data(), 70}, view, {ones.data(), kRows}, 0.5),
                std::accumulate(kernel.begin(), kernel.end(), 0.0), 1e-8);
  }
}

TEST_P(OnDevice, RowsInSinglePrecisionGiveTheResultsOfTheirValues) {
  const std::vector<float> narrow(data.store.begin(), data.store.begin() + kRows * kColumns);
  const std::vector<double> widened(narrow.begin(), narrow.end());
  const auto wide = MatrixView::row_major(widened.data(), kRows, kColumns);
  const backend::Buffer resident(*caller, narrow);
  caller->synchronize();
  const Context context({.device = Device::Cuda});
  const std::vector<std::string> columns{"c", "a", "b"};
  for (const auto view : {FloatMatrixView::row_major(narrow.data(), kRows, kColumns),
                          FloatMatrixView::row_major(resident.data(), kRows, kColumns, Location::Device)}) {
    EXPECT_THAT(grams_of(context, view), near(grams_of(cpu, wide), 1e-10));
    EXPECT_THAT(
        values_of(learnware::create_spec(context, columns, view, {.size = 4, .steps = 4}).spec.points),
        near(values_of(spec_of(cpu, wide).spec.points), 1e-8));
  }
}

/// Rows [time 1 y] of 40 domains in two subgroups, with seconds since 1970 that span a minute, and a slope
/// of 2.
struct Timestamps {
  Matrix rows = normal_matrix(kRows, kColumns, 7);
  std::vector<std::string> domains;

  Timestamps() {
    for (Index i = 0; i < kRows; ++i) {
      const double seconds = 10 * rows(i, 0);
      std::ranges::copy(std::array{1.7e9 + seconds, 1.0, 2 * seconds + (i % 2 == 0 ? 9 : 0) + rows(i, 2)},
                        rows.row(i).begin());
      domains.push_back(std::to_string(i % 40));
    }
  }

  /// The first 100 rows are added as `head`, and the others as `rest`.
  [[nodiscard]] diffs::Fit fit(const Context& context, MatrixView head, MatrixView rest) const {
    diffs::Summaries summaries({{"time"}, {"one"}});
    summaries.add(context, head.slice(0, 100), std::span(domains).first(100));
    summaries.add(context, rest.slice(100, kRows - 100), std::span(domains).subspan(100));
    return diffs::fit_mixture(context, summaries);
  }
};

TEST_P(OnDevice, RowsWithALargeOffsetAreCentredAndHeldOutAsOnTheHost) {
  Timestamps table;
  for (const bool has_stray_time : {false, true}) {
    // The column then loses its origin, in the last rows to be looked at.
    if (has_stray_time) table.rows(kRows - 1, 0) = 1e8;
    const auto resident = upload(values_of(table.rows));
    const auto view = MatrixView::row_major(resident.data(), kRows, kColumns, Location::Device);
    const diffs::Fit expected = table.fit(cpu, table.rows, table.rows);
    for (const MatrixView head : {view, MatrixView(table.rows)}) {
      const diffs::Fit found = table.fit(Context(), head, view);
      EXPECT_EQ(found.centring.origin, expected.centring.origin);
      EXPECT_NEAR(found.global[0].estimate, expected.global[0].estimate, 1e-9);
      if (has_stray_time) continue;
      EXPECT_NEAR(found.global[0].estimate, 2, 0.02);
      const auto held_out = found.held_out.value_or(diffs::Comparison());
      EXPECT_GT(held_out.rows, 100);
      EXPECT_NEAR(held_out.plain_error, expected.held_out.value_or(diffs::Comparison()).plain_error, 1e-6);
    }
  }
}

TEST_P(OnDevice, MemoryThatIsOnlySaidToBeOnTheGpuIsRefused) {
  const Context context;
  const auto refused = fails_with<InvalidArgument>("not in its memory");
  const auto resident = upload(values_of(data.plain));
  const auto honest = MatrixView::row_major(resident.data(), kRows, kColumns, Location::Device);
  std::vector<double> on_host(kRows * kRows, 1);
  // The last two start on the GPU, and end far outside the allocation.
  for (const MatrixView view :
       {MatrixView::row_major(data.plain.data(), kRows, kColumns, Location::Device),
        MatrixView{resident.data(), kRows, kColumns, Index{1} << 33, 1, Location::Device},
        MatrixView{resident.data(), kRows, kColumns, -(Index{1} << 33), 1, Location::Device}}) {
    EXPECT_THAT([&] { grams_of(context, view); }, refused);
    EXPECT_THAT([&] { spec_of(context, view); }, refused);
    EXPECT_THAT([&] { to_host(context, view); }, refused);
    EXPECT_THAT([&] { kernel_matrix(context, honest, view, 1); }, refused);
  }
  const auto weights = std::span(on_host).first(kRows);
  EXPECT_THAT([&] { kernel_sum(context, honest, weights, honest, weights, 1); }, refused);
  EXPECT_THAT([&] { kernel_matrix(context, honest, honest, 1, on_host.data()); }, refused);
  EXPECT_EQ(to_host(context, honest), data.plain);
}

TEST_P(OnDevice, AutoLeavesAGpuThatItMeasuresToBeSlower) {
  if (GetParam() != "emulator") GTEST_SKIP() << "only the emulator is sure to be slower";
  const Report report =
      learnware::create_spec(Context(), named(normal_matrix(2000, kColumns, 1)), {.size = 4}).report;
  EXPECT_EQ(report.backend, "cpu");
  EXPECT_THAT(report.reason, testing::HasSubstr("measured speeds"));
}

TEST_P(OnDevice, MissingCellsAreFilledAndBadOnesNamed) {
  Matrix rows = data.plain;
  rows(500, 1) = NAN;
  const auto resident = upload(values_of(rows));
  const auto view = MatrixView::row_major(resident.data(), kRows, kColumns, Location::Device);
  EXPECT_THAT(values_of(spec_of(Context(), view).spec.points),
              near(values_of(spec_of(cpu, rows).spec.points), 1e-8));
  EXPECT_THAT([&] { grams_of(Context(), view); }, fails_with<DataError>("row 501, column 'z' is nan"));
  EXPECT_THAT([&] { grams_of(cpu, view); }, fails_with<InvalidArgument>("the context is for the CPU"));
  EXPECT_THAT([&] { return Matrix(view); }, fails_with<InvalidArgument>("host memory"));
}

TEST_P(OnDevice, WorkGoesToTheCallersStreamAndOnlySumsComeBack) {
  if (GetParam() != "emulator") GTEST_SKIP() << "only the emulator counts";
  emulator::Stream stream;
  const auto resident = upload(data.store);
  const MatrixView rows = data.views(resident.data(), Location::Device)[1];
  grams_of(Context(), rows);  // the process's first use also fetches the answers to its checks
  grams_of(Context({.stream = &stream}), rows);
  EXPECT_GT(stream.operations, 0);
  // Each domain's Gram matrix comes back in four folds too, which is still less than one column of the rows.
  EXPECT_LT(stream.downloaded_bytes, kRows * Index{sizeof(float)});
  EXPECT_EQ(Context({.gpu = 1}).cuda().reason, "second host emulation");
  EXPECT_EQ(Context().cuda().reason, "host emulation");
  EXPECT_THAT([] { Context({.device = Device::Cuda, .gpu = 2}); },
              fails_with<DeviceError>("there is no GPU 2"));
}

emulator::Machine& emulated_machine() {
  void* entry = dlsym(dlopen(kEmulator, RTLD_NOW | RTLD_LOCAL), "emulator_machine");
  return *reinterpret_cast<decltype(&emulator_machine)>(entry)();
}

TEST_P(OnDevice, TheCallersGpuStaysCurrentAndIsTheDefault) {
  if (GetParam() != "emulator") GTEST_SKIP() << "only the emulator is sure to have two";
  emulator::Machine& machine = emulated_machine();
  machine.current = &machine.gpus[1];
  EXPECT_EQ(Context().cuda().reason, "second host emulation");
  grams_of(Context({.device = Device::Cuda, .gpu = 0}), data.plain);
  EXPECT_EQ(std::exchange(machine.current, nullptr), &machine.gpus[1]);
}

TEST_P(OnDevice, AContextGivesItsPoolBackAndGoesOn) {
  const Context context({.device = Device::Cuda});
  const auto expected = grams_of(context, data.plain);
  const auto kept = [] { return emulated_machine().gpus[0].kept_bytes; };
  const std::size_t before = kept();
  context.release_gpu_memory();
  if (GetParam() == "emulator") {
    EXPECT_GE(before - kept(), kRows * kColumns * sizeof(double));
  }
  EXPECT_EQ(grams_of(context, data.plain), expected);
}

TEST_P(OnDevice, RowsOnAnotherGpuAreRefused) {
  if (GetParam() != "emulator") GTEST_SKIP() << "only the emulator is sure to have two";
  const auto resident = upload(data.store);
  const MatrixView view = data.views(resident.data(), Location::Device)[0];
  const auto refused = fails_with<InvalidArgument>("the data are on GPU 0, and the context is for GPU 1");
  EXPECT_THAT([&] { grams_of(Context({.gpu = 1}), view); }, refused);
  EXPECT_THAT([&] { to_host(Context({.gpu = 1}), view); }, refused);
}

// The rows go in several parts, and those that were added before the failure must not be added again.
TEST_P(OnDevice, TheCpuGoesOnWhereMemoryRanOutAndTheNextCallTriesAgain) {
  if (GetParam() != "emulator") GTEST_SKIP() << "only the emulator fails on request";
  const Setting prefers("HETRA_PREFER_GPU", "1");
  std::vector<std::string> causes;
  const Context context(
      {.memory_budget = 12'000, .on_fallback = [&](std::string_view cause) { causes.emplace_back(cause); }});
  const auto expected = grams_of(cpu, data.plain);
  EXPECT_THAT(grams_of(context, data.plain), near(expected, 1e-10));
  const std::size_t launches = emulated_machine().launches;
  {
    const Setting fault("HETRA_EMULATOR_FAULT", "full");
    const Setting after("HETRA_EMULATOR_FAULT_AFTER", std::to_string(launches + 3));
    EXPECT_THAT(grams_of(context, data.plain), near(expected, 1e-10));
  }
  EXPECT_THAT(causes, testing::ElementsAre(testing::HasSubstr("out of memory")));
  EXPECT_EQ(emulated_machine().launches, launches + 3);
  grams_of(context, data.plain);
  EXPECT_GT(emulated_machine().launches, launches + 6);
}

TEST_P(OnDevice, AutoPricesEachKindOfFit) {
  const Context context;
  ASSERT_TRUE(context.cuda().available);
  const auto summaries =
      summarise(cpu, diffs::simulate({.domains = 5000, .rows = 25, .global = 7, .varying = 7}));
  const auto variances = diffs::Variances::isotropic(2, 1, 7);
  const auto few = summarise(cpu, diffs::simulate({.domains = 400, .rows = 20, .global = 1, .varying = 7}));
  for (const Report& report :
       {diffs::estimate_domains(context, summaries, variances).report,
        diffs::fit_given_partition(context, summaries, {.variances = variances}, std::vector<Index>(5000))
            .report,
        diffs::fit_pairwise(context, few, variances).report})
    EXPECT_THAT(report.reason, testing::HasSubstr("measured speeds"));
}

TEST_P(OnDevice, ATableLargerThanTheBudgetGoesThroughInParts) {
  const Context small({.device = Device::Cuda, .memory_budget = 64'000});
  const Matrix rows = normal_matrix(3000, kColumns, 5);
  const Table table = named(rows);
  const learnware::SpecOptions options{.size = 4, .steps = 2, .exact_rows = 100};
  EXPECT_THAT(grams_of(small, rows, 3000), near(grams_of(cpu, rows, 3000), 1e-10));
  EXPECT_THAT(create_spec(small, table, options).spec.weights,
              near(create_spec(cpu, table, options).spec.weights, 1e-8));
}

TEST_P(OnDevice, RunningOutOfMemoryIsAnErrorThatTheNextCallSurvives) {
  EXPECT_THAT([&] { return caller->allocate(std::size_t{1} << 55); },
              fails_with<DeviceError>("allocating GPU memory: out of memory"));
  EXPECT_EQ(upload({1, 2}).to_host(), (std::vector<double>{1, 2}));
}

TEST(Guest, ABudgetChangesNoResultAndRefusesWhatCannotBeCut) {
  const Context small({.memory_budget = 12'000});
  const Layouts data;
  const MatrixView view = data.views(data.store.data(), Location::Host)[1];
  const std::vector<double> ones(kRows, 1);
  EXPECT_THAT(grams_of(small, view), near(grams_of(Context(), view), 1e-10));
  EXPECT_NEAR(kernel_sum(small, view, ones, view, ones, 1), kernel_sum(Context(), view, ones, view, ones, 1),
              1e-8);
  EXPECT_THAT(values_of(spec_of(small, view).spec.points),
              near(values_of(spec_of(Context(), view).spec.points), 1e-12));
  EXPECT_NEAR(spec_of(small, view).mmd2, spec_of(Context(), view).mmd2, 1e-12);
  const auto summaries = summarise(small, diffs::simulate());
  EXPECT_THAT([&] { diffs::fit_mixture(small, summaries); }, fails_with<DataError>("the budget is 11 KiB"));
}

std::vector<double> both_methods(int threads) {
  const Context context({.threads = threads});
  auto results = values_of(spec_of(context, normal_matrix(kRows, kColumns, 2)).spec.points);
  results.push_back(
      diffs::fit_mixture(context, summarise(context, diffs::simulate({.global = 2, .varying = 3})))
          .reml_log_likelihood);
  return results;
}

TEST(Guest, ContextsWorkSideBySideInThreadsAndInsideOpenMp) {
  const auto expected = both_methods(1);
  std::array<std::vector<double>, 3> found;
  {
    std::array<std::jthread, 3> threads;
    for (int k = 0; k < 3; ++k) threads[k] = std::jthread([&found, k] { found[k] = both_methods(k + 1); });
  }
  EXPECT_THAT(found, testing::Each(expected));
  found = {};
#pragma omp parallel for num_threads(3)
  for (int k = 0; k < 3; ++k) found[k] = both_methods(k);
  EXPECT_THAT(found, testing::Each(expected));
}

TEST(Guest, PrintsNothingAndLeavesSignalsAndOpenMpAlone) {
  const auto process_state = [] {
    std::vector<std::intptr_t> state{omp_get_max_threads(), omp_get_max_active_levels()};
    for (int number = 1; number < 32; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      state.push_back(reinterpret_cast<std::intptr_t>(action.sa_handler));
    }
    return state;
  };
  const auto before = process_state();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  both_methods(3);
  learnware::train_regressor(named(normal_matrix(20, 2, 1)), values_of(normal_matrix(20, 1, 2)));
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(process_state(), before);
}

}  // namespace
}  // namespace hetra::test
