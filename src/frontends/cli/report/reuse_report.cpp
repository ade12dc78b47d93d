#include <fmt/core.h>

#include <algorithm>

#include "frontends/cli/report/figures.hpp"
#include "frontends/cli/report/page.hpp"
#include "frontends/cli/report/reports.hpp"

namespace hetra::cli {
namespace {

using jobs::Reused;

void add_match(Page& page, const Reused& job) {
  const auto& search = job.matching.found;
  if (!search.match)
    return page.verdict(
        "No learnware matches this table: " + search.reason + ". The predictions were forced.", true);
  const auto& rows = job.found.predictions;
  page.verdict(
      fmt::format("The table matches {}, with {} of its {} covered. Its distance is {:.2f}, where up to "
                  "{:.2f} is a match.{}",
                  jobs::counted(std::ssize(search.matches), "learnware"),
                  std::ranges::count(rows, true, &learnware::Prediction::covered),
                  jobs::counted(std::ssize(rows), "row"), search.distance, search.limit,
                  job.found.scratch_error ? ""
                                          : " That means only that the inputs look alike. Give a few rows "
                                            "with --labelled to see how well the models predict."),
      false);
}

void add_learnwares(Page& page, const Reused& job) {
  page.heading("The learnwares that were used");
  std::vector<Bar> bars;
  jobs::TextRows rows{
      {"Learnware", "Weight", "Rows that suit it best", "Columns that were filled in for it"}};
  for (const auto& match : job.matching.found.matches) {
    const std::string name = job.matching.name_of(match.learnware);
    bars.push_back({name, match.weight});
    rows.push_back({name, fmt::format("{:.3f}", match.weight),
                    std::to_string(std::ranges::count(job.found.predictions, match.learnware,
                                                      &learnware::Prediction::learnware)),
                    match.missing_columns.empty() ? "none" : jobs::first_few(match.missing_columns, 8)});
  }
  page.figure(bar_chart(bars, "Weight"),
              "A learnware's weight is the share of your table that looks like its own.");
  page.table(rows, "<>><");
}

void add_errors(Page& page, const Reused& job) {
  const learnware::Reuse& found = job.found;
  if (!found.scratch_error) return;
  page.heading("Errors on your labelled rows");
  std::vector<Bar> bars;
  bars.reserve(found.trials.size() + found.model_errors.size() + 1);
  const auto loss = [](double error, const std::optional<learnware::ClassScores>& scores) {
    return scores ? scores->log_loss : error;
  };
  for (const auto& trial : found.trials) {
    const bool is_used = trial.combination == found.combination;
    bars.push_back({jobs::name_of(trial.combination) + (is_used ? ", which was used" : ""),
                    loss(trial.error, trial.scores), is_used});
    if (is_used && trial.scores) {
      page.paragraph(fmt::format(
          "{:.1f}% of the labels were predicted wrongly{}.", 100 * trial.error,
          std::isnan(trial.scores->auc) ? "" : fmt::format(", and the AUC is {:.3f}", trial.scores->auc)));
    }
  }
  bars.push_back({"without the market", loss(*found.scratch_error, found.scratch_scores), false});
  for (std::size_t m = 0; m < found.model_errors.size(); ++m)
    bars.push_back({job.matching.name_of(found.matches[m].learnware) + " alone",
                    loss(found.model_errors[m], found.model_scores[m]), false});
  page.figure(bar_chart(bars, found.classes.empty() ? "Mean squared error" : "Log loss"),
              "Cross-validated, for each way of combining the models, for a model of the labelled rows "
              "alone, and for each learnware. Lower is better. With few rows, small differences are chance.");
  if (found.half_width)
    page.paragraph(
        fmt::format("A 95% interval is the prediction plus or minus {}.", rounded(*found.half_width)));
}

void add_predictions(Page& page, const Reused& job) {
  constexpr std::size_t kClassesShown = 30;
  page.heading("The predictions");
  const learnware::Reuse& found = job.found;
  if (found.classes.empty()) {
    std::vector<Dot> dots;
    dots.reserve(found.predictions.size());
    for (const auto& row : found.predictions) dots.push_back({row.value, 0, row.covered ? 0 : 1, {}});
    const std::vector<std::string> groups{"Covered", "Not covered"};
    const std::string& unit = job.matching.target_unit;
    return page.figure(
        histogram(dots, unit.empty() ? "Prediction" : "Prediction, in " + unit, "Rows", groups),
        "A row is not covered if it is unlike its learnware's own rows. Trust its prediction less.");
  }
  std::vector<Bar> bars;
  bars.reserve(found.classes.size());
  for (const std::string& name : found.classes) bars.push_back({name, 0});
  for (const auto& row : found.predictions) {
    if (row.label >= 0) ++bars[row.label].value;
  }
  std::ranges::stable_sort(bars, std::greater(), &Bar::value);
  page.figure(bar_chart(std::span(bars).first(std::min(bars.size(), kClassesShown)), "Rows"),
              bars.size() > kClassesShown ? "The classes that were predicted most often."
                                          : "How often each class was predicted.");
}

}  // namespace

std::string reuse_report(const Reused& job) {
  Page page("Reuse of a market's models",
            fmt::format("{}, combined by {}.", jobs::counted(std::ssize(job.found.predictions), "prediction"),
                        jobs::name_of(job.found.combination)));
  add_match(page, job);
  page.warnings(job.matching.notes);
  add_learnwares(page, job);
  add_errors(page, job);
  add_predictions(page, job);
  return page.html();
}

}  // namespace hetra::cli
