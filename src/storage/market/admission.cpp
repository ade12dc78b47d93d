// The checks that a model passes before it enters a market.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "hetra/spelling.hpp"
#include "learnware/models/readers/binding.hpp"
#include "storage/market/schema.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

using learnware::Answers;
using learnware::Spec;

// Trees compare a column of zeros and ones with one threshold, and with up to three more if it had blanks.
constexpr Index kMostIndicatorThresholds = 4;

/// The two may differ in levels alone, since each leaves out those that it finds too rare.
void require_same_columns(const Spec& spec, Names inputs) {
  const auto unmatched = [&](Names wanted, Names available) {
    const auto sources = source_columns(wanted, spec.categories);
    const auto places = match_columns(sources, source_columns(available, spec.categories));
    const auto absent = std::find(places.begin(), places.end(), -1);
    return absent == places.end() ? std::nullopt : std::optional(sources[absent - places.begin()]);
  };
  std::vector<std::string> known = spec.columns;
  for (const std::string& category : spec.categories) known.push_back(category + "=");
  const auto lacked = unmatched(inputs, known);
  if (const auto column = unmatched(spec.columns, inputs)) {
    throw DataError(fmt::format(
        "the specification has the column '{}', which the model does not take{}", *column,
        lacked
            ? fmt::format("; if the model calls it '{}', list its inputs with {}", *lacked, spelt("inputs"))
            : ""));
  }
  if (lacked)
    throw DataError(fmt::format("the model takes the column '{}', which the specification lacks", *lacked));
}

/// A specification with its model.
struct Trial {
  Trial(const Context& context, Spec given, const ModelFile& file, const ModelOptions& options)
      : spec(std::move(given)) {
    spec.validate();
    const SpecColumns columns{spec.columns, spec.categories, spec.partial_categories};
    raw = open_raw(file, columns, options);
    binding = bind_model(raw, file.source, columns, options);
    const Names inputs = binding.open.inputs;
    if (spec.columns.empty() && std::ssize(inputs) != spec.points.columns()) {
      throw DataError(fmt::format("the model takes {} inputs, and the specification has {} columns",
                                  inputs.size(), spec.points.columns()));
    }
    if (spec.columns.empty()) spec.columns = binding.open.inputs;
    require_same_columns(spec, inputs);
    spec = with_columns(spec, inputs);
    // It would otherwise claim to know the levels of a category that the model has no input for.
    const auto category = match_categories(spec.columns, spec.categories);
    for (Index c = std::ssize(spec.categories) - 1; c >= 0; --c) {
      if (std::ranges::count(category, c) == 0) spec.categories.erase(spec.categories.begin() + c);
    }
    try {
      answers = checked_answers(context, *binding.open.model, spec.points);
    } catch (const DataError& error) {
      throw DataError(fmt::format("{} fails on the specification's points: {}", file.source, error.what()));
    }
  }

  Spec spec;
  RawModel raw;
  Binding binding;
  Answers answers;
};

void judge_order(const Trial& trial, const std::string& source, Notes& notes) {
  const auto category = match_categories(trial.spec.columns, trial.spec.categories);
  std::vector<std::string> names;
  for (const BoundInput& bound : trial.binding.inputs) {
    names.push_back(bound.input.name);
    if (category[bound.first] < 0 || bound.is_category || bound.input.thresholds <= kMostIndicatorThresholds)
      continue;
    throw DataError(
        fmt::format("{} does not name its inputs, and they are not in the specification's order: input {} "
                    "would be '{}', which is "
                    "0 or 1, but the trees split it at {} values; give the order with {}",
                    source, names.size(), names.back(), bound.input.thresholds, spelt("inputs")));
  }
  if (names.size() < 2) return;
  notes.add(
      NoteKind::AssumedInputs,
      fmt::format("the model does not name its inputs, so their order is taken to be: {}; {} gives another",
                  fmt::join(names, ", "), spelt("inputs")));
}

/// One level that the specification left out would shift the codes of all that follow it.
void judge_levels(const Trial& trial, const BoundInput& bound, const std::string& source, Notes& notes) {
  const ModelInput& input = bound.input;
  const std::string remedy = spelt("levels", input.name + "=FIRST,SECOND,...");
  if (input.least_levels > std::ssize(input.levels) ||
      match_columns({&input.name, 1}, trial.spec.partial_categories)[0] >= 0) {
    throw DataError(
        fmt::format("{} has only codes for the categorical input '{}', and the specification lacks some of "
                    "its levels; list them all in the order of their codes with {}",
                    source, input.name, remedy));
  }
  notes.add(NoteKind::AssumedInputs,
            fmt::format(
                "the model has only codes for '{}', which are taken to stand for: {}; {} gives another order",
                input.name, fmt::join(input.levels, ", "), remedy));
}

/// Whether half of the columns start at about zero, as counts and indicators do.
bool looks_sparse(const Spec& spec) {
  Index from_zero = 0;
  for (Index j = 0; j < spec.points.columns(); ++j) {
    double least = spec.points(0, j);
    for (Index b = 1; b < spec.points.rows(); ++b) least = std::min(least, spec.points(b, j));
    from_zero += static_cast<Index>(std::abs(least) <= spec.deviation[j] / 2);
  }
  return 2 * from_zero >= spec.points.columns();
}

