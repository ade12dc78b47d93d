// The C API against the C++ one.
#include <array>

#include "hetra/hetra.h"
#include "hetra/io/market_file.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using testing::HasSubstr;

Matrix copy_of(hetra_view view) {
  return Matrix({view.data, view.rows, view.columns, view.row_stride, view.column_stride});
}

hetra_view view_of(const Matrix& rows) { return hetra_row_major(rows.data(), rows.rows(), rows.columns()); }

class CApi : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(hetra_context_create("device=cpu Threads=2", &context), HETRA_OK); }
  ~CApi() override {
    hetra_matches_destroy(matches);
    hetra_market_destroy(market);
    hetra_spec_destroy(spec);
    hetra_fit_destroy(fit);
    hetra_summaries_destroy(summaries);
    hetra_context_destroy(context);
  }

  hetra_context* context = nullptr;
  hetra_summaries* summaries = nullptr;
  hetra_fit* fit = nullptr;
  hetra_spec* spec = nullptr;
  hetra_market* market = nullptr;
  hetra_matches* matches = nullptr;
  const std::array<const char*, 2> columns{"c0", "c1"};
  const Table table = named(normal_matrix(200, 2, 1));
};

TEST_F(CApi, SaysWhyAutoHasLeftTheEmulator) {
  const Setting module("HETRA_CUDA_MODULE", kEmulator);
  const Setting fault("HETRA_EMULATOR_FAULT", "no-kernel");
  const Setting prefers("HETRA_PREFER_GPU", "1");
  hetra_context_destroy(context);
  ASSERT_EQ(hetra_context_create("device=auto", &context), HETRA_OK);
  EXPECT_STREQ(hetra_context_fallback(context), "");
  const std::vector<int64_t> domains(200);
  ASSERT_EQ(hetra_summaries_create(0, 1, &summaries), HETRA_OK);
  EXPECT_EQ(hetra_summaries_add(context, summaries, view_of(table.values), domains.data()), HETRA_OK);
  EXPECT_THAT(hetra_context_fallback(context), HasSubstr("no kernel image"));
}

TEST_F(CApi, FitsAndPredictsAsCppDoes) {
  const auto source =
      diffs::simulate({.domains = 20, .global = 1, .varying = 4, .subgroups = 2, .separation = 2});
  ASSERT_EQ(hetra_summaries_create(1, 4, &summaries), HETRA_OK);
  diffs::Summaries own(source.terms);
  for (Index domain = 0; domain < 20; ++domain) {
    const Matrix rows = source.rows(domain);
    ASSERT_EQ(hetra_summaries_add(context, summaries, view_of(rows), std::vector(rows.rows(), domain).data()),
              HETRA_OK);
    own.add(Context(), rows, std::vector(rows.rows(), std::to_string(domain)));
  }
  ASSERT_EQ(hetra_fit_create(context, summaries, "covariance=diagonal", &fit), HETRA_OK) << hetra_message();
  const auto expected = diffs::fit_mixture(Context(), own, {.covariance = diffs::Covariance::Diagonal});
  ASSERT_EQ(expected.subgroups.size(), 2);
  EXPECT_STREQ(hetra_summaries_name(summaries, 19), "19");
  EXPECT_EQ(hetra_summaries_name(summaries, 20), nullptr);
  EXPECT_EQ(std::vector(hetra_fit_subgroup_of(fit),
                        hetra_fit_subgroup_of(fit) + hetra_summaries_domains(summaries)),
            expected.subgroup_of);
  EXPECT_EQ(copy_of(hetra_fit_domain_coefficients(fit)), expected.domain_coefficients);
  EXPECT_EQ(copy_of(hetra_fit_effect_covariance(fit)), expected.variances.effect_covariance);
  EXPECT_EQ(values_of(copy_of(hetra_fit_probabilities(fit))), expected.probability);
  EXPECT_EQ(copy_of(hetra_fit_global(fit)),
            matrix({{expected.global[0].estimate, expected.global[0].std_error}}));
  EXPECT_EQ(copy_of(hetra_fit_centres(fit))(1, 2), expected.subgroups[1].coefficients[2].estimate);
  EXPECT_EQ(copy_of(hetra_fit_centre_errors(fit))(1, 2), expected.subgroups[1].coefficients[2].std_error);
  EXPECT_EQ(hetra_fit_log_likelihood(fit), expected.reml_log_likelihood);

  const Matrix terms = normal_matrix(2, 5, 3);
  std::array<double, 6> out{};
  ASSERT_EQ(hetra_fit_predict(fit, "7", view_of(terms), out.data()), HETRA_OK);
  const auto second = diffs::Predictor(diffs::make_model(own, expected)).predict("7", terms.row(1));
  EXPECT_THAT(std::span(out).last(3), testing::ElementsAre(second.value, second.lower, second.upper));
}

