#include "hetra/io/market_file.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/spec_file.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using Names = std::vector<std::string>;

// Files as each format version wrote them. They never change.
const auto kSamples = source_folder() / "tests/formats";

void expect_sample_spec(const learnware::Spec& spec) {
  EXPECT_EQ(spec.columns, (Names{"size", "größe"}));
  EXPECT_EQ(spec.rows, 4);
  EXPECT_NEAR(spec.gamma, 0.25, 1e-15);
  EXPECT_THAT(spec.scale, near({2, 10}, 0));
  EXPECT_THAT(spec.deviation, near({2, 10}, 0));
  EXPECT_THAT(spec.weights, near({0.5, 0.5}, 1e-9));
  EXPECT_THAT(values_of(spec.points), near({5, 30, 1, 10}, 1e-9));
}

void expect_sample_model(const learnware::Model& model) {
  const auto answers = model.predict(Context(), matrix({{2, 12}, {4, 29}}));
  EXPECT_THAT(answers.classes, testing::ElementsAre("small", "large"));
  EXPECT_THAT(answers.values, near({0, 1}, 0));
}

TEST(Formats, EveryMarketOpensAndChangesInMemoryAsInItsFile) {
  for (const char* name : {"market-3.db", "market-4.db", "market-5.db"}) {
    const std::string stored = read_file(kSamples / name);
    const auto listings = io::MarketReader(io::MarketBytes{stored}).listings();
    EXPECT_EQ(io::to_bytes(listings.at(0).spec),
              io::to_bytes(io::MarketReader(kSamples / name).listings().at(0).spec));

    io::MarketWriter writer(io::MarketBytes{stored});
    const auto spec = io::spec_from_bytes(read_file(kSamples / "spec-1.json"));
    writer.add(Context(), {.name = "more", .spec = spec}, io::load_model(kSamples / "linear-svm-1.json"));
    EXPECT_EQ(writer.bytes(), stored);
    writer.commit();
    const io::MarketReader changed(io::MarketBytes{writer.bytes()});
    const auto checkup = changed.check(Context());
    EXPECT_EQ(checkup.learnwares, std::ssize(listings) + 1);
    EXPECT_EQ(checkup.problems, Names{});
    EXPECT_EQ(changed.bytes(), writer.bytes());
    for (const std::string& damaged : {stored.substr(0, stored.size() - 9), std::string("no market")}) {
      EXPECT_THAT(
          [&] {
            io::MarketReader(io::MarketBytes{damaged, "the upload"});
          },
          fails_with<DataError>("the upload"));
    }
  }
}

TEST(Formats, AMarketOfVersion5KeepsItsVersionsTokensAndLog) {
  const io::MarketReader market(kSamples / "market-5.db");
  const std::string model = read_file(kSamples / "svm-3.json");
  ASSERT_EQ(market.history("scores").size(), 2);
  EXPECT_EQ(market.history("scores")[1].sha256, io::sha256(model));
  EXPECT_EQ(market.entry("scores", 1).model.bytes, model);
  EXPECT_EQ(market.tokens().at(0).site.role, io::Role::Writer);
  EXPECT_EQ(market.log().at(1).action, "token-add");
}

TEST(Formats, Version1Opens) {
  expect_sample_spec(io::load_spec(kSamples / "spec-1.json"));
  expect_sample_model(*io::open_model(io::load_model(kSamples / "svm-1.json")).model);
  expect_sample_model(*io::open_model(io::load_model(kSamples / "linear-svm-1.json")).model);
}

TEST(Formats, ANumberThatIsNoIntegerIsNotCastToOne) {
  for (const std::string version : {"4e19", "1.5"}) {
    io::ModelFile file = io::load_model(kSamples / "svm-1.json");
    file.bytes = R"({"format":"hetra-svm","version":)" + version + "}";
    EXPECT_THAT([&] { std::ignore = io::open_model(file); },
                fails_with<DataError>("where a count or a place belongs"));
  }
}

TEST(Formats, Version1OpensWithCategories) {
  const auto spec = io::load_spec(kSamples / "spec-1-categories.json");
  EXPECT_EQ(spec.columns, (Names{"size", "colour=blue", "colour=red"}));
  EXPECT_EQ(spec.categories, Names{"colour"});
  EXPECT_THAT(spec.support, testing::ElementsAre(6, 6));
  EXPECT_THAT(spec.spread, near({0.1708, 0, 0}, 1e-4));
  EXPECT_THAT(spec.breadth, near({1, 1}, 1e-9));
  EXPECT_THAT(values_of(spec.points), near({5.25, 0, 1, 1.25, 1, 0}, 1e-4));
  const auto forest = io::open_model(io::load_model(kSamples / "forest-1.json")).model;
  EXPECT_EQ(forest->predict(Context(), matrix({{1, 1, 0}, {5, 0, 1}})).probabilities,
            matrix({{1, 1e-300}, {1e-300, 1}}));
}

