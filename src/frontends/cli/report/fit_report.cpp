#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frontends/cli/report/figures.hpp"
#include "frontends/cli/report/page.hpp"
#include "frontends/cli/report/reports.hpp"

namespace hetra::cli {
namespace {

using jobs::counted;
using jobs::TextRows;

// So that the page of a million domains still opens at once.
constexpr Index kDomainsShown = 2000;
constexpr std::size_t kTermsPlotted = 4;

class FitReport {
 public:
  explicit FitReport(const jobs::FitResult& result)
      : result_(result),
        fit_(result.fit),
        terms_(result.job.summaries->terms().varying),
        notes_(jobs::fit_notes(result)),
        page_("Regression of " + result.job.design.response,
              fmt::format("{}{}. {}", counted(result.rows, "row"),
                          result.job.design.domain.empty()
                              ? ""
                              : fmt::format(" in {} of {}", counted(std::ssize(result.domains), "domain"),
                                            result.job.design.domain),
                          result.job.design.formula)) {
    for (const diffs::Subgroup& subgroup : fit_.subgroups) groups_.push_back("Subgroup " + subgroup.name);
    const Index count = std::ssize(result.domains);
    for (Index k = 0; k < std::min(count, kDomainsShown); ++k)
      shown_.push_back(k * count / std::min(count, kDomainsShown));
  }

  std::string html(std::span<const io::OutputColumn> residuals) {
    add_verdict();
    page_.warnings(notes_);
    if (fit_.has_effects) add_domains();
    add_coefficients();
    for (const jobs::SubmodelTable& part : jobs::submodels(result_.job))
      add_table(part.title, jobs::coefficient_table(result_.job, part.coefficients));
    add_table(fit_.has_effects ? "Random effects of " + result_.job.design.domain : "Noise",
              jobs::variance_table(result_.job));
    add_table("Noise by " + result_.job.design.visits, jobs::visit_table(fit_));
    const std::string tests =
        result_.job.test_type == io::TestType::Three ? "Type III tests" : "Type II tests";
    add_table(tests, jobs::test_table(result_.job, result_.job.tests));
    add_table(tests + " without subgroups", jobs::test_table(result_.job, result_.job.plain_tests));
    add_residuals(residuals);
    add_search();
    add_table("Do the subgroups predict better?", jobs::held_out_table(fit_));
    add_model();
    return page_.html();
  }

 private:
  void add_table(const std::string& heading, const jobs::TextTable& table) {
    if (table.rows.size() == 1) return;
    if (!heading.empty()) page_.heading(heading);
    page_.table(table.rows, table.alignment());
  }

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
    if (fit_.search.empty()) return;
    if (fit_.suggested) return page_.verdict(jobs::suggestion_text(*fit_.suggested), false);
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
    const bool has_subgroups = groups_.size() > 1;
    TextRows rows{{result_.job.design.domain}};
    if (has_subgroups) rows[0].insert(rows[0].end(), {"Subgroup", "Probability"});
    if (fit_.suggested) rows[0].emplace_back("Suggested");
    const std::string alignment = std::string(rows[0].size(), '<');
    std::vector<std::string> colours = groups_;
    if (fit_.suggested) {
      colours.clear();
      for (std::size_t s = 1; s <= fit_.suggested->sizes.size(); ++s)
        colours.push_back(fmt::format("Suggested {}", s));
    }
    const Index listed = std::min<Index>(std::ssize(terms_), 12);
    rows[0].insert(rows[0].end(), terms_.begin(), terms_.begin() + listed);
    for (const Index i : shown_) {
      const Index colour = fit_.suggested ? fit_.suggested->subgroup_of[i] : fit_.subgroup_of[i];
      dots.push_back(
          {fit_.domain_coefficients(i, across), fit_.domain_coefficients(i, up), colour, result_.domains[i]});
      rows.push_back({result_.domains[i]});
      if (has_subgroups)
        rows.back().insert(rows.back().end(),
                           {fit_.subgroups[colour].name,
                            fmt::format("{:.2f}", fit_.probability.empty() ? 1 : fit_.probability[i])});
      if (fit_.suggested) rows.back().push_back(std::to_string(colour + 1));
      for (Index k = 0; k < listed; ++k) rows.back().push_back(rounded(fit_.domain_coefficients(i, k)));
    }
    const std::string which = shown_.size() < result_.domains.size()
                                  ? fmt::format("{} of the domains", shown_.size())
                                  : "all domains";
    page_.figure(across == up ? histogram(dots, terms_[across], "Domains", colours)
                              : scatter_plot(dots, terms_[across], terms_[up], colours),
                 fmt::format("The coefficients of {}.{}", which,
                             groups_.size() > 1 ? " Each is drawn towards its subgroup's centre, so the "
                                                  "subgroups look more distinct here than they are."
                                                : ""));
    if (!fit_.outliers.empty()) page_.paragraph("Outliers: " + jobs::first_few(fit_.outliers, 30));
    page_.folded_table("The table of " + which, rows, alignment + std::string(listed, '>'));
  }

