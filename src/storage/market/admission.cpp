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
// Trees split a column within so many deviations of its mean. LightGBM gives only the middle of its range,
// which a few wild rows move far.
constexpr double kFarthestSplit = 8;
constexpr double kFarthestMiddle = 200;
// Larger numbers are no log odds: the probability would round to 0 or 1.
constexpr double kLargestLogit = 50;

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
    const SpecColumns columns{spec.columns, spec.categories, spec.partial_categories, &spec};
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
  const SpecColumns columns{.whole = &trial.spec};
  std::vector<std::string> names;
  for (const BoundInput& bound : trial.binding.inputs) {
    const ModelInput& input = bound.input;
    names.push_back(input.name);
    if (bound.is_category || input.kind != ModelInput::Kind::Number) continue;
    const auto [mean, deviation] = columns.moments(input.name);
    const double reach = input.thresholds > 2 ? kFarthestSplit : kFarthestMiddle;
    std::string conflict;
    if (deviation > 0 && std::abs(input.middle - mean) > reach * deviation)
      conflict =
          fmt::format("has the mean {:.4g}, but the model's values are near {:.4g}", mean, input.middle);
    if (category[bound.first] >= 0 && input.thresholds > kMostIndicatorThresholds)
      conflict = fmt::format("is 0 or 1, but the trees split it at {} values", input.thresholds);
    if (conflict.empty()) continue;
    throw DataError(
        fmt::format("{} does not name its inputs, and they are not in the specification's order: input "
                    "{} would be '{}', which {}; give the order with {}",
                    source, names.size(), names.back(), conflict, spelt("inputs")));
  }
  if (names.size() < 2) return;
  notes.add(
      NoteKind::AssumedInputs,
      fmt::format("the model does not name its inputs, so their order is taken to be: {}; {} gives another",
                  fmt::join(names, ", "), spelt("inputs")));
}

/// pandas numbers levels in sorted order, unless it is told another. One level that the specification left
/// out would also shift the codes of all that follow it.
[[noreturn]] void ask_for_levels(const Trial& trial, const BoundInput& bound, const std::string& source) {
  const ModelInput& input = bound.input;
  const bool are_all_known = bound.is_category && input.least_levels <= std::ssize(input.levels) &&
                             match_columns({&input.name, 1}, trial.spec.partial_categories)[0] < 0;
  throw DataError(
      fmt::format("{} has only codes for the categorical input '{}'; list all its levels in the order of "
                  "their codes{} {}",
                  source, input.name, are_all_known ? ", which for sorted ones is" : " with",
                  spelt("levels", fmt::format("{}={}", input.name,
                                              are_all_known ? fmt::format("{}", fmt::join(input.levels, ","))
                                                            : "FIRST,SECOND,..."))));
}

void judge_lists(const Trial& trial, const std::string& source) {
  if (trial.binding.doubtful_lists.empty()) return;
  std::vector<std::string> lists;
  lists.reserve(trial.raw.level_lists.size());
  for (const auto& list : trial.raw.level_lists) lists.push_back(fmt::format("[{}]", fmt::join(list, ",")));
  throw DataError(
      fmt::format("{} has the lists of levels {:.300}, and does not say whose they are; '{}' may have one. "
                  "Give each column that "
                  "pandas held as a category its list with {}, and make any column of words a category in "
                  "the specification",
                  source, fmt::format("{}", fmt::join(lists, " ")),
                  trial.binding.inputs[trial.binding.doubtful_lists[0]].input.name,
                  spelt("levels", "COL=FIRST,SECOND,...")));
}

/// XGBoost takes the zeros that a sparse matrix leaves out as missing, and its file does not record that. It
/// shows as branches for blanks that the table never had, or as splits that cannot tell a level's 0 from
/// its 1.
void judge_zeros(const Trial& trial, const std::string& source) {
  const auto category = match_categories(trial.spec.columns, trial.spec.categories);
  const auto splits_beside_both = [&](const BoundInput& bound) {
    const ModelInput& input = bound.input;
    return !bound.is_category && category[bound.first] >= 0 && input.thresholds > 0 &&
           (input.middle > 1 || input.middle <= 0);
  };
  if (trial.spec.has_blanks != false ||
      !(trial.raw.has_seen_blanks || std::ranges::any_of(trial.binding.inputs, splits_beside_both)))
    return;
  throw DataError(
      fmt::format("{} has learnt branches for missing values, but the specification's table had none; if it "
                  "was trained on a "
                  "sparse matrix, whose zeros count as missing, add it with {}; if another value stood for "
                  "them, give that; "
                  "and otherwise add it with {}",
                  source, spelt("missing-value", "0"), spelt("missing-value", "nan")));
}