TEST_F(CApi, ReusesAMarketFileAsCppDoes) {
  const Scratch scratch;
  std::vector<std::string> labels(200);
  for (Index i = 0; i < 200; ++i) labels[i] = table.values(i, 0) > 0 ? "high" : "low";
  const auto svm = learnware::train_classifier(table, labels);
  const auto expected = learnware::create_spec(Context(), table, {.size = 9, .min_support = 7});
  io::MarketWriter writer(scratch.path("market.db"));
  writer.add(Context(), {.name = "sign", .spec = expected.spec}, io::model_file(svm));
  writer.commit();

  ASSERT_EQ(hetra_spec_create(context, view_of(table.values), columns.data(), "size=9 min_support=7", &spec),
            HETRA_OK);
  EXPECT_EQ(hetra_spec_mmd2(spec), expected.mmd2);
  ASSERT_EQ(hetra_spec_save(spec, scratch.path("spec.json").c_str()), HETRA_OK);
  hetra_spec_destroy(spec);
  ASSERT_EQ(hetra_spec_load(scratch.path("spec.json").c_str(), &spec), HETRA_OK);
  EXPECT_EQ(copy_of(hetra_spec_points(spec)), expected.spec.points);

  ASSERT_EQ(hetra_market_create(scratch.path("market.db").c_str(), &market), HETRA_OK);
  ASSERT_EQ(hetra_search(context, market, spec, nullptr, &matches), HETRA_OK);
  EXPECT_EQ(hetra_matches_fit(matches), 1);
  EXPECT_STREQ(hetra_matches_name(matches, 0), "sign");
  std::vector<double> values(200);
  std::vector<Index> chosen(200, -1);
  ASSERT_EQ(hetra_reuse(context, market, matches, view_of(table.values), columns.data(), "", values.data(),
                        chosen.data(), nullptr),
            HETRA_OK);
  const auto answers = svm.predict(Context(), table.values);
  for (Index i = 0; i < 200; ++i)
    EXPECT_EQ(hetra_matches_class(matches, static_cast<Index>(values[i])),
              answers.classes[static_cast<Index>(answers.values[i])]);
  EXPECT_THAT(chosen, testing::Each(0));

  io::save_model(io::model_file(svm), scratch.path("svm.json"));
  EXPECT_EQ(hetra_market_add_file(market, "twin", spec, scratch.path("svm.json").c_str()), HETRA_OK);
  EXPECT_EQ(hetra_market_add_file(market, "sign", spec, scratch.path("svm.json").c_str()), HETRA_DATA_ERROR);
}

/// Six domains in two subgroups. The second term of each kind repeats the first.
Matrix aliased_rows(std::vector<int64_t>& domains) {
  Matrix rows = normal_matrix(120, 6, 4);
  for (Index i = 0; i < 120; ++i) {
    domains.push_back(i / 20);
    rows(i, 1) = 2 * rows(i, 0);
    rows(i, 3) = -rows(i, 2);
    rows(i, 5) += rows(i, 0) + (i < 80 ? 3 : -3) * rows(i, 4);
  }
  return rows;
}