  void add_coefficients() {
    const jobs::Fitted& job = result_.job;
    if (groups_.size() == 1)
      return add_table("Fixed effects", jobs::coefficient_table(job, jobs::fixed_coefficients(job)));
    add_table("Coefficients that all domains share", jobs::coefficient_table(job, job.global));
    add_table("The same model without subgroups",
              jobs::coefficient_table(job, jobs::plain_coefficients(job)));
    page_.heading("Coefficients of each subgroup");
    const Index count = std::min(std::ssize(groups_), jobs::kSubgroupsShown);
    for (const Index k : terms_by_separation()) {
      std::vector<Interval> intervals;
      for (Index s = 0; s < count; ++s) {
        const diffs::Coefficient& coefficient = fit_.subgroups[s].coefficients[k];
        const auto bounds = diffs::infer(coefficient);
        intervals.push_back({groups_[s], bounds.lower, coefficient.estimate, bounds.upper, s});
      }
      page_.figure(interval_plot(intervals, terms_[k] + ", with its 95% interval"), "");
    }
    for (Index s = 0; s < count; ++s) {
      page_.paragraph(groups_[s] + " has " + counted(fit_.subgroups[s].size, "domain") + ".");
      add_table("", jobs::coefficient_table(job, jobs::varying_coefficients(job, s)));
    }
    if (count < std::ssize(groups_))
      page_.paragraph("--json also lists " + counted(std::ssize(groups_) - count, "smaller subgroup") + ".");
  }

  void add_residuals(std::span<const io::OutputColumn> columns) {
    page_.heading("Does the model suit the rows?");
    if (columns.empty())
      return page_.paragraph(
          "Residuals need the rows once more, from a file whose levels the fit has all seen. "
          "hetra diffs residuals finds them from the model and a table.");
    std::vector<Dot> pearson;
    std::vector<Dot> simulated;
    const std::size_t count = columns[0].values.size();
    for (std::size_t i = 0; i < count; ++i) {
      if (std::isnan(columns[3].values[i])) continue;
      simulated.push_back({columns[3].values[i], 0, 0, ""});
      if (i % (1 + count / kDomainsShown) == 0)
        pearson.push_back({columns[0].values[i], columns[2].values[i], 0, ""});
    }
    page_.figure(scatter_plot(pearson, "Prediction", "Pearson residual", {}),
                 "A row's miss, in standard deviations of its own. They should spread alike at every "
                 "prediction, about 0.");
    page_.figure(histogram(simulated, "Simulated residual", "Rows", {}),
                 "Where a row's response lies among responses drawn from the model. If the model is right, "
                 "the bars are "
                 "about level. Peaks at both ends mean that the rows vary more than it allows.");
  }

  void add_search() {
    if (fit_.search.size() < 2) return;
    page_.heading("The number of subgroups");
    const double least = std::ranges::min(fit_.search, {}, &diffs::TriedCount::bic).bic;
    std::vector<Bar> bars;
    bars.reserve(fit_.search.size());
    for (const diffs::TriedCount& tried : fit_.search) {
      const bool is_chosen = &tried == &jobs::chosen_count(fit_);
      bars.push_back({counted(tried.subgroups, "subgroup") + (!is_chosen       ? ""
                                                              : fit_.suggested ? ", suggested"
                                                                               : ", chosen"),
                      tried.bic - least, is_chosen});
    }
    page_.figure(bar_chart(bars, "BIC above the lowest"),
                 "Lower is better. A difference under about 2 says little, and one over 10 is strong.");
  }

  void add_model() {
    page_.heading("The model");
    TextRows rows{{"Property", "Value"},
                  {"Model", jobs::model_title(result_.job)},
                  {"Covariance of the effects", jobs::covariance_name(fit_.covariance)},
                  {jobs::likelihood_title(fit_).empty() ? "Log-likelihood"
                                                        : jobs::likelihood_title(fit_) + "log-likelihood",
                   jobs::likelihood_text(fit_)},
                  {"AIC, BIC", fmt::format("{:.2f}, {:.2f}", jobs::aic_of(fit_), fit_.bic)}};
    if (!fit_.has_effects) rows.erase(rows.begin() + 2);
    if (!result_.job.design.weights.empty()) rows.push_back({"Weights", result_.job.design.weights});
    if (fit_.dispersion) rows.push_back({"Dispersion, where the model expects 1", rounded(*fit_.dispersion)});
    page_.table(rows, "<<");
    if (std::string text = jobs::serial_text(result_.job); !text.empty()) {
      std::ranges::replace(text, '\n', ' ');
      page_.paragraph(text);
    }
    if (const jobs::TextTable drawn = jobs::bootstrap_table(result_.job); drawn.rows.size() > 1) {
      page_.heading(jobs::bootstrap_title(result_.job));
      page_.table(drawn.rows, drawn.alignment());
    }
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

std::string fit_report(const jobs::FitResult& result, std::span<const io::OutputColumn> residuals) {
  return FitReport(result).html(residuals);
}

}  // namespace hetra::cli
