#include <array>

#include "core/device_choice.hpp"
#include "loader.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

TEST(Kernel, MatchesTheClosedFormInAnyLayout) {
  const Context context;
  const std::array<double, 4> by_columns{0, 3, 0, 4};
  const std::array<double, 6> padded{0, 0, -1, 3, 4, -1};
  const Matrix y = matrix({{0, 0}, {0, 4}});
  const std::vector expected{1.0, std::exp(-1.6), std::exp(-2.5), std::exp(-0.9)};
  EXPECT_THAT(values_of(kernel_matrix(context, MatrixView::column_major(by_columns.data(), 2, 2), y, 0.1)),
              near(expected, 1e-15));
  EXPECT_THAT(values_of(kernel_matrix(context, {padded.data(), 2, 2, 3, 1}, y, 0.1)), near(expected, 1e-15));
}

TEST(Kernel, SumsInBothPrecisions) {
  const Context context;
  const double expected = 2 * (0.5 * std::exp(-1) - std::exp(-4));
  EXPECT_NEAR(
      kernel_sum(context, matrix({{0}}), std::array{2.0}, matrix({{1}, {2}}), std::array{0.5, -1.0}, 1),
      expected, 1e-15);
  const std::array<float, 3> points{0, 1, 2};
  EXPECT_NEAR(kernel_sum(context, FloatMatrixView::row_major(points.data(), 1, 1), std::array{2.0F},
                         FloatMatrixView::row_major(&points[1], 2, 1), std::array{0.5F, -1.0F}, 1),
              expected, 1e-6);
  EXPECT_EQ(kernel_sum(context, Matrix(0, 1), {}, matrix({{1}}), std::array{1.0}, 1), 0);
}

TEST(Kernel, RefusesBadArguments) {
  const Context context;
  EXPECT_THAT(
      [&] {
        kernel_matrix(context, matrix({{1}}), matrix({{1, 2}}), 1);
      },
      fails_with<InvalidArgument>("same columns"));
  EXPECT_THAT([&] { kernel_matrix(context, matrix({{1}}), matrix({{1}}), 0); },
              fails_with<InvalidArgument>("gamma"));
  EXPECT_THAT(
      [&] {
        kernel_matrix(context, matrix({{1}, {NAN}}), matrix({{1}}), 1);
      },
      fails_with<DataError>("row 2"));
}

TEST(Columns, MatchExactlyBeforeIgnoringCase) {
  const std::vector<std::string> available{"x", "X", "Age", "ab", "AB"};
  EXPECT_THAT(match_columns(std::vector<std::string>{"X", "AGE", "x", "Ab", "y"}, available),
              testing::ElementsAre(1, 2, 0, -1, -1));
  EXPECT_THAT(match_columns(std::vector<std::string>{"age", "Age"}, available), testing::ElementsAre(-1, 2));
}

TEST(Context, ReportsStagesAndCanBeCancelled) {
  const Table table = named(normal_matrix(50, 2, 1));
  const Report report = learnware::create_spec(Context(), table).report;
  EXPECT_EQ(report.backend, "cpu");
  EXPECT_THAT(report.reason, testing::HasSubstr("too small"));
  ASSERT_EQ(report.stages.size(), 4);

  const Context impatient(
      {.progress = [&](std::string_view stage, double) { return stage != report.stages[1].name; }});
  EXPECT_THROW(learnware::create_spec(impatient, table), Cancelled);
}

TEST(Speeds, AreMeasuredOnceForEachKindOfWork) {
  const auto cpu = backend::open_cpu(kModuleFolder, "baseline", 1);
  const auto seconds = [&](WorkKind kind, double operations) {
    return seconds_at_work(*cpu, {kind, operations}, "");
  };
  EXPECT_GT(seconds(WorkKind::KernelSums, 1e9), 0);
  EXPECT_DOUBLE_EQ(seconds(WorkKind::KernelSums, 3e9), 3 * seconds(WorkKind::KernelSums, 1e9));
  EXPECT_NE(seconds(WorkKind::DomainTasks, 1e9), seconds(WorkKind::KernelSums, 1e9));
  EXPECT_EQ(seconds_in_transit(*cpu, {.bytes = 1e9, .round_trips = 1e3}, ""), 0);
}

TEST(Context, GivesCudaOrSaysWhyNot) {
  const CudaStatus cuda = Context().cuda();
  if (cuda.available) {
    const Context context({.device = Device::Cuda});
    EXPECT_EQ(learnware::create_spec(context, named(matrix({{1}})), {.min_support = 1}).report.backend,
              "cuda");
  } else {
    EXPECT_THAT([] { return Context({.device = Device::Cuda}).threads(); },
                fails_with<DeviceError>(cuda.reason));
  }
}

}  // namespace
}  // namespace hetra::test
