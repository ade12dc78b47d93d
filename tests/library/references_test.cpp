// Against values that other programs computed. All but the first are in HETRA_SHARED_DIR, by default
// ../shared.
#include <nlohmann/json.hpp>

#include "hetra/io/model_file.hpp"
#include "hetra/io/regression.hpp"
#include "hetra/io/spec_file.hpp"
#include "numerics/linear_algebra.hpp"
#include "numerics/quadratic_program.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using Json = nlohmann::json;

struct Lme4Fit {
  diffs::Covariance form;
  double log_likelihood, noise;
  std::vector<double> covariance, estimates, errors, chile;
};

// From lme4 1.1-31, with REML and bobyqa at rhoend = 1e-12:
//   lmer(life_expectancy ~ log_gdp + decades + (1 + decades | country), read.csv("data/gapminder.csv"))
// and the same with "||". The terms are in the order (Intercept), decades, log_gdp.
TEST(ShippedTable, ThePlainMixedModelOfGapminderIsLme4s) {
  const std::string path = source_folder() / "data/gapminder.csv";
  const auto data =
      io::read_regression(Context(), {&path, 1}, {"country", "life_expectancy", {"log_gdp"}, {"decades"}});
  const Index chile = std::ranges::find(data.summaries.names(), "Chile") - data.summaries.names().begin();
  for (const Lme4Fit& lme4 :
       std::vector<Lme4Fit>{{diffs::Covariance::Unstructured,
                             -4252.6044780544,
                             4.41371772476,
                             {53.19351939442, -3.29306176584, -3.29306176584, 2.68109259071},
                             {25.04884850102, 2.54867247732, 4.23506736088},
                             {2.045057105536, 0.146134614357, 0.238841088004},
                             {30.5939229590, 3.821094965768}},
                            {diffs::Covariance::Diagonal,
                             -4257.8208233388,
                             4.40674365158,
                             {54.28918932556, 0, 0, 2.66844033794},
                             {25.84805166251, 2.56508619880, 4.13721185757},
                             {2.096006239767, 0.146118410885, 0.245137696984},
                             {31.4655029669, 3.861973639210}}}) {
    const auto fit =
        diffs::fit_mixture(Context(), data.summaries, {.covariance = lme4.form, .max_subgroups = 1});
    const auto& centre = fit.subgroups.at(0).coefficients;
    EXPECT_NEAR(fit.reml_log_likelihood, lme4.log_likelihood, 1e-6);
    EXPECT_NEAR(fit.variances.noise / lme4.noise, 1, 1e-6);
    EXPECT_THAT(values_of(fit.variances.effect_covariance), near(lme4.covariance, 1e-5 * lme4.covariance[0]));
    EXPECT_THAT((std::vector{centre[0].estimate, centre[1].estimate, fit.global[0].estimate}),
                near(lme4.estimates, 1e-5));
    EXPECT_THAT((std::vector{centre[0].std_error, centre[1].std_error, fit.global[0].std_error}),
                near(lme4.errors, 1e-5));
    EXPECT_THAT(fit.domain_coefficients.row(chile), near(lme4.chile, 1e-5));
  }
}

class Reference : public testing::Test {
 protected:
  void SetUp() override {
    const char* given = std::getenv("HETRA_SHARED_DIR");
    folder_ = (given != nullptr ? std::filesystem::path(given) : source_folder() / "../shared") / "reference";
    if (!std::filesystem::exists(folder_)) GTEST_SKIP() << folder_ << " is absent; set HETRA_SHARED_DIR";
  }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }
  [[nodiscard]] Json json(const std::string& name) const { return Json::parse(read_file(path(name))); }

 private:
  std::filesystem::path folder_;
};

/// At lme4's variances if the form is Given, and otherwise with our own estimate of them.
void expect_lme4(const io::RegressionData& data, const Json& expected, diffs::Covariance form) {
  const double tolerance = form == diffs::Covariance::Given ? 1e-7 : 1e-5;
  diffs::Variances variances{expected["sigma2"], Matrix(0, std::ssize(expected["psi"]))};
  for (const auto& row : expected["psi"])
    variances.effect_covariance.append_row(row.get<std::vector<double>>());
  const auto& subgroups = data.subgroups;
  std::vector<Index> labels;
  labels.reserve(subgroups.size());
  for (const auto& name : subgroups)
    labels.push_back(std::find(subgroups.begin(), subgroups.end(), name) - subgroups.begin());
  const auto fit =
      form == diffs::Covariance::Given
          ? diffs::fit_given_partition(Context(), data.summaries, {.variances = variances}, labels)
          : diffs::fit_given_partition(Context(), data.summaries, {.covariance = form}, labels);
  EXPECT_NEAR(fit.variances.noise / variances.noise, 1, 1e-6);
  EXPECT_THAT(values_of(fit.variances.effect_covariance),
              near(values_of(variances.effect_covariance), 1e-5 * variances.effect_covariance(0, 0)));
  EXPECT_NEAR(fit.reml_log_likelihood, expected["reml_loglik"], 1e-6);

  const diffs::Terms& terms = data.summaries.terms();
  std::map<std::string, diffs::Coefficient> fixed;
  for (std::size_t k = 0; k < terms.global.size(); ++k) fixed[terms.global[k]] = fit.global[k];
  const auto blup_domains = expected["blup_domains"].get<std::vector<std::string>>();
  const auto places = match_columns(data.summaries.names(), blup_domains);
  for (Index i = 0; i < data.summaries.domains(); ++i) {
    for (Index k = 0; k < std::ssize(terms.varying); ++k) {
      const auto centre = fit.subgroups[fit.subgroup_of[i]].coefficients[k];
      fixed[subgroups[i] + "_" + terms.varying[k]] = centre;
      EXPECT_NEAR(fit.domain_coefficients(i, k) - centre.estimate, expected["blup"][places[i]][k], tolerance);
    }
  }
  ASSERT_EQ(fixed.size(), expected["fixed"].size());
  for (std::size_t k = 0; k < fixed.size(); ++k) {
    EXPECT_NEAR(fixed.at(expected["fixed_names"][k]).estimate, expected["fixed"][k], tolerance);
    EXPECT_NEAR(fixed.at(expected["fixed_names"][k]).std_error, expected["se"][k], tolerance);
  }
}

