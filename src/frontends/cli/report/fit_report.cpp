#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frontends/cli/report/figures.hpp"
#include "frontends/cli/report/page.hpp"
#include "frontends/cli/report/reports.hpp"
#include "jobs/regression/term_tests.hpp"

namespace hetra::cli {
namespace {

using jobs::counted;
using jobs::TextRows;

// So that the page of a million domains still opens at once.
constexpr Index kDomainsShown = 2000;
constexpr Index kSubgroupsInReport = 12;
constexpr std::size_t kTermsShown = 200;
constexpr std::size_t kTermsPlotted = 4;

std::string p_text(double p) {
  return p < 1e-4 ? "<0.0001" : std::isnan(p) ? rounded(p) : fmt::format("{:.4f}", p);
}

TextRows coefficient_rows(const std::vector<std::string>& terms,
                          const std::vector<diffs::Coefficient>& coefficients,
                          const std::vector<double>& degrees_of_freedom) {
  TextRows rows{{"Term", "Estimate", "Standard error", "95% from", "to", "p value"}};
  for (std::size_t k = 0; k < std::min(terms.size(), kTermsShown); ++k) {
    const auto [lower, upper, p_value] = diffs::infer(coefficients[k], degrees_of_freedom[k]);
    rows.push_back({terms[k], rounded(coefficients[k].estimate), rounded(coefficients[k].std_error),
                    rounded(lower), rounded(upper), p_text(p_value)});
  }
  if (terms.size() > kTermsShown)
    rows.push_back({fmt::format("--json lists {} more", terms.size() - kTermsShown)});
  return rows;
}

class FitReport {
 public:
  explicit FitReport(const jobs::FitResult& result)
      : result_(result),
        fit_(result.fit),
        terms_(result.job.summaries->terms().varying),
        notes_(jobs::fit_notes(result)),
        page_("Regression of " + result.job.design.response,
              fmt::format("{} in {} of {}. {}", counted(result.rows, "row"),
                          counted(std::ssize(result.domains), "domain"), result.job.design.domain,
                          result.job.design.formula)) {
    for (const diffs::Subgroup& subgroup : fit_.subgroups) groups_.push_back("Subgroup " + subgroup.name);
    const Index count = std::ssize(result.domains);
    for (Index k = 0; k < std::min(count, kDomainsShown); ++k)
      shown_.push_back(k * count / std::min(count, kDomainsShown));
  }

  std::string html() {
    add_verdict();
    page_.warnings(notes_);
    add_domains();
    add_coefficients();
    add_variances();
    add_tests();
    add_search();
    add_held_out();
    add_model();
    return page_.html();
  }

 private:
  void add_verdict() {
    const std::string found = counted(std::ssize(groups_), "subgroup");
    if (!fit_.report.convergence.converged)
      page_.verdict("The fit did not converge: " + fit_.report.convergence.reason + ".", true);
    if (result_.job.method == "given")
      return page_.verdict("This is the mixed model of the " + found + " that you gave.", false);
    if (result_.job.method == "pairwise")
      return page_.verdict(
          "The pairwise search found " + found + ". It does not test whether they are stable.",
          groups_.size() > 1);
    if (fit_.search.empty())
      return page_.verdict("This is the plain mixed model. No subgroups were searched for.", false);
    if (groups_.size() == 1)
      return page_.verdict(
          "The domains do not fall into separate subgroups, so this is the plain mixed model.", false);
    const bool is_unstable = std::ranges::count(notes_, NoteKind::Unstable, &Note::kind) > 0;
    page_.verdict(fmt::format("The search found {}, {} (stability {:.2f}, where 1 is best).{} {}", found,
                              is_unstable ? "but they are not stable" : "and they are stable",
                              fit_.stability.value_or(0),
                              is_unstable ? " Do not report them as distinct kinds of domain." : "",
                              fit_.subgroups_predict_known()
                                  ? "They predict held-out rows better than a plain mixed model."
                                  : "They were not shown to predict held-out rows better than a plain mixed "
                                    "model, so that one predicts."),
                  is_unstable);
  }

