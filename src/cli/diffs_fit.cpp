#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/commands.hpp"
#include "cli/fit_output.hpp"
#include "cli/table_arguments.hpp"
#include "core/packet.hpp"
#include "io/words.hpp"

namespace hetra::cli {
namespace {

using diffs::Covariance;

enum class Method { Mixture, Pairwise };

struct FitArguments {
  std::vector<std::string> tables;
  io::RegressionColumns columns;
  Method method = Method::Mixture;
  std::optional<double> noise_variance;
  std::optional<double> effect_variance;
  diffs::MixtureOptions mixture;
  diffs::PairwiseOptions pairwise;
  std::string output;

  [[nodiscard]] std::optional<diffs::Variances> variances(Index terms) const {
    if (!noise_variance && !effect_variance) return std::nullopt;
    if (!noise_variance || !effect_variance)
      throw InvalidArgument("give both --noise-variance and --effect-variance, or neither");
    if (mixture.covariance != Covariance::Auto && mixture.covariance != Covariance::Isotropic) {
      throw InvalidArgument("given variances are isotropic, so --covariance cannot ask for another form");
    }
    return diffs::Variances::isotropic(*noise_variance, *effect_variance, terms);
  }

  /// Wrong flags are reported before a long read.
  void validate(const Common& common) const {
    std::ignore = variances(1);
    mixture.validate();
    pairwise.validate();
    require_one_output(common, output);
    for (const std::string& table : tables) require_distinct_files(output, table);
    if (method != Method::Pairwise &&
        (pairwise.significance || pairwise.correction != diffs::Correction::None)) {
      throw InvalidArgument("--significance and --correction need --method pairwise");
    }
  }
};

diffs::Fit fit_given(const Context& context, const io::RegressionData& data,
                     const diffs::MixtureOptions& options) {
  const std::set<std::string> own(data.subgroups.begin(), data.subgroups.end());
  auto names = joined(context.ranks(), std::vector(own.begin(), own.end()));
  std::ranges::sort(names);
  std::vector<Index> labels;
  labels.reserve(data.subgroups.size());
  for (const std::string& name : data.subgroups)
    labels.push_back(std::ranges::lower_bound(names, name) - names.begin());
  diffs::Fit fit = options.variances
                       ? diffs::fit_partition(context, data.summaries, *options.variances, labels)
                       : diffs::fit_partition(context, data.summaries, options.covariance, labels);
  std::vector<Index> label_of(fit.subgroups.size(), -1);
  for (std::size_t i = 0; i < labels.size(); ++i) label_of[fit.subgroup_of[i]] = labels[i];
  for (const auto& known : all_values(context.ranks(), label_of)) {
    for (std::size_t s = 0; s < known.size(); ++s) {
      if (known[s] >= 0) fit.subgroups[s].name = names[known[s]];
    }
  }
  return fit;
}

void note_what_was_left_out(const Common& common, const FitResult& result) {
  const io::RegressionData& data = result.data;
  if (data.dropped_rows > 0) {
    common.note(fmt::format("dropped {} with missing values in {}", counted(data.dropped_rows, "row"),
                            first_few(data.incomplete_columns, 5)));
  }
  if (!result.aliased.empty()) {
    common.note("dropped as zero or, within rounding, a combination of other terms: " +
                first_few(result.aliased, 20));
  }
  for (const auto& variable : data.design.variables)
    note_similar_names(common, variable.levels, "levels of " + variable.column);
  note_similar_names(common, result.domains, "domains");
  for (const std::string& note : result.fit.notes) common.note(note);
}

void run(const Common& common, const FitArguments& arguments) {
  arguments.validate(common);
  const Context context = common.context();
  auto data = io::read_regression(context, arguments.tables, arguments.columns, common.tables);
  const auto aliased = io::drop_aliased(context, data);
  diffs::MixtureOptions options = arguments.mixture;
  options.variances = arguments.variances(std::ssize(data.summaries.terms().varying));
  options.seed = common.seed;

  diffs::Fit fit;
  std::string method = "given";
  if (!arguments.columns.subgroup.empty()) {
    fit = fit_given(context, data, options);
  } else if (arguments.method == Method::Pairwise) {
    fit = diffs::fit_pairwise(context, data.summaries, options, arguments.pairwise);
    method = "pairwise";
  } else {
    fit = diffs::fit_mixture(context, data.summaries, options);
    method = "mixture";
  }

  if (!arguments.output.empty()) {
    const io::RegressionModel stored{
        data.design, diffs::gather(context, data.summaries, diffs::make_model(data.summaries, fit))};
    if (common.speaks()) io::save_regression(stored, arguments.output);
  }
  const diffs::WholeFit whole = diffs::gather(context, data.summaries, std::move(fit));
  const FitResult result{data,   whole.fit, whole.domains, context.ranks().total(data.summaries.total_rows()),
                         method, aliased};
  if (!common.speaks()) return;
  note_what_was_left_out(common, result);
  if (arguments.output != "-")
    print_result(common, common.json ? fit_json(result) : Json(), fit_text(result));
}

}  // namespace

void declare_diffs_fit(const Command& diffs) {
  const Command command = diffs.subcommand("fit", "Find subgroups of domains and pool their regressions");
  FitArguments& arguments = command.runs(run);
  command.texts("TABLE", arguments.tables, kTableHelp, Presence::Required);
  command.text("--domain", arguments.columns.domain, "The column that names each row's domain",
               Presence::Required);
  command.text("--response", arguments.columns.response, "The column to explain", Presence::Required);
  command.columns("--global", arguments.columns.global, "Columns with one coefficient for all domains");
  command.columns("--varying", arguments.columns.varying,
                  "Columns whose coefficients differ between subgroups");
  command.columns("--categorical", arguments.columns.categorical,
                  "Of those, the categories that are written as numbers");
  command.choice("--intercept", arguments.columns.intercept, words::kIntercepts, "Where the intercept goes");
  command.choice("--method", arguments.method, {{"mixture", Method::Mixture}, {"pairwise", Method::Pairwise}},
                 "The search; pairwise is the paper's Algorithm 2");
  command.text("--subgroups", arguments.columns.subgroup, "Take the partition from this column; no search");
  command.number("--max-subgroups", arguments.mixture.max_subgroups,
                 "Of the mixture search; 1 fits a plain mixed model");
  command.choice("--covariance", arguments.mixture.covariance, words::kCovariances,
                 "Of the random effects; auto chooses by BIC");
  command.number("--noise-variance", arguments.noise_variance,
                 "If known: of a row about its domain's regression");
  command.number("--effect-variance", arguments.effect_variance,
                 "If known: of a domain's coefficients about its subgroup's");
  command.number("--significance", arguments.pairwise.significance,
                 "Of the pairwise search: 0.001, or 0.05 with a correction");
  command.choice("--correction", arguments.pairwise.correction, words::kCorrections,
                 "bonferroni divides the significance by the number of pairs");
  command.text("-o,--output", arguments.output, "The model file to write, for hetra diffs predict");
}

}  // namespace hetra::cli
