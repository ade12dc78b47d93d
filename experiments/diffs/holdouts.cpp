#include "diffs/holdouts.hpp"

#include <fmt/core.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <optional>

#include "diffs/real_data.hpp"
#include "hetra/prediction.hpp"
#include "support/random.hpp"

namespace hetra::experiments {
namespace {

constexpr Index kAllRows = 1'000'000;

/// Every fifth block of rows is held out, from the block `fold` on. Of the rest, at most `most` are drawn.
Domains rows_of(const Domains& whole, Index block, Index fold, bool held_out, Index most,
                std::uint64_t seed) {
  return {whole.terms, whole.names, [=](Index domain) {
            const Matrix all = whole.rows(domain);
            std::vector<Index> rows;
            for (Index i = 0; i < all.rows(); ++i) {
              if ((i / block % 5 == fold) == held_out) rows.push_back(i);
            }
            Random random(seed * whole.names.size() + domain);
            shuffle_items(rows, random);
            Matrix some(0, all.columns());
            for (const Index i : std::span(rows).first(std::min(most, std::ssize(rows))))
              some.append_row(all.row(i));
            return some;
          }};
}

struct Holdout {
  diffs::Summaries training;
  std::optional<diffs::Summaries> calibration;  ///< if the scored domains are new ones
  Domains test;
  std::vector<Index> scored;

  template <class Predict>
  [[nodiscard]] double error(const Predict& predict) const {
    double total = 0;
    double count = 0;
    for (Index k = 0; k < std::ssize(scored); ++k) {
      const Matrix rows = test.rows(scored[k]);
      for (Index i = 0; i < rows.rows(); ++i, ++count)
        total += std::pow(rows.row(i).back() - predict(k, rows.row(i).first(rows.columns() - 1)), 2);
    }
    return total / count;
  }

  [[nodiscard]] double error_of(const diffs::Fit& fit, diffs::Level level) const {
    diffs::Predictor predictor(make_model(training, fit), level);
    if (calibration) predictor.calibrate(*calibration);
    return error([&](Index k, std::span<const double> terms) {
      return predictor.predict(test.names[scored[k]], terms).value;
    });
  }

  /// Least squares on all training rows, or on each scored domain's own. A tiny ridge settles singular ones.
  [[nodiscard]] double least_squares_error(bool pooled) const {
    const diffs::Summaries& source = !pooled && calibration ? *calibration : training;
    std::vector<Dense> grams;
    for (Index i = 0; i < source.domains(); ++i) {
      if (pooled && i > 0) grams[0] += gram_of(source, i);
      if (!pooled || i == 0) grams.emplace_back(gram_of(source, i));
    }
    std::vector<Eigen::VectorXd> coefficients;
    for (Dense& gram : grams) {
      const Index width = gram.rows() - 1;
      gram.diagonal().array() += 1e-8;
      coefficients.emplace_back(
          Dense(gram.topLeftCorner(width, width)).llt().solve(gram.col(width).head(width)));
    }
    return error([&](Index k, std::span<const double> terms) {
      return coefficients[pooled ? 0 : k].dot(
          Eigen::Map<const Eigen::VectorXd>(terms.data(), std::ssize(terms)));
    });
  }
};

Measurements score(const Context& context, const Holdout& holdout, const std::string& scenario,
                   const std::string& setting) {
  Measurements found{{scenario, setting, "pooled", "mse", holdout.least_squares_error(true)},
                     {scenario, setting, "gls", "mse", holdout.least_squares_error(false)}};
  const auto record = [&](const std::string& method, const diffs::Fit& fit) {
    found.push_back({scenario, setting, method, "mse", holdout.error_of(fit, diffs::Level::Domain)});
    found.push_back({scenario, setting, method, "centre_mse", holdout.error_of(fit, diffs::Level::Subgroup)});
    found.push_back({scenario, setting, method, "subgroups", static_cast<double>(fit.subgroups.size())});
  };
  record("one-subgroup", fit_mixture(context, holdout.training, {.max_subgroups = 1}));
  record("mixture", fit_mixture(context, holdout.training));
  const auto variances = authors_variances(context, holdout.training);
  const auto dependent = estimate_domains(context, holdout.training, variances).dependent_term;
  const bool is_defined = std::all_of(dependent.begin(), dependent.end(), [](int term) { return term < 0; });
  found.push_back({scenario, setting, "pairwise", "singular", static_cast<double>(!is_defined)});
  if (is_defined) record("pairwise", fit_pairwise(context, holdout.training, variances));
  return found;
}

}  // namespace

void holdouts(Run& run) {
  const Context& context = run.context;
  const Domains climate = climate_domains(run, Climate::Clean);
  const auto years = [&](bool held_out, Index most, std::uint64_t seed) {
    return rows_of(climate, 12, static_cast<Index>(seed % 5), held_out, most, seed);
  };
  for (const Index most : {kAllRows, Index{60}, Index{12}}) {
    const std::string setting = most == kAllRows ? "all rows" : fmt::format("{} rows", most);
    run.repeat(setting, [&](std::uint64_t seed) {
      return score(context,
                   {years(false, most, seed).summarise(context, climate.all()),
                    {},
                    years(true, kAllRows, seed),
                    climate.all()},
                   "nclimdiv", setting);
    });
  }
  run.repeat("new domains", [&](std::uint64_t seed) {
    auto fitted = climate.all();
    Random random(seed);
    shuffle_items(fitted, random);
    const std::vector<Index> fresh(fitted.end() - std::ssize(fitted) / 5, fitted.end());
    fitted.resize(fitted.size() - fresh.size());
    return score(context,
                 {years(false, kAllRows, seed).summarise(context, fitted),
                  years(false, 12, seed).summarise(context, fresh), years(true, kAllRows, seed), fresh},
                 "nclimdiv", "new domains with 12 rows");
  });
  const auto genes = gene_domains(run);
  if (!genes) return;
  run.repeat("isoprenoid", [&](std::uint64_t seed) {
    const auto samples = [&](bool held_out) {
      return rows_of(*genes, 1, static_cast<Index>(seed % 5), held_out, kAllRows, seed);
    };
    return score(context, {samples(false).summarise(context, genes->all()), {}, samples(true), genes->all()},
                 "isoprenoid", "all rows");
  });
}

}  // namespace hetra::experiments