  /// The varying terms, first those in which the subgroups lie farthest apart beside the domains' own
  /// scatter.
  [[nodiscard]] std::vector<Index> terms_by_separation() const {
    std::vector<double> separation(terms_.size());
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      for (const diffs::Subgroup& subgroup : fit_.subgroups)
        separation[k] +=
            static_cast<double>(subgroup.size) *
            std::pow(subgroup.coefficients[k].estimate - fit_.subgroups[0].coefficients[k].estimate, 2);
      const auto term = static_cast<Index>(k);
      separation[k] /= std::max(fit_.variances.effect_covariance(term, term), 1e-300);
    }
    std::vector<Index> order(terms_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](Index k) { return separation[k]; });
    order.resize(std::min(order.size(), kTermsPlotted));
    return order;
  }

  void add_domains() {
    page_.heading("The domains");
    const auto order = terms_by_separation();
    const Index second = order[order.size() > 1 ? 1 : 0];
    const Index across = std::min(order[0], second);
    const Index up = std::max(order[0], second);
    std::vector<Dot> dots;
    TextRows rows{{result_.job.design.domain, "Subgroup", "Probability"}};
    const Index listed = std::min<Index>(std::ssize(terms_), 12);
    rows[0].insert(rows[0].end(), terms_.begin(), terms_.begin() + listed);
    for (const Index i : shown_) {
      dots.push_back({fit_.domain_coefficients(i, across), fit_.domain_coefficients(i, up),
                      fit_.subgroup_of[i], result_.domains[i]});
      rows.push_back({result_.domains[i], fit_.subgroups[fit_.subgroup_of[i]].name,
                      fmt::format("{:.2f}", fit_.probability.empty() ? 1 : fit_.probability[i])});
      for (Index k = 0; k < listed; ++k) rows.back().push_back(rounded(fit_.domain_coefficients(i, k)));
    }
    const std::string which = shown_.size() < result_.domains.size()
                                  ? fmt::format("{} of the domains", shown_.size())
                                  : "all domains";
    page_.figure(across == up ? histogram(dots, terms_[across], "Domains", groups_)
                              : scatter_plot(dots, terms_[across], terms_[up], groups_),
                 fmt::format("The coefficients of {}.{}", which,
                             groups_.size() > 1 ? " Each is drawn towards its subgroup's centre, so the "
                                                  "subgroups look more distinct here than they are."
                                                : ""));
    if (!fit_.outliers.empty()) page_.paragraph("Outliers: " + jobs::first_few(fit_.outliers, 30));
    page_.folded_table("The table of " + which, rows, "<<" + std::string(listed + 1, '>'));
  }

  void add_coefficients() {
    if (const jobs::GlobalTerms& global = result_.job.global; !global.names.empty()) {
      page_.heading("Coefficients that all domains share");
      page_.table(coefficient_rows(global.names, global.coefficients, global.degrees_of_freedom), "<>>>>>");
    }
    page_.heading(groups_.size() > 1 ? "Coefficients of each subgroup"
                                     : "Means of the coefficients that vary");
    const Index count = std::min(std::ssize(groups_), kSubgroupsInReport);
    for (const Index k : count > 1 ? terms_by_separation() : std::vector<Index>()) {
      std::vector<Interval> intervals;
      for (Index s = 0; s < count; ++s) {
        const diffs::Coefficient& coefficient = fit_.subgroups[s].coefficients[k];
        const auto bounds = diffs::infer(coefficient, fit_.subgroup_df);
        intervals.push_back({groups_[s], bounds.lower, coefficient.estimate, bounds.upper, s});
      }
      page_.figure(interval_plot(intervals, terms_[k] + ", with its 95% interval"), "");
    }
    for (Index s = 0; s < count; ++s) {
      if (count > 1) page_.paragraph(groups_[s] + " has " + counted(fit_.subgroups[s].size, "domain") + ".");
      page_.table(coefficient_rows(terms_, fit_.subgroups[s].coefficients,
                                   std::vector(terms_.size(), fit_.subgroup_df)),
                  "<>>>>>");
    }
    if (count < std::ssize(groups_))
      page_.paragraph("--json also lists " + counted(std::ssize(groups_) - count, "smaller subgroup") + ".");
  }