TEST(Formats, MarketVersion3Opens) {
  const io::MarketReader market(kSamples / "market-3.db");
  auto learnware = market.learnwares().at(0);
  expect_sample_spec(learnware.spec);
  market.load_model(learnware);
  expect_sample_model(*learnware.model);
}

TEST(Documents, KeepEveryDigit) {
  const Scratch scratch;
  const Table table = named(normal_matrix(40, 3, 1));
  const auto spec = learnware::create_spec(Context(), table).spec;
  io::save_spec(spec, scratch.path("spec.json"));
  EXPECT_EQ(io::load_spec(scratch.path("spec.json")).points, spec.points);
  EXPECT_EQ(io::load_spec(scratch.path("spec.json")).weights, spec.weights);
  const auto svm = learnware::train_regressor(table, values_of(normal_matrix(40, 1, 2)));
  io::save_model(io::model_file(svm), scratch.path("svm.json"));
  EXPECT_EQ(
      io::open_model(io::load_model(scratch.path("svm.json"))).model->predict(Context(), table.values).values,
      svm.predict(Context(), table.values).values);
}

TEST(Documents, RefuseWhatTheyCannotUse) {
  const Scratch scratch;
  const std::pair<const char*, const char*> cases[] = {
      {R"({"z": [[1]], "be)", "cut off"},
      {R"({"z": [[1]]})", "'beta'"},
      {R"([1, 2])", "bad.json"},
      {R"({"z": [[1], [2, 3]], "beta": [1, 1]})", "differ in length"},
      {R"({"z": [[1]], "beta": [1, 1]})", "one weight for each point"},
      {R"({"z": [[1]], "beta": [1], "gamma": -1})", "gamma"},
      {R"({"z": [[1]], "beta": [1], "type": "RKMEImageSpecification"})", "its type"},
      {R"({"z": [[1]], "beta": [1], "support": [0]})", "support"},
      {R"({"format": "hetra-spec", "version": 99})", "format version 99"},
      {R"({"format": "hetra-svm", "version": 1})", "its format is 'hetra-svm'"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { io::load_spec(scratch.write("bad.json", entry.first)); },
                fails_with<DataError>(entry.second));
  }
}

TEST(OutputFile, ChangesNothingUntilItIsCommitted) {
  const Scratch scratch;
  const std::string path = scratch.write("out.csv", "old");
  io::OutputFile(path).write("abandoned");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(scratch.files(), 1);

  std::filesystem::create_symlink(path, scratch.path("link"));
  io::OutputFile file(scratch.path("link"));
  file.write("new");
  file.commit();
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(scratch.files(), 2);
}

TEST(OutputFile, KeepsTextFromBecomingAFormula) {
  EXPECT_EQ(io::csv_cell("=SUM(A1)"), "'=SUM(A1)");
  EXPECT_EQ(io::csv_cell("-1"), "-1");
  EXPECT_EQ(io::csv_cell("a,\"b\""), "\"a,\"\"b\"\"\"");
}

class MarketFile : public testing::Test {
 protected:
  void add(const io::Listing& what, bool replace = false) {
    io::MarketWriter writer(path);
    writer.add(Context(), what, model, replace);
    writer.commit();
  }
  [[nodiscard]] std::vector<io::Listing> list(const io::Filter& filter = {}) const {
    return io::MarketReader(path).listings(filter);
  }

  Scratch scratch;
  std::string path = scratch.path("market.db");
  io::ModelFile model = io::load_model(kSamples / "linear-svm-1.json");
  io::Listing listing{
      "it's'); DROP TABLE tags;--", "first", {"a", "b"}, io::load_spec(kSamples / "spec-1.json")};
};