TEST_F(Reference, FitsEqualLme4) {
  for (const std::string name : {"lme4/sleepstudy", "lme4/mathachieve"}) {
    io::RegressionColumns columns{"domain", "y", {}, {"z*"}, io::Intercept::None, "subgroup"};
    if (name == "lme4/mathachieve") columns.global = {"x*"};
    const auto data = io::read_regression(Context(), std::vector{path(name + ".csv")}, columns);
    const Json fits = json(name + ".json")["fits"];
    for (const auto& [key, form] : {std::pair{"isotropic", diffs::Covariance::Isotropic},
                                    {"diagonal", diffs::Covariance::Diagonal},
                                    {"unstructured", diffs::Covariance::Unstructured},
                                    {"diagonal", diffs::Covariance::Auto}}) {
      SCOPED_TRACE(name + " " + key);
      expect_lme4(data, fits[key], diffs::Covariance::Given);
      expect_lme4(data, fits[key], form);
    }
  }
}

TEST_F(Reference, DistancesAndMixtureEqualThePythonPackage) {
  const Context context;
  const Json expected = json("learnware/expected.json");
  std::vector<learnware::Learnware> all;
  for (const std::string file : expected["order"])
    all.push_back({file, io::load_spec(path("learnware/" + file))});
  for (std::size_t at = 0; at < 9; ++at) {
    const auto found = compare(context, all[at / 3].spec, all[at % 3].spec);
    EXPECT_NEAR(found.inner_product, expected["inner_prod"][at / 3][at % 3], 1e-13);
    EXPECT_NEAR(found.mmd2, expected["dist"][at / 3][at % 3], 1e-13);
  }

  const auto inner = expected["inner_prod"].get<std::vector<std::vector<double>>>();
  const Matrix between = matrix({{inner[0][0], inner[0][1]}, {inner[1][0], inner[1][1]}});
  EXPECT_THAT(minimise_on_simplex(between, std::span(inner[2]).first(2), inner[2][2]),
              near(expected["mixture"]["weights"].get<std::vector<double>>(), 1e-6));
}

TEST_F(Reference, SpecsAreFarNearerThanThePythonPackages) {
  const Json expected = json("learnware/expected.json");
  for (const Json& result : expected["generation"]["results"]) {
    // The other half are at the package's default gamma, not at the median bandwidth.
    if (result["gamma"] == 0.1) continue;
    io::TableReader reader(path("../data/" + result["data"].get<std::string>() + ".csv.gz"));
    std::vector<Index> columns(result["d"].get<std::size_t>());
    std::iota(columns.begin(), columns.end(), 0);
    Table table = io::read_table(reader, columns);
    auto values = as_dense(table.values);
    values.rowwise() -= values.colwise().mean().eval();
    values.array().rowwise() /= values.array().square().colwise().mean().sqrt().max(1e-300).eval();
    const auto ours = learnware::create_spec(Context(), table,
                                             {.size = result["m"],
                                              .gamma = result["gamma"].get<double>(),
                                              .scaling = learnware::Scaling::None,
                                              .weights = learnware::Weights::Simplex});
    EXPECT_GT(result["peer"]["mmd2_median"].get<double>() / ours.mmd2, result["m"] == 10 ? 3 : 10);
    EXPECT_EQ(ours.spec.points.rows(), result["m"]);
    EXPECT_EQ(ours.audit.near_copies, 0);
  }
}

TEST_F(Reference, OnnxModelsGiveScikitLearnsPredictions) {
  SKIP_WITHOUT(io::has_onnx(), "ONNX Runtime");
  const Json models = json("onnx/expected.json")["models"];
  for (const Json& expected : models) {
    SCOPED_TRACE(expected["file"]);
    io::TableReader reader(path("../data/" + expected["data"].get<std::string>()));
    const Table table = io::read_table(reader, expected["column_indices"].get<std::vector<Index>>());
    Matrix rows(0, table.values.columns());
    for (const Index row : expected["rows"]) rows.append_row(table.values.row(row));
    const auto file = io::load_model(path("onnx/" + expected["file"].get<std::string>()));
    const auto answers = io::open_model(file, table.columns).model->predict(Context(), rows);
    for (Index i = 0; i < rows.rows(); ++i) {
      const Json& value = expected["predict"][i];
      if (answers.classes.empty()) {
        EXPECT_NEAR(answers.values[i], value, 1e-6);
      } else {
        EXPECT_EQ(answers.classes[static_cast<Index>(answers.values[i])],
                  value.is_string() ? value.get<std::string>() : value.dump());
      }
    }
    std::vector<double> probabilities;
    for (const Json& row : expected.value("predict_proba", Json()))
      probabilities.insert(probabilities.end(), row.begin(), row.end());
    EXPECT_THAT(values_of(answers.probabilities), near(probabilities, 1e-6));
  }
}

}  // namespace
}  // namespace hetra::test
