#include "hetra/io/features.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/regression.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using Names = std::vector<std::string>;

Table read_path(const std::string& path, const Names& columns) {
  io::TableReader reader(path);
  return io::read_table(reader, columns.empty() ? reader.all_except({}) : reader.select(columns));
}

Table read(const std::string& text, const Names& columns = {}) {
  return read_path(Scratch().write("t.csv", text), columns);
}

TEST(TableReader, ReadsFilesAsPeopleSaveThem) {
  for (const char* text : {
           "x,y\n1.5,-2\n3,4e2\n",
           "x,y\n1.5,\u22122\n3,400",
           "\xEF\xBB\xBFx,y\r\n1.5,-2\r\n+3,400\r\n",
           "x,y\r1.5,-2\r3,400\r",
           "x;y\n1,5;-2\n3;400\n",
           "sep=;\nx;y\n1.5;-2\n3;400\n",
           "x\ty\n1,5\t-2\n3\t400\n",
           "x|y\n1.5|-2\n3|400\n",
           "x y\n1.5 -2\n3 400\n",
           "\"x\",\"y\"\n\"1,5\",\"-2\"\n\"3\",\"400\"\n",
           " X , Y \n 1.5 , -2 \n\" 3\", 400\n",
           "\n\nx,y\n\n1.5,-2\n,\n3,400\n\n\n",
           "Results of March,\nSource: the lab\n,\nx,y\n1.5,-2\n3,400\n",
           "# made by hand, in March\nx,y\n1.5,-2\n3,400\n",
           "Results, March\nx,y,note\n1.5,-2,a\n3,400,\"b,\nc\"\n",
           ",x,y\n0,1.5,-2\n1,3,400\n",
           "Unnamed: 0,x,y\n0,1.5,-2\n1,3,400\n",
           "x\ty\n1\t1.5\t-2\n2\t3\t400\n",
           "\"x\" \"y\"\n\"a\" 1.5 -2\n\"b\" 3 400\n",
           "x,y,\n1.5,-2,\n3,400,\n",
           "y,note,x\n-2,,1.5\n400,5\" nails,3\n",
       }) {
    EXPECT_EQ(read(text, {"x", "y"}).values, matrix({{1.5, -2}, {3, 400}})) << text;
  }
}

TEST(TableReader, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "the file is empty"},
      {"x,y\n", "no rows below the header"},
      {"x,y\n1,2\n3\n", "line 3 has 1 cell, but the header has 2"},
      {"x,y\r\n\r\n1,2\r\n3,4,5\r\n", "line 4 has 3 cells"},
      {"x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells"},
      {"x,y\n\"1\",2\n3,abc\n", "line 3, column 'y': 'abc' is not a finite number"},
      {"\"x\nin cm\",y\n1,inf\n", "line 3, column 'y'"},
      {"x,y\n1,1e999\n", "not a finite number"},
      {"x,y\n1,2\nNA,3\n", "line 3, column 'x': the value is missing"},
      {"x\ty\n1,234\t5\n", "'1,234' is ambiguous"},
      {"x;y\n1,5;1.234\n", "'1.234' is ambiguous"},
      {"x,y\n1,2\n\"3,4\n5,6\n", "the quote on line 3 is never closed"},
      {"x,y\n1,5,2\n2,5,4\n", "line 2 has 3 cells"},
      {"x,x\n1,2\n", "'x' more than once"},
      {"1.5,2.5\n3,4\n", "a header"},
      {"x,caf\xE9\n1,2\n", "UTF-8"},
      {"x,\xC0\xAF\n1,2\n", "UTF-8"},          // an overlong slash
      {"x,\xED\xA0\x80\n1,2\n", "UTF-8"},      // half a surrogate pair
      {"x,\xF4\x90\x80\x80\n1,2\n", "UTF-8"},  // past U+10FFFF
  };
  for (const auto& entry : cases)
    EXPECT_THAT([&] { read(entry.first); }, fails_with<DataError>(entry.second)) << entry.first;
  EXPECT_THAT([] { read("x,y\n1,2\n", {"z"}); },
              fails_with<DataError>("no column 'z'; the header has 'x', 'y'"));
  EXPECT_THAT([] { read(std::string("x\0,\0", 4)); }, fails_with<DataError>("UTF-8"));
}

TEST(TableReader, SelectsByNameBeforePattern) {
  EXPECT_EQ(read("x1,y,X2,x*\n1,2,3,4\n", {"y", "x[0-9]", "x*"}).columns, (Names{"y", "x1", "X2", "x*"}));
  EXPECT_EQ(read(",0,1\n0,TRUE,false\n").values, matrix({{1, 0}}));
}

