#include "jobs/regression/means.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "jobs/regression/fit_output.hpp"
#include "support/unicode.hpp"

namespace hetra::jobs {
namespace {

using diffs::Adjustment;

Words<std::optional<Adjustment>> adjustment_words() {
  return {{"tukey", Adjustment::Tukey}, {"holm", Adjustment::Holm}, {"none", Adjustment::None}};
}

/// Whether a mean has another value as a response. An ordinal one is of the latent scale alone.
bool has_response(diffs::Distribution family) {
  return !diffs::traits_of(family).has_noise && !diffs::traits_of(family).is_ordinal;
}

Json means_json(const Means& job, bool are_contrasts) {
  Json list = Json::array();
  const bool has_link = has_response(job.family);
  for (const auto& [levels, subgroup, value, inference] :
       are_contrasts ? job.found.contrasts : job.found.means) {
    Json& each = list.emplace_back();
    if (are_contrasts) {
      each["contrast"] = levels[0];
    } else {
      each["levels"] = Json::object();
      for (std::size_t k = 0; k < levels.size(); ++k) each["levels"][job.found.by[k]] = levels[k];
    }
    if (!job.subgroups.empty()) each["subgroup"] = job.subgroups[subgroup];
    each.update(estimate_json(value, inference));
    if (are_contrasts) each["p_value"] = inference.p_value;
    if (has_link && !are_contrasts) each["response"] = diffs::mean_at(job.family, value.estimate);
  }
  return list;
}

std::string means_text(const Means& job, bool are_contrasts) {
  TextRows rows{are_contrasts ? std::vector<std::string>{"Contrast"} : job.found.by};
  if (!job.subgroups.empty()) rows[0].emplace_back("Subgroup");
  std::string alignment(rows[0].size(), '<');
  const bool has_link = has_response(job.family);
  rows[0].insert(rows[0].end(), {"Estimate", "Std. error", "Df", "95% from", "to"});
  if (are_contrasts || has_link) rows[0].emplace_back(are_contrasts ? "p value" : "As a response");
  alignment.resize(rows[0].size(), '>');
  for (const auto& [levels, subgroup, value, inference] :
       are_contrasts ? job.found.contrasts : job.found.means) {
    auto& row = rows.emplace_back(levels);
    if (!job.subgroups.empty()) row.push_back(job.subgroups[subgroup]);
    if (std::isnan(value.estimate)) {
      row.emplace_back("no estimate");
      continue;
    }
    row.insert(row.end(), {digits(value.estimate, 5), digits(value.adjusted_error(), 3),
                           freedom_text(value.degrees_of_freedom), digits(inference.lower, 4),
                           digits(inference.upper, 4)});
    if (are_contrasts || has_link)
      row.push_back(are_contrasts ? p_value_text(inference.p_value)
                                  : digits(diffs::mean_at(job.family, value.estimate), 4));
  }
  return aligned(rows, alignment);
}

}  // namespace

void MeansSettings::declare(Options& options) {
  using enum io::MeanContrasts;
  options.add_columns("by", means.by, "The columns for each combination of whose values there is a mean")
      .is_required = true;
  options.add_lists(
      "at", "COL=VALUE", means.at,
      "Values of a number, in place of its mean; or some of a category's levels. Several take commas");
  options.add("contrasts", means.contrasts, {{"none", None}, {"pairs", Pairs}, {"reference", Reference}},
              "Compare all pairs of means, or each with the first");
  options.add("adjust", means.adjustment, adjustment_words(),
              "How to allow for several contrasts; by default tukey for pairs, and otherwise holm");
}

Means::Means(const io::RegressionModel& stored, const MeansSettings& settings)
    : found(io::marginal_means(stored, settings.means)),
      response(stored.design.response),
      family(stored.model.family) {
  for (const auto& subgroup : stored.model.subgroups) subgroups.push_back(subgroup.name);
  if (subgroups.size() == 1) subgroups.clear();
}

Json Means::json() const {
  Json object{{"response", response},
              {"family", diffs::traits_of(family).name},
              {"by", found.by},
              {"averaged", found.averaged},
              {"held", found.held},
              {"means", means_json(*this, false)},
              {"contrasts", means_json(*this, true)}};
  if (!found.contrasts.empty())
    object["adjust"] = word_for(std::optional(found.adjustment), adjustment_words());
  add_notes(object, notes());
  return object;
}

std::string Means::text() const {
  std::string text = fmt::format("Marginal means of {}{}\n{}", response,
                                 diffs::traits_of(family).has_noise ? "" : ", on the scale of the link",
                                 means_text(*this, false));
  if (family.zeros != diffs::Zeros::Plain)
    text += "They are those of the family, without the model of the zeros.\n";
  if (!found.averaged.empty())
    text += fmt::format("Averaged with equal weights over {}.\n", fmt::join(found.averaged, ", "));
  for (const auto& [column, value] : found.held)
    text += fmt::format("{} is held at {:.5g}.\n", column, value);
  if (!found.contrasts.empty()) {
    text += "\n" + means_text(*this, true);
    if (found.adjustment == Adjustment::Tukey)
      text += "The intervals and p values have Tukey's adjustment.\n";
    if (found.adjustment == Adjustment::Holm)
      text += "The p values have Holm's adjustment, and the intervals Bonferroni's.\n";
  }
  return printable(text, Lines::Kept);
}

Notes Means::notes() const {
  Notes all;
  const auto lacking =
      std::ranges::count_if(found.means, [](const auto& mean) { return std::isnan(mean.value.estimate); });
  if (lacking > 0) {
    all.add(NoteKind::NotEstimable,
            fmt::format("no estimate for {}, for want of rows with some combination of levels",
                        counted(lacking, "mean")));
  }
  return all;
}

}  // namespace hetra::jobs