/// What the rest of the options, or the size of its numbers, show a graph's one output to be.
ModelOptions::Output implied_output(const Trial& trial, const TargetInfo& target_info) {
  using enum ModelOptions::Output;
  if (trial.raw.doubt != RawModel::Doubt::Output) return trial.raw.output;
  const auto& values = trial.answers.values;
  const auto is_large = [](double value) { return std::abs(value) > kLargestLogit; };
  if (!target_info.unit.empty() || 2 * std::ranges::count_if(values, is_large) > std::ssize(values))
    return Value;
  const auto is_no_probability = [](double value) { return value < 0 || value > 1; };
  return !target_info.classes.empty() && std::ranges::any_of(values, is_no_probability) ? Logit : Auto;
}

void judge_outputs(const Trial& trial, const Details& details, const std::string& source, Notes& notes) {
  using enum ModelOptions::Output;
  const std::size_t classes = trial.answers.classes.size();
  if (trial.raw.output == Auto && details.options.output != Auto)
    throw DataError(fmt::format("{} says itself what it gives, so it takes no {}", source, spelt("output")));
  if (trial.raw.output == Value && classes > 0) {
    throw DataError(
        fmt::format("{} is a regression of {} targets, and a learnware has one; export a model for each",
                    source, classes));
  }
  if (trial.raw.output == Auto || trial.raw.output == Value || details.options.output != Auto ||
      !details.target_info.classes.empty())
    return;
  notes.add(NoteKind::AssumedInputs,
            fmt::format("the model's output is taken to be the {} of the classes 0, 1{}; {} says otherwise",
                        trial.raw.output == Logit ? "logits" : "probabilities", classes > 2 ? ", ..." : "",
                        spelt("output")));
}

/// Asks about what the file leaves open, and the options do not settle.
void judge_doubt(const Trial& trial, const std::string& source) {
  using enum RawModel::Doubt;
  if (trial.raw.doubt == Rounds) {
    throw DataError(fmt::format(
        "{}: {}; add it with {} if it was used as an estimator predicts, or with {} as Booster.predict does",
        source, trial.raw.notes.empty() ? "it stopped early" : trial.raw.notes[0].text,
        spelt("rounds", "best"), spelt("rounds", "all")));
  }
  if (trial.raw.doubt == FirstInput) {
    throw DataError(
        fmt::format("{} does not show whether its inputs are numbered from 0 or from 1; add it with {} if "
                    "scikit-learn wrote "
                    "its training file, or with {} as LIBSVM's own tools do",
                    source, spelt("first-input", "0"), spelt("first-input", "1")));
  }
  if (trial.raw.doubt == Output) {
    throw DataError(fmt::format(
        "{} gives one number for a row, and does not show what that is; add it with {} for a regression, or "
        "with {} "
        "or {} for a classifier",
        source, spelt("output", "value"), spelt("output", "logit"), spelt("output", "probability")));
  }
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

/// Pairs the model's classes, from the lowest, with the names that are given.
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
  const bool is_by_place = own.size() == given.size() && own == numbered_names(std::ssize(own));
  if (std::ranges::equal(own, given) || (std::ranges::all_of(own, is_given) && !is_by_place)) return {};
  if (own.size() != given.size()) {
    throw DataError(fmt::format("{} has the classes {}; {} must give a name for each, in that order", source,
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
  Trial trial(context, spec, file, details.options);
  Addition added{trial.spec, details};
  // What the file implies is stored as an option, so that the learnware's answers never depend on inferring
  // it.
  ModelOptions& options = added.details.options;
  options.output = implied_output(trial, details.target_info);
  if (!options.missing_value && !std::isnan(trial.raw.missing_value))
    options.missing_value = trial.raw.missing_value;
  if (trial.raw.doubt == RawModel::Doubt::Output && options.output != ModelOptions::Output::Auto)
    trial = Trial(context, spec, file, options);
  if (details.target_info.classes.empty() && trial.raw.class_labels.size() == trial.answers.classes.size())
    added.details.target_info.classes = trial.raw.class_labels;

  added.details.rows_held = trial.raw.rows_held;
  judge_doubt(trial, file.source);
  judge_rows(trial.raw.rows_held, details.allows_rows, file.source, added.notes);
  added.notes.add(trial.raw.notes);
  judge_outputs(trial, details, file.source, added.notes);
  if (trial.binding.is_positional) judge_order(trial, file.source, added.notes);
  judge_lists(trial, file.source);
  for (const BoundInput& bound : trial.binding.inputs) {
    if (bound.has_assumed_levels) ask_for_levels(trial, bound, file.source);
  }
  if (!options.missing_value) judge_zeros(trial, file.source);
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