TEST_F(CApi, DropsAliasedTermsAndKeepsTheirPlaces) {
  std::vector<int64_t> domains;
  const Matrix rows = aliased_rows(domains);
  ASSERT_EQ(hetra_summaries_create(2, 3, &summaries), HETRA_OK);
  ASSERT_EQ(hetra_summaries_add(context, summaries, view_of(rows), domains.data()), HETRA_OK);
  const std::array<int64_t, 6> given{7, 7, 7, 7, -1, -1};
  ASSERT_EQ(hetra_fit_create_given(context, summaries, given.data(), "covariance=diagonal", &fit), HETRA_OK)
      << hetra_message();

  diffs::Summaries kept({{"x0"}, {"z0", "z2"}});
  for (Index i = 0; i < 120; ++i)
    kept.add(Context(), matrix({{rows(i, 0), rows(i, 2), rows(i, 4), rows(i, 5)}}),
             std::vector{std::to_string(domains[i])});
  const auto expected =
      diffs::fit_given_partition(Context(), kept, {.covariance = diffs::Covariance::Diagonal}, given);
  const auto& centre = expected.subgroups[1].coefficients;
  EXPECT_THAT(copy_of(hetra_fit_centres(fit)).row(1),
              near({centre[0].estimate, 0, centre[1].estimate}, 1e-7));
  EXPECT_TRUE(std::isnan(copy_of(hetra_fit_centre_errors(fit))(1, 1)));
  EXPECT_NEAR(copy_of(hetra_fit_global(fit))(0, 0), expected.global[0].estimate, 1e-7);
  EXPECT_EQ(copy_of(hetra_fit_global(fit))(1, 0), 0);
  EXPECT_EQ(hetra_fit_effect_covariance(fit).rows, 3);
  EXPECT_STREQ(hetra_fit_subgroup_name(fit, 1), "-1");
  EXPECT_THAT(hetra_result_notes(hetra_fit_result(fit)), HasSubstr("other terms: x1, z1\n"));
  EXPECT_THAT(hetra_result_note_kinds(hetra_fit_result(fit)), testing::StartsWith("dropped_terms\n"));
  EXPECT_EQ(hetra_result_converged(hetra_fit_result(fit)), 1);

  std::array<double, 3> out{};
  ASSERT_EQ(hetra_fit_predict(fit, "5", {rows.data(), 1, 5, 6, 1, 0}, out.data()), HETRA_OK);
  const std::array terms{rows(0, 0), rows(0, 2), rows(0, 4)};
  EXPECT_NEAR(out[0], diffs::Predictor(diffs::make_model(kept, expected)).predict("5", terms).value, 1e-7);
  // The caller's summaries keep all their terms.
  EXPECT_EQ(hetra_summaries_add(context, summaries, view_of(rows), domains.data()), HETRA_OK);
  EXPECT_EQ(hetra_fit_calibrate(fit, summaries), HETRA_OK);
}

TEST_F(CApi, ALoadedFitHasTheSavedOnesTermsEstimatesAndPredictions) {
  std::vector<int64_t> domains;
  Matrix rows = aliased_rows(domains);
  // With an intercept and such an offset, the file holds the coefficients of centred columns.
  for (Index i = 0; i < rows.rows(); ++i) {
    rows(i, 0) += 1e7;
    rows(i, 1) = 0;
    rows(i, 2) = 1;
  }
  ASSERT_EQ(hetra_summaries_create(2, 3, &summaries), HETRA_OK);
  ASSERT_EQ(hetra_summaries_add(context, summaries, view_of(rows), domains.data()), HETRA_OK);
  ASSERT_EQ(hetra_fit_create(context, summaries, "level=subgroup", &fit), HETRA_OK);
  const auto described = [&] {
    Matrix predictions(2, 3);
    EXPECT_EQ(hetra_fit_predict(fit, "5", {rows.data(), 2, 5, 6, 1, 0}, predictions.data()), HETRA_OK);
    auto all = values_of(predictions);
    for (const auto part :
         {hetra_fit_centres, hetra_fit_centre_errors, hetra_fit_global, hetra_fit_effect_covariance})
      std::ranges::copy(values_of(copy_of(part(fit))), std::back_inserter(all));
    all.insert(all.end(), hetra_fit_subgroup_of(fit), hetra_fit_subgroup_of(fit) + hetra_fit_domains(fit));
    return all;
  };
  const auto saved = described();
  const Scratch scratch;
  ASSERT_EQ(hetra_fit_save(fit, scratch.path("fit.json").c_str()), HETRA_OK);
  hetra_fit_destroy(fit);
  EXPECT_EQ(hetra_fit_load(scratch.path("absent.json").c_str(), nullptr, &fit), HETRA_DATA_ERROR);
  ASSERT_EQ(hetra_fit_load(scratch.path("fit.json").c_str(), "level=subgroup", &fit), HETRA_OK);
  EXPECT_THAT(described(), testing::Pointwise(testing::NanSensitiveDoubleNear(1e-6), saved));
  EXPECT_STREQ(hetra_fit_term_name(fit, 4), "z2");
  EXPECT_EQ(hetra_fit_term_name(fit, 5), nullptr);
  EXPECT_EQ(hetra_fit_result(fit), nullptr);
  EXPECT_TRUE(std::isnan(hetra_fit_log_likelihood(fit)));
}

