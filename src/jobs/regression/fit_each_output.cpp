// The fits of many responses, for programs and for people.
#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/regression/fit_each.hpp"
#include "jobs/regression/fit_output.hpp"

namespace hetra::jobs {
namespace {

using ColumnType = io::OutputColumn::Type;

template <class Value>
io::OutputColumn tabulated(std::string name, Index count, const Value& value,
                           ColumnType type = ColumnType::Numbers, std::vector<std::string> levels = {}) {
  io::OutputColumn column{std::move(name), type, std::vector<double>(count), std::move(levels)};
  for (Index k = 0; k < count; ++k) column.values[k] = static_cast<double>(value(k));
  return column;
}

bool is_inflated(const diffs::Coefficient& coefficient) { return coefficient.inflation > 1; }
bool has_failed(const diffs::ResponseFit& model) { return std::isnan(model.log_likelihood); }

Json model_json(const FittedEach& found, Index response) {
  const diffs::ResponseFit& model = found.fits.models[response];
  Json object{{"response", found.responses[response]},
              {"rows", model.rows},
              {"converged", model.converged},
              {"log_likelihood", model.log_likelihood},
              {"variances", Json::array()}};
  for (Index k = 0; k < found.fits.values.columns() && !has_failed(model); ++k) {
    const auto& [kind, name, factor, term, other_term] = found.fits.parameters[k];
    const double value = found.fits.values(response, k);
    if (kind == diffs::Parameter::Kind::Other) {
      object[name == "dispersion" ? "family_dispersion" : name] = value;
      continue;
    }
    Json each{{"factor", factor}, {"term", term}};
    if (!other_term.empty()) each["other_term"] = other_term;
    each["estimate"] = value;
    object[other_term.empty() ? "variances" : "correlations"].push_back(std::move(each));
  }
  if (!diffs::traits_of(found.family).has_noise && !has_failed(model)) object["quadrature"] = model.nodes;
  if (!model.reason.empty()) object["reason"] = model.reason;
  return object;
}

/// Names the first of the responses that pass the test.
template <class Test>
void note_responses(const FittedEach& found, NoteKind kind, std::string_view what, const Test& test,
                    Notes& notes) {
  Index count = 0;
  Index first = 0;
  for (Index r = 0; r < std::ssize(found.responses); ++r) {
    if (test(r) && count++ == 0) first = r;
  }
  if (count == 0) return;
  const std::string& reason = found.fits.models[first].reason;
  notes.add(kind, fmt::format("{} of {} {}, such as '{:.60}'{}", count,
                              counted(std::ssize(found.responses), "response"), what, found.responses[first],
                              reason.empty() ? "" : ": " + reason));
}

}  // namespace

std::vector<io::OutputColumn> FittedEach::model_columns() const {
  const Index count = std::ssize(responses);
  const auto& models = fits.models;
  std::vector columns{
      tabulated("response", count, std::identity(), ColumnType::Labels, responses),
      tabulated("rows", count, [&](Index r) { return models[r].rows; }),
      tabulated(
          "converged", count, [&](Index r) { return models[r].converged; }, ColumnType::Truths),
      tabulated("log_likelihood", count, [&](Index r) { return models[r].log_likelihood; })};
  for (Index k = 0; k < fits.values.columns(); ++k)
    columns.push_back(tabulated(fits.parameters[k].name, count, [&](Index r) { return fits.values(r, k); }));
  std::vector<std::string> reasons;
  std::map<std::string_view, double> place_of;
  const auto place = [&](Index r) -> double {
    if (models[r].reason.empty()) return NAN;
    const auto [entry, is_new] = place_of.try_emplace(models[r].reason, reasons.size());
    if (is_new) reasons.push_back(models[r].reason);
    return entry->second;
  };
  columns.push_back(tabulated("reason", count, place, ColumnType::Labels));
  columns.back().levels = std::move(reasons);
  return columns;
}

std::vector<io::OutputColumn> FittedEach::coefficient_columns() const {
  const auto& all = fits.coefficients;
  const Index count = std::ssize(all);
  const Index terms = std::ssize(fits.terms);
  std::vector columns{
      tabulated(
          "response", count, [&](Index k) { return k / terms; }, ColumnType::Labels, responses),
      tabulated(
          "term", count, [&](Index k) { return k % terms; }, ColumnType::Labels, fits.terms),
      tabulated("estimate", count, [&](Index k) { return all[k].estimate; }),
      tabulated("std_error", count, [&](Index k) { return all[k].std_error; }),
      tabulated("df", count, [&](Index k) { return all[k].degrees_of_freedom; }),
      io::OutputColumn{"p_value", ColumnType::Numbers, fits.p_values},
      io::OutputColumn{"adjusted_p_value", ColumnType::Numbers, fits.adjusted_p_values}};
  if (std::ranges::any_of(all, is_inflated))
    columns.push_back(
        tabulated("adjusted_std_error", count, [&](Index k) { return all[k].adjusted_error(); }));
  return columns;
}

std::vector<io::OutputColumn> FittedEach::all_columns() const {
  auto columns = coefficient_columns();
  const Index terms = std::ssize(fits.terms);
  for (const io::OutputColumn& own : model_columns()) {
    if (own.name != "response")
      columns.push_back(tabulated(
          own.name, std::ssize(fits.coefficients), [&](Index k) { return own.values[k / terms]; }, own.type,
          own.levels));
  }
  return columns;
}

Notes FittedEach::all_notes() const {
  Notes all = notes_on_dropped(dropped_rows, incomplete_columns, fits.aliased);
  all.add(notes);
  const auto& models = fits.models;
  const auto terms_of = [&](Index r) {
    return std::span(fits.coefficients).subspan(r * fits.terms.size(), fits.terms.size());
  };
  note_responses(
      *this, NoteKind::NotEstimable, "could not be fitted", [&](Index r) { return has_failed(models[r]); },
      all);
  note_responses(
      *this, NoteKind::NotConverged, "did not converge",
      [&](Index r) { return !has_failed(models[r]) && !models[r].converged; }, all);
  note_responses(
      *this, NoteKind::Overdispersion,
      fmt::format("vary more than their family allows, so their tests take wider errors, and {} would suit "
                  "them better",
                  spelt("family", "negative-binomial")),
      [&](Index r) { return std::ranges::any_of(terms_of(r), is_inflated); }, all);
  return all;
}

Json FittedEach::outline() const {
  Json object{{"formula", formula},
              {"family", diffs::traits_of(family).name},
              {"link", diffs::name_of(family.link)},
              {"responses", responses.size()},
              {"failed", std::ranges::count_if(fits.models, has_failed)},
              {"fitted_singly", std::ranges::count(fits.models, false, &diffs::ResponseFit::is_batched)},
              {"dropped_rows", dropped_rows},
              {"dropped_terms", fits.aliased}};
  Report report = fits.report;
  const auto is_stuck = [](const diffs::ResponseFit& own) { return !own.converged && !has_failed(own); };
  report.convergence = std::ranges::any_of(fits.models, is_stuck)
                           ? Convergence{false, "some responses did not converge"}
                           : Convergence{true, "every fit's gradient vanished"};
  add_report(object, report);
  add_notes(object, all_notes());
  return object;
}

Result FittedEach::result() const { return {outline(), all_notes()}; }

Json FittedEach::json() const {
  Json models = Json::array();
  Json coefficients = Json::array();
  for (std::size_t r = 0, k = 0; r < responses.size(); ++r) {
    models.push_back(model_json(*this, static_cast<Index>(r)));
    for (const std::string& term : fits.terms) {
      const diffs::Coefficient& own = fits.coefficients[k];
      coefficients.push_back({{"response", responses[r]},
                              {"term", term},
                              {"estimate", own.estimate},
                              {"std_error", own.std_error},
                              {"df", own.degrees_of_freedom},
                              {"p_value", fits.p_values[k]},
                              {"adjusted_p_value", fits.adjusted_p_values[k]}});
      if (is_inflated(own)) coefficients.back()["adjusted_std_error"] = own.adjusted_error();
      ++k;
    }
  }
  Json object = outline();
  object["models"] = std::move(models);
  object["coefficients"] = std::move(coefficients);
  return object;
}

std::string FittedEach::heading() const {
  return fmt::format("{} models of {}: {}", diffs::traits_of(family).title,
                     counted(std::ssize(responses), "response"), formula);
}

TextTable FittedEach::findings_table() const {
  constexpr Index kNamed = 3;
  TextTable table{{{"Term", "Tested", fmt::format("p < {}", kFinding),
                    fmt::format("Adjusted p < {}", kFinding), "Strongest"}}};
  const Index terms = std::ssize(fits.terms);
  for (Index t = 0; t < terms; ++t) {
    std::vector<std::pair<double, Index>> findings;
    Index tested = 0;
    Index low = 0;
    for (Index k = t; k < std::ssize(fits.p_values); k += terms) {
      tested += static_cast<Index>(!std::isnan(fits.p_values[k]));
      low += static_cast<Index>(fits.p_values[k] < kFinding);
      if (fits.adjusted_p_values[k] < kFinding) findings.emplace_back(fits.p_values[k], k / terms);
    }
    std::ranges::sort(findings);
    std::string names;
    for (Index k = 0; k < std::min(kNamed, std::ssize(findings)) && fits.terms[t] != diffs::kInterceptName;
         ++k)
      names += (k > 0 ? ", " : "") + responses[findings[k].second];
    table.rows.push_back(
        {fits.terms[t], std::to_string(tested), std::to_string(low), std::to_string(findings.size()), names});
  }
  return table;
}

std::string FittedEach::text() const { return heading() + "\n\n" + aligned(findings_table().rows, "<>>><"); }

}  // namespace hetra::jobs