  void add_variances() {
    page_.heading("How much the domains and rows scatter");
    TextRows rows{{"Source", "Variance", "Standard deviation"}};
    const auto add = [&](const std::string& name, double variance) {
      rows.push_back({name, rounded(variance), rounded(std::sqrt(variance))});
    };
    for (Index k = 0; k < std::ssize(terms_); ++k)
      add(terms_[k] + ", by " + result_.job.design.domain, fit_.variances.effect_covariance(k, k));
    for (const diffs::LevelEffects& factor : fit_.factors) {
      for (Index k = 0; k < std::ssize(factor.terms); ++k)
        add(factor.terms[k] + ", by " + factor.name, factor.covariance(k, k));
    }
    if (diffs::traits_of(fit_.family).has_noise) add("Noise in a row", fit_.variances.noise);
    page_.table(rows, "<>>");
  }

  void add_tests() {
    TextRows rows{{"Term", "Chi-square", "Coefficients", "p value"}};
    for (const auto& [term, subgroup, test] : jobs::term_tests(result_.job, fit_)) {
      if (test.terms < 2 || subgroup >= kSubgroupsInReport) continue;
      rows.push_back({subgroup < 0 ? term : term + ", " + groups_[subgroup], rounded(test.chi_square),
                      std::to_string(test.terms), p_text(test.p_value)});
    }
    if (rows.size() == 1) return;
    page_.heading("Wald tests of terms with several coefficients");
    page_.table(rows, "<>>>");
  }

  void add_search() {
    if (fit_.search.size() < 2) return;
    page_.heading("The number of subgroups");
    const double least = std::ranges::min(fit_.search, {}, &diffs::TriedCount::bic).bic;
    std::vector<Bar> bars;
    bars.reserve(fit_.search.size());
    for (const diffs::TriedCount& tried : fit_.search) {
      const bool is_chosen = tried.subgroups == std::ssize(groups_);
      bars.push_back({counted(tried.subgroups, "subgroup") + (is_chosen ? ", chosen" : ""), tried.bic - least,
                      is_chosen});
    }
    page_.figure(bar_chart(bars, "BIC above the lowest"),
                 "Lower is better. A difference under about 2 says little, and one over 10 is strong.");
  }

  void add_held_out() {
    if (!fit_.held_out) return;
    page_.heading("Do the subgroups predict better?");
    TextRows rows{{"Mean squared error on held-out rows", "Plain model", "Subgroups", "z", "Which predicts"}};
    const auto add = [&](const std::string& name, const diffs::Comparison& found, bool is_used) {
      rows.push_back({name, rounded(found.plain_error), rounded(found.subgroup_error),
                      fmt::format("{:.1f}", found.z), is_used ? "subgroups" : "plain"});
    };
    add("Fitted domains", *fit_.held_out, fit_.subgroups_predict_known());
    if (fit_.held_out_new)
      add("New domains, placed by few rows", *fit_.held_out_new, fit_.subgroups_predict_new());
    page_.table(rows, "<>>><");
  }

  void add_model() {
    page_.heading("The model");
    TextRows rows{{"Property", "Value"},
                  {"Family", std::string(diffs::traits_of(fit_.family).name)},
                  {"Covariance of the effects", jobs::covariance_name(fit_.covariance)},
                  {fit_.is_restricted && fit_.search.empty() ? "REML log-likelihood" : "Log-likelihood",
                   fmt::format("{:.2f}", fit_.log_likelihood)},
                  {"AIC, BIC", fmt::format("{:.2f}, {:.2f}", jobs::aic_of(fit_), fit_.bic)}};
    if (!result_.job.design.weights.empty()) rows.push_back({"Weights", result_.job.design.weights});
    if (fit_.dispersion) rows.push_back({"Dispersion, where the model expects 1", rounded(*fit_.dispersion)});
    if (fit_.correlation_time > 0)
      rows.push_back({"Correlation of the noise over one unit of " + result_.job.design.time,
                      rounded(std::exp(-1 / fit_.correlation_time))});
    page_.table(rows, "<<");
  }

  const jobs::FitResult& result_;
  const diffs::Fit& fit_;
  const std::vector<std::string>& terms_;  ///< the varying ones
  Notes notes_;
  Page page_;
  std::vector<std::string> groups_;
  std::vector<Index> shown_;  ///< domains, evenly spread over all
};

}  // namespace

std::string fit_report(const jobs::FitResult& result) { return FitReport(result).html(); }

}  // namespace hetra::cli