/// XGBoost takes the zeros that a sparse matrix leaves out as missing, and its file does not record that. It
/// shows as branches for blanks that the table never had. SciPy's sparse matrices also have no names.
void judge_zeros(const Trial& trial, const std::string& source, Notes& notes) {
  if (!trial.raw.has_seen_blanks || trial.spec.has_blanks != false) return;
  const std::string doubt = fmt::format(
      "has learnt branches for missing values, but the specification's table had none; if it was trained on "
      "a "
      "sparse matrix, whose zeros count as missing, add it with {}, and otherwise with {}",
      spelt("missing-value", "0"), spelt("missing-value", "nan"));
  if (trial.raw.inputs[0].name.empty() && looks_sparse(trial.spec)) throw DataError(source + " " + doubt);
  notes.add(NoteKind::AssumedInputs, "the model " + doubt);
}

void judge_outputs(const Trial& trial, const TargetInfo& target_info, const std::string& source,
                   Notes& notes) {
  const Answers& answers = trial.answers;
  if (!trial.raw.gives_scores || answers.classes.empty() || answers.probabilities.rows() > 0) return;
  if (trial.raw.is_regression) {
    throw DataError(
        fmt::format("{} is a regression of {} targets, and a learnware has one; export a model for each",
                    source, answers.classes.size()));
  }
  if (!target_info.classes.empty()) return;
  notes.add(
      NoteKind::AssumedInputs,
      fmt::format("the model's {} outputs are taken to be scores of the classes 0, 1, ...; a regression of "
                  "several targets cannot be a learnware",
                  answers.classes.size()));
}

void judge_rows(Index rows, bool is_allowed, const std::string& source, Notes& notes) {
  if (rows == 0) return;
  const std::string fact =
      fmt::format("is made of {} training rows, which anyone who can search the market could read", rows);
  if (!is_allowed) {
    throw DataError(
        fmt::format("{} {}; use a model from hetra train, trees or a linear model, or add it with {}", source,
                    fact, spelt("allow-rows", "true")));
  }
  notes.add(NoteKind::HoldsRows, "the model " + fact);
}

/// Pairs the model's numbered classes, from the lowest, with the names that are given.
std::map<std::string, std::string> class_names(std::vector<std::string> own, Names given,
                                               const std::string& source) {
  if (own.empty())
    throw DataError(fmt::format("{} is a regression, so it takes no {}", source, spelt("classes")));
  const auto places = match_columns(given, given);
  for (Index c = 0; c < std::ssize(given); ++c) {
    if (places[c] != c) throw InvalidArgument(fmt::format("{} has '{}' twice", spelt("classes"), given[c]));
  }
  sort_labels(own);
  const auto is_given = [&](const std::string& name) { return std::ranges::count(given, name) > 0; };
  const auto is_number = [](const std::string& name) { return !std::isnan(number_in(name)); };
  if (std::ranges::all_of(own, is_given)) return {};
  if (!std::ranges::all_of(own, is_number) || own.size() != given.size()) {
    throw DataError(fmt::format("{} has the classes {}; {} must give a name for each numbered class", source,
                                fmt::join(own, ", "), spelt("classes")));
  }
  std::map<std::string, std::string> names;
  for (std::size_t c = 0; c < own.size(); ++c) names[own[c]] = given[c];
  return names;
}

}  // namespace

Spec checked_against(const Context& context, Spec spec, const ModelFile& file, const ModelOptions& options) {
  return Trial(context, std::move(spec), file, options).spec;
}

Addition admit(const Context& context, const Spec& spec, const ModelFile& file, const Details& details) {
  const Trial trial(context, spec, file, details.options);
  Addition added{trial.spec, details, trial.raw.notes};
  added.details.rows_held = trial.raw.rows_held;
  judge_rows(trial.raw.rows_held, details.allows_rows, file.source, added.notes);
  judge_outputs(trial, details.target_info, file.source, added.notes);
  if (trial.binding.is_positional) judge_order(trial, file.source, added.notes);
  for (const BoundInput& bound : trial.binding.inputs) {
    if (bound.has_assumed_levels) judge_levels(trial, bound, file.source, added.notes);
  }
  if (!details.options.missing_value) judge_zeros(trial, file.source, added.notes);

  added.details.reliance = learnware::reliance_of(context, trial.spec, *trial.binding.open.model);

  TargetInfo& target_info = added.details.target_info;
  target_info.task =
      trial.answers.classes.empty() ? TargetInfo::Task::Regression : TargetInfo::Task::Classification;
  if (target_info.task == TargetInfo::Task::Classification && !target_info.unit.empty())
    throw DataError(fmt::format("{} is a classifier, so it takes no {}", file.source, spelt("target-unit")));
  if (target_info.target.empty()) target_info.target = trial.raw.target;
  if (target_info.classes.empty()) {
    target_info.classes = trial.answers.classes;
    sort_labels(target_info.classes);
  } else if (details.options.class_names.empty()) {
    added.details.options.class_names = class_names(trial.answers.classes, target_info.classes, file.source);
  }
  return added;
}

}  // namespace hetra::io