TEST_F(CApi, TrainsStoresAndReusesTablesInMemory) {
  const Scratch scratch;
  const std::string model = scratch.path("model.json");
  const std::string file = scratch.path("market.db");
  std::vector<const char*> labels(200);
  for (Index i = 0; i < 200; ++i) labels[i] = table.values(i, 0) > 0 ? "High Tide" : "low";
  hetra_table* rows = nullptr;
  ASSERT_EQ(hetra_table_create(view_of(table.values), columns.data(), &rows), HETRA_OK);
  const std::unique_ptr<hetra_table, decltype(&hetra_table_destroy)> owner(rows, hetra_table_destroy);
  EXPECT_EQ(hetra_table_add_text(rows, "Sea level", labels.data(), 199), HETRA_INVALID_ARGUMENT);
  ASSERT_EQ(hetra_table_add_text(rows, "Sea level", labels.data(), 200), HETRA_OK);

  hetra_result* result = nullptr;
  ASSERT_EQ(hetra_train(rows, model.c_str(), "target='Sea level' model=LINEAR-SVM cost=1e4", &result),
            HETRA_OK);
  hetra_result_destroy(result);
  ASSERT_EQ(hetra_spec_from_table(context, rows, "exclude=\"Sea level\" size=9 min-support=0", &spec),
            HETRA_OK);
  for (const char* options : {"name=Tides", "name=spare"})
    ASSERT_EQ(hetra_market_store(context, file.c_str(), spec, model.c_str(), options), HETRA_OK);
  ASSERT_EQ(hetra_market_remove(file.c_str(), "spare"), HETRA_OK);

  ASSERT_EQ(hetra_market_create(file.c_str(), &market), HETRA_OK);
  ASSERT_EQ(hetra_search(context, market, spec, "method=subspace dimension=2", &matches), HETRA_OK);
  std::vector<double> values(200);
  ASSERT_EQ(hetra_reuse(context, market, matches, view_of(table.values), columns.data(), "", values.data(),
                        nullptr, nullptr),
            HETRA_OK);
  const auto answers = io::open_model(io::load_model(model)).model->predict(Context(), table.values);
  std::vector<std::string> predicted;
  for (Index i = 0; i < 200; ++i) {
    predicted.push_back(answers.classes[static_cast<Index>(answers.values[i])]);
    EXPECT_EQ(hetra_matches_class(matches, static_cast<Index>(values[i])), predicted[i]);
  }
  EXPECT_THAT(predicted, testing::Contains("High Tide"));
  ASSERT_EQ(hetra_matches_write_bundle(matches, scratch.path("bundle.db").c_str()), HETRA_OK);
  hetra_market_destroy(market);
  ASSERT_EQ(hetra_market_create(scratch.path("bundle.db").c_str(), &market), HETRA_OK);
  ASSERT_EQ(hetra_reuse_table(context, market, rows, rows, "target='Sea level' combine=prune", &result),
            HETRA_OK)
      << hetra_message();
  for (Index i = 0; i < 200; ++i) EXPECT_EQ(hetra_result_label(result, i), predicted[i]);
  EXPECT_THAT(hetra_result_json(result), HasSubstr("labelled_error"));
  EXPECT_STREQ(hetra_result_source(result, 199), "Tides");
  EXPECT_EQ(hetra_result_source(result, 200), nullptr);
  hetra_result_destroy(result);
}

TEST_F(CApi, FailsWithAStatusAMessageAndNoResult) {
  const auto expect_failure = [&](hetra_view rows, const char* options, hetra_status status,
                                  const char* text) {
    EXPECT_EQ(hetra_spec_create(context, rows, columns.data(), options, &spec), status);
    EXPECT_THAT(hetra_message(), HasSubstr(text));
    EXPECT_EQ(spec, nullptr);
  };
  const hetra_view rows = view_of(table.values);
  expect_failure(rows, "sise=3", HETRA_INVALID_ARGUMENT, "no option 'sise'; this call has size, gamma");
  expect_failure(rows, "size=3x", HETRA_INVALID_ARGUMENT, "takes a number");
  expect_failure(rows, "size 3", HETRA_INVALID_ARGUMENT, "name=value, not 'size'");
  expect_failure(rows, "size='3", HETRA_INVALID_ARGUMENT, "never closed");
  expect_failure(rows, "size= steps=3", HETRA_INVALID_ARGUMENT, "not ''");
  expect_failure(rows, "weights=any", HETRA_INVALID_ARGUMENT, "nonnegative or simplex");
  expect_failure(hetra_row_major(nullptr, 9, 2), "", HETRA_INVALID_ARGUMENT, "no data");
  expect_failure(hetra_row_major(rows.data, 2, 2), "", HETRA_DATA_ERROR, "the table has 2");
  hetra_context_set_progress(
      context, [](const char* /*stage*/, double /*fraction*/, void* /*user*/) { return 0; }, nullptr);
  expect_failure(rows, nullptr, HETRA_CANCELLED, "cancelled");
  EXPECT_EQ(hetra_fit_create(context, nullptr, "", &fit), HETRA_INVALID_ARGUMENT);
  EXPECT_STREQ(hetra_message(), "the summaries must not be NULL");
  EXPECT_EQ(hetra_fit_centres(nullptr).rows, 0);
}

}  // namespace
}  // namespace hetra::test
