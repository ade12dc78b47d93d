// Tables as batches of typed columns, and terms as products of factors.
#include <fmt/core.h>
#include <sys/stat.h>

#include <thread>

#include "hetra/io/features.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/regression.hpp"
#include "mixed/formula/terms.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

/// Long enough for several batches. Some rows have a gap, and a level first appears near the end.
struct LongTable {
  static constexpr Index kRows = 40'000;

  LongTable() {
    const Matrix numbers = normal_matrix(kRows, 2, 5);
    for (Index i = 0; i < kRows; ++i) {
      x.push_back(i % 997 == 3 ? NAN : std::round(1000 * numbers(i, 0)) / 8);
      y.push_back(std::round(1000 * numbers(i, 1)) / 8);
      sites.push_back(i / 7 % 50);
      kinds.push_back(i > 35'000 ? i % 3 : i % 2);
    }
  }

  [[nodiscard]] std::string csv(const std::string& separator = ",", const std::string& end = "\n") const {
    std::string text = fmt::format("site{0}kind{0}x{0}y{1}", separator, end);
    for (Index i = 0; i < kRows; ++i)
      text += fmt::format("{2:03}{0}{3}{0}{4}{0}{5}{1}", separator, end, sites[i], kind_names[kinds[i]], x[i],
                          y[i]);
    return text;
  }

  [[nodiscard]] io::Frame frame() const {
    std::vector<std::string> site_names(50);
    for (Index s = 0; s < 50; ++s) site_names[s] = fmt::format("{:03}", s);
    return {kRows,
            {{"site", io::Frame::Text{sites, site_names}},
             {"kind", io::Frame::Text{kinds, kind_names}},
             {"x", MatrixView::row_major(x.data(), kRows, 1)},
             {"y", MatrixView::row_major(y.data(), kRows, 1)}}};
  }

  std::vector<double> x, y;
  std::vector<Index> sites, kinds;
  std::vector<std::string> kind_names{"low", "mid", "top"};
};

void expect_long_table(io::TableReader& reader, const LongTable& table, Index first = 0) {
  std::vector<double> x;
  std::vector<std::string> sites;
  while (const auto batch = reader.next_batch()) {
    for (const double value : batch->numbers(2)) x.push_back(value);
    const io::Labels labels = batch->labels(0);
    EXPECT_LE(labels.levels.size(), 50);
    for (const Index code : labels.codes) sites.push_back(labels.levels[code]);
  }
  ASSERT_EQ(std::ssize(x), LongTable::kRows - first);
  EXPECT_THAT(x, testing::Pointwise(testing::NanSensitiveDoubleEq(),
                                    std::vector(table.x.begin() + first, table.x.end())));
  for (Index i = first; i < LongTable::kRows; ++i)
    ASSERT_EQ(sites[i - first], fmt::format("{:03}", table.sites[i]));
}

TEST(Batches, HoldTheRowsThatAreLeftAndCanBeReplayed) {
  const LongTable table;
  const Scratch scratch;
  io::OutputFile packed(scratch.path("t.csv.gz"));
  packed.write(table.csv());
  packed.commit();
  const io::Frame frame = table.frame();
  std::array readers{io::TableReader(scratch.write("t.csv", table.csv())),
                     io::TableReader(scratch.path("t.csv.gz")), io::TableReader(frame)};
  for (io::TableReader& reader : readers) {
    const auto first = reader.next_batch();
    if (!first) FAIL() << "there is no batch";
    EXPECT_EQ(first->number(1, 3), table.y[1]);
    ASSERT_LT(first->rows(), LongTable::kRows);
    expect_long_table(reader, table, first->rows());
    reader.rewind();
    expect_long_table(reader, table);
  }
  std::ignore = scratch.write("t.csv", "other,columns\n1,2\n");
  EXPECT_THAT([&] { readers[0].rewind(); }, fails_with<DataError>("has changed"));
  EXPECT_THAT([&] { readers[0].next_batch(); }, fails_with<DataError>("has changed"));
}

TEST(Batches, OfAPipeAreReplayedOnlyIfItIsKept) {
  const LongTable table;
  const Scratch scratch;
  ASSERT_EQ(mkfifo(scratch.path("pipe").c_str(), 0600), 0);
  for (const bool keeps : {true, false}) {
    const std::jthread writer([&] { std::ignore = scratch.write("pipe", table.csv()); });
    io::TableReader reader(scratch.path("pipe"), {.keeps_stream = keeps});
    if (keeps) reader.rewind();
    expect_long_table(reader, table);
    if (keeps) {
      reader.rewind();
      expect_long_table(reader, table);
    } else {
      EXPECT_THAT([&] { reader.rewind(); }, fails_with<DataError>("can be read only once"));
    }
  }
}

TEST(Batches, WhereTheyEndChangesNoSum) {
  const LongTable table;
  const Scratch scratch;
  const io::RegressionColumns columns{"site", "y", {"kind"}, {"x"}};
  const auto read = [&](const std::string& text) {
    return io::read_regression(Context(), std::vector{scratch.write("t.csv", text)}, columns);
  };
  const auto plain = read(table.csv());
  EXPECT_EQ(all_grams(read(table.csv(" ; ", "\r\n")).summaries), all_grams(plain.summaries));
  EXPECT_EQ(all_grams(io::read_regression(Context(), table.frame(), columns).summaries),
            all_grams(plain.summaries));
  EXPECT_EQ(plain.dropped_rows, 41);

  // The cells are multiples of 1/8, so these sums are exact in any order.
  Matrix expected(50, 25);
  for (Index i = 0; i < LongTable::kRows; ++i) {
    const std::array row{table.kinds[i] == 1 ? 1.0 : 0.0, table.kinds[i] == 2 ? 1.0 : 0.0, 1.0, table.x[i],
                         table.y[i]};
    for (Index at = 0; at < 25 && !std::isnan(table.x[i]); ++at)
      expected(table.sites[i], at) += row[at / 5] * row[at % 5];
  }
  EXPECT_EQ(all_grams(plain.summaries), expected);
}

TEST(Batches, TheFaultThatIsReportedIsTheFirstInTheFile) {
  const Scratch scratch;
  const std::string path = scratch.write("t.csv", "d,a,b,y\n1,1,1,1\n1,1,oops,1\n1,late,1,1\n1,1\n");
  const auto first = fails_with<DataError>("line 3, column 'b'");
  const std::vector<Index> columns{1, 2};
  EXPECT_THAT([&] { io::read_regression(Context(), {&path, 1}, {"d", "y", {"a", "b"}}); }, first);
  EXPECT_THAT(
      [&] {
        io::TableReader reader(path);
        io::read_features(reader, columns);
      },
      first);
  EXPECT_THAT(
      [&] {
        io::TableReader reader(path);
        io::read_table(reader, columns);
      },
      first);
}

TEST(Terms, AreProductsOfNumbersAndIndicators) {
  const Matrix numbers = normal_matrix(2, 700, 3);
  std::vector<std::vector<double>> variables{
      {numbers.row(0).begin(), numbers.row(0).end()}, {numbers.row(1).begin(), numbers.row(1).end()}, {}};
  std::vector<Index> rows;
  for (Index i = 0; i < 700; ++i) {
    variables[2].push_back(static_cast<double>(i % 3));
    if (i % 5 != 0) rows.push_back(i);
  }
  const std::vector<io::Term> terms{{}, {{1}}, {{2, 1}}, {{0}, {1}}, {{0}, {0}, {2, 2}}};
  Matrix found(std::ssize(rows), 5);
  const auto ranges = io::evaluate_terms(terms, std::vector<io::Cells>(variables.begin(), variables.end()),
                                         rows, found.data(), 2);
  Matrix expected(0, 5);
  for (const Index i : rows) {
    const double a = numbers(0, i);
    expected.append_row(
        std::array{1.0, numbers(1, i), i % 3 == 1 ? 1.0 : 0.0, a * numbers(1, i), i % 3 == 2 ? a * a : 0.0});
  }
  EXPECT_EQ(found, expected);
  EXPECT_EQ(std::pair(ranges[2].low, ranges[2].high), std::pair(0.0, 1.0));
}

}  // namespace
}  // namespace hetra::test
