// Against values that other programs computed. They are in HETRA_SHARED_DIR, by default ../shared.
#include <nlohmann/json.hpp>

#include "core/linear_algebra.hpp"
#include "core/quadratic_program.hpp"
#include "hetra/io/model_file.hpp"
#include "hetra/io/regression.hpp"
#include "hetra/io/spec_file.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

using Json = nlohmann::json;

class Reference : public testing::Test {
 protected:
  void SetUp() override {
    const char* given = std::getenv("HETRA_SHARED_DIR");
    folder_ = (given != nullptr ? std::filesystem::path(given) : kSource / "../shared") / "reference";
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
  const auto fit = form == diffs::Covariance::Given
                       ? diffs::fit_partition(Context(), data.summaries, variances, labels)
                       : diffs::fit_partition(Context(), data.summaries, form, labels);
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