TEST(TableReader, ReadsLongGzipFilesAndNoticesACut) {
  const Scratch scratch;
  const std::string path = scratch.path("t.csv.gz");
  io::OutputFile file(path);
  file.write("x,y\r\n");
  for (int i = 0; i < 100'000; ++i) file.write(std::to_string(i) + ",\"0.5\"\r\n");
  file.commit();
  const Matrix values = read_path(path, {}).values;
  ASSERT_EQ(values.rows(), 100'000);
  for (Index i = 0; i < values.rows(); ++i)
    ASSERT_EQ(values(i, 0) + values(i, 1), static_cast<double>(i) + 0.5);

  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 5);
  EXPECT_THAT([&] { read_path(path, {}); }, fails_with<DataError>("cut off"));
}

TEST(RegressionTable, JoinsFilesKeepsNamesAndCountsDroppedRows) {
  const Scratch scratch;
  const Names paths{scratch.write("a.csv", "site,y,x\n0101a,2,1\nNA,3,1\n0101a,NA,1\n,1,1\n"),
                    scratch.write("b.csv", "X;Site;y\n3;0101a;4\n")};
  const auto data = io::read_regression(Context(), paths, {"site", "y", {"x"}});
  EXPECT_EQ(data.summaries.names(), (Names{"0101a", "NA"}));
  EXPECT_EQ(data.summaries.terms().varying, Names{"(Intercept)"});
  EXPECT_EQ(data.dropped_rows, 2);
  EXPECT_EQ(data.incomplete_columns, (Names{"y", "site"}));
  EXPECT_EQ(all_grams(data.summaries),
            matrix({{10, 4, 14, 4, 2, 6, 14, 6, 20}, {1, 1, 3, 1, 1, 3, 3, 3, 9}}));
}

TEST(RegressionTable, RefusesADomainInTwoSubgroups) {
  const Scratch scratch;
  const Names paths{scratch.write("a.csv", "site,y,kind\na,1,north\na,2,south\n")};
  EXPECT_THAT(
      [&] { io::read_regression(Context(), paths, {.domain = "site", .response = "y", .subgroup = "kind"}); },
      fails_with<DataError>("line 3, column 'kind': domain 'a' is in both"));
}

TEST(TrainingTable, TellsLabelsFromValues) {
  const auto read_target = [](const std::string& text, io::Task task) {
    io::TableReader reader(Scratch().write("t.csv", text));
    return io::read_training(reader, std::vector<Index>{0}, 1, task);
  };
  EXPECT_EQ(read_target("x,y\n1,01\n2,2\n", io::Task::Auto).labels, (Names{"01", "2"}));
  EXPECT_EQ(read_target("x,y\n1,cat\n2,dog\n", io::Task::Auto).labels, (Names{"cat", "dog"}));
  EXPECT_EQ(read_target("x,y\n1,0.5\n2,2\n", io::Task::Auto).values, (std::vector{0.5, 2.0}));
  EXPECT_EQ(read_target("x,y\n1,1\n2,2\n", io::Task::Regression).values, (std::vector{1.0, 2.0}));
  EXPECT_EQ(read_target("x,y\n1,1\n2,none\n", io::Task::Classification).labels, (Names{"1", "none"}));
  EXPECT_THAT([&] { read_target("x,y\n1,1\n2,none\n", io::Task::Auto); },
              fails_with<DataError>("mixes numbers and text"));
}

TEST(Features, GiveEachCommonLevelAColumnAndKeepMissingCells) {
  const Scratch scratch;
  io::TableReader reader(scratch.write(
      "t.csv",
      "x,colour,code,empty,name\n1,red,7,,Ann\nNA,Blue,8,,Bo\n3,,7,,Cy\n4,RED,8,,Di\n5,blue,9,,Ed\n"));
  auto [table, notes] =
      io::read_features(reader, reader.all_except({}), {.categorical = {2}, .least_level_rows = 2});
  EXPECT_THAT(table.columns, testing::ElementsAre("x", "colour=Blue", "colour=RED", "code=7", "code=8"));
  EXPECT_THAT(source_columns(table.columns, table.categories), testing::ElementsAre("x", "colour", "code"));
  const double gap = std::nan("");
  EXPECT_THAT(
      values_of(table.values),
      testing::Pointwise(
          testing::NanSensitiveDoubleEq(),
          values_of(matrix(
              {{1, 0, 1, 1, 0}, {gap, 1, 0, 0, 1}, {3, gap, gap, 1, 0}, {4, 0, 1, 0, 1}, {5, 1, 0, 0, 0}}))));
  EXPECT_THAT(notes, testing::ElementsAre(says("1 of the 3 levels of 'code'"), says("'empty'"),
                                          says("5 of the 5 levels of 'name'")));
}

TEST(Features, AStrayWordOrNumberNeverChangesAColumnsKind) {
  const Scratch scratch;
  for (const auto& [text, line] :
       {std::pair("x,y\n1,1\noops,1\n3,1\n", "line 3"), std::pair("x,y\noops,1\n2,1\n3,1\n", "line 2")}) {
    io::TableReader reader(scratch.write("t.csv", text));
    EXPECT_THAT([&] { io::read_features(reader, reader.all_except({})); },
                fails_with<DataError>(line + std::string(", column 'x': 'oops'")));
  }
}

}  // namespace
}  // namespace hetra::test