TEST_F(MarketFile, AddsReplacesFiltersAndRemoves) {
  add(listing);
  add({"007[x]", "", {"a"}, listing.spec});
  listing.description = "second";
  listing.tags = {"c"};
  EXPECT_THAT([&] { add(listing); }, fails_with<DataError>("already has"));
  EXPECT_EQ(list({{"a"}}).at(0).name, "007[x]");
  EXPECT_EQ(list({{"a", "b"}}).at(0).description, "first");
  EXPECT_EQ(list({.names = {"007[x]", "it*"}}).size(), 2);
  EXPECT_EQ(list({{"b"}, {"0*"}}).size(), 0);

  add(listing, true);
  EXPECT_EQ(list().at(1).tags, Names{"c"});
  io::MarketWriter writer(path);
  writer.remove(listing.name);
  EXPECT_THAT([&] { writer.remove(listing.name); }, fails_with<DataError>("no learnware named"));
  writer.commit();
  EXPECT_EQ(list().size(), 1);
}

TEST_F(MarketFile, ChangesNothingUntilItIsCommitted) {
  add(listing);
  const std::string before = read_file(path);
  {
    io::MarketWriter writer(path);
    writer.remove(listing.name);
    writer.add(Context(), {"new", "", {}, listing.spec}, model);
    EXPECT_EQ(list().at(0).name, listing.name);
  }
  EXPECT_EQ(read_file(path), before);
}

TEST_F(MarketFile, OfVersion3IsUpgradedByAWriterAndNotByAReader) {
  // SQLite's header has the version at byte 60, as a big-endian number of four bytes.
  const auto version = [&] { return static_cast<int>(read_file(path).at(63)); };
  std::filesystem::copy_file(kSamples / "market-3.db", path);
  const io::MarketReader reader(path);
  EXPECT_GT(reader.subspace(Context(), reader.learnwares()).basis.columns(), 0);
  EXPECT_EQ(version(), 3);
  add(listing);
  EXPECT_EQ(version(), 5);
  EXPECT_EQ(list().size(), 2);
  for (const auto& entry : list()) expect_sample_spec(entry.spec);
  EXPECT_THAT(reader.check(Context()).problems, testing::IsEmpty());
}

TEST_F(MarketFile, KeepsASubspaceUntilItsContentOrSettingsChange) {
  add(listing);
  const io::MarketReader reader(path);
  const auto learnt = reader.subspace(Context(), reader.learnwares());
  const auto is_kept = [&](Index sweeps) {
    return reader.subspace(Context(), reader.learnwares(), {.sweeps = sweeps}).report.stages.empty();
  };
  EXPECT_TRUE(is_kept(500));
  EXPECT_EQ(reader.subspace(Context(), reader.learnwares()).basis, learnt.basis);
  EXPECT_FALSE(is_kept(5));
  auto stale = reader.learnwares().at(0);
  listing.spec.points(0, 0) += 1;
  add(listing, true);
  EXPECT_FALSE(is_kept(500));
  reader.load_model(stale);
  EXPECT_NE(stale.model, nullptr);
  io::MarketWriter writer(path);
  writer.remove(listing.name);
  writer.commit();
  add(listing);
  EXPECT_THAT([&] { reader.load_model(stale); }, fails_with<io::MarketChanged>("was removed"));
}

TEST_F(MarketFile, PutsTheSpecInTheModelsOrderOrGivesItTheModelsNames) {
  listing.spec = {{"größe", "size"}, matrix({{10, 1}}), {1}, 1, {20, 2}, {30, 3}};
  add(listing);
  const auto stored = list().at(0).spec;
  EXPECT_EQ(stored.columns, (Names{"size", "größe"}));
  EXPECT_EQ(stored.points, matrix({{1, 10}}));
  EXPECT_THAT(stored.scale, near({2, 20}, 0));
  EXPECT_THAT(stored.deviation, near({3, 30}, 0));
  listing.spec.columns.clear();
  add(listing, true);
  EXPECT_EQ(list().at(0).spec.columns, stored.columns);
  EXPECT_EQ(list().at(0).spec.points, listing.spec.points);
}

TEST_F(MarketFile, IsNotCreatedByAFailure) {
  const auto add_it = [&] { add(listing); };
  learnware::Forest overflowing(
      {listing.spec.columns, {}, learnware::ForestParameters::Link::Exponential, {1e4}});
  model = io::model_file(overflowing);
  EXPECT_THAT(add_it, fails_with<DataError>("fails on the specification's points"));
  listing.spec.columns[0] = "label";
  EXPECT_THAT(add_it, fails_with<DataError>("'label', which the model does not take"));
  listing.spec = with_columns(listing.spec, Names{"größe"});
  EXPECT_THAT(add_it, fails_with<DataError>("'size', which the specification lacks"));
  EXPECT_THAT([&] { return list(); }, fails_with<DataError>("No such file"));
  EXPECT_EQ(scratch.files(), 0);
}

}  // namespace
}  // namespace hetra::test
