#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "hetra/io/inference.hpp"
#include "hetra/spelling.hpp"
#include "mixed/formula/categories.hpp"
#include "mixed/formula/model_terms.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

constexpr Index kMostMeans = 1000;
constexpr Index kMostPairs = 5000;
constexpr Index kMostGridCells = Index{1} << 27;

/// A column, with the values that it takes in the grid of all combinations.
struct Axis {
  std::string column;
  std::vector<std::string> values;
  std::vector<std::pair<Index, std::vector<double>>>
      variables;     ///< each that reads it, with its cell for each value
  Index stride = 0;  ///< among the means, or 0 if they average over it
  bool is_number = false;

  [[nodiscard]] Index size() const { return std::ssize(values); }
};

/// The weights of the model's terms, and last the offset, in each mean.
class Grid {
 public:
  Grid(const Design& design, const MeansOptions& options)
      : design_(design), terms_(design), names_(fixed_terms(design)) {
    std::set<Index> used = terms_.offset_variables();
    for (const ModelTerms::Group& group : terms_.fixed()) used.merge(terms_.variables_of(group));
    for (const Index variable : used) {
      const std::string& column = design.variables[variable].column;
      if (std::ranges::count(axes_, column, &Axis::column) == 0) axes_.push_back({column});
      std::ranges::find(axes_, column, &Axis::column)->variables.push_back({variable, {}});
    }
    for (const auto& [column, values] : options.at) axis_of(column).values = values;
    for (Axis& axis : axes_) fill(axis);
    for (const std::string& column : options.by) {
      Axis& axis = axis_of(column);
      if (axis.stride > 0) throw InvalidArgument(fmt::format("'{}' is given twice", column));
      by_.push_back(&axis);
      axis.stride = std::exchange(means_, means_ * axis.size());
      if (means_ > kMostMeans)
        throw InvalidArgument(fmt::format("there may be at most {} means", kMostMeans));
    }
  }

  [[nodiscard]] const std::vector<std::string>& terms() const { return names_; }

  [[nodiscard]] std::vector<std::string> levels_of(Index mean) const {
    std::vector<std::string> levels;
    levels.reserve(by_.size());
    for (const Axis* axis : by_) levels.push_back(axis->values[mean / axis->stride % axis->size()]);
    return levels;
  }

  void describe(MarginalMeans& found) const {
    for (const Axis* axis : by_) found.by.push_back(axis->column);
    for (const Axis& axis : axes_) {
      if (axis.stride == 0 && axis.size() > 1) found.averaged.push_back(axis.column);
      if (axis.stride == 0 && axis.size() == 1 && axis.is_number)
        found.held[axis.column] = axis.variables[0].second[0];
    }
  }

  /// A term depends on few columns, so each has a grid of its own.
  [[nodiscard]] Matrix weights() const {
    Matrix all(means_, std::ssize(names_) + 1);
    Index first = 0;
    for (const ModelTerms::Group& group : terms_.fixed())
      add_averages(terms_.variables_of(group), &group, std::exchange(first, first + std::ssize(group.terms)),
                   all);
    if (!terms_.formula().offsets.empty()) add_averages(terms_.offset_variables(), nullptr, first, all);
    return all;
  }

 private:
  Axis& axis_of(const std::string& column) {
    std::vector<std::string> columns(axes_.size());
    std::ranges::transform(axes_, columns.begin(), &Axis::column);
    const Index place = match_columns({&column, 1}, columns)[0];
    if (place < 0)
      throw InvalidArgument(fmt::format("no fixed term has the column '{}'; they have '{}'", column,
                                        fmt::join(columns, "', '")));
    return axes_[place];
  }

  /// Those of the column as a category, in the order of the formula; none for a number.
  [[nodiscard]] std::vector<std::string> all_levels(const Axis& axis) const {
    for (const auto& [variable, cells] : axis.variables) {
      if (auto levels = terms_.levels_of(variable); !levels.empty()) return levels;
    }
    return {};
  }

  void fill(Axis& axis) const {
    const auto levels = all_levels(axis);
    axis.is_number = levels.empty();
    const double mean = design_.variables[axis.variables[0].first].mean;
    if (axis.values.empty() && axis.is_number && std::isnan(mean))
      throw InvalidArgument(fmt::format("the model does not hold the mean of '{}'; give a value with {}",
                                        axis.column, spelt("at")));
    if (axis.values.empty()) axis.values = axis.is_number ? std::vector{fmt::to_string(mean)} : levels;
    for (std::string& value : axis.values) {
      if (!axis.is_number) value = levels[level_order(levels, {value}, "'" + axis.column + "'")[0]];
      for (auto& [variable, cells] : axis.variables) {
        const auto& own = design_.variables[variable].levels;
        cells.push_back(own.empty() ? number_of({.text = value})
                                    : static_cast<double>(std::ranges::find(own, value) - own.begin()));
        if (!std::isfinite(cells.back()))
          throw InvalidArgument(fmt::format("'{}' takes a number, not '{:.60}'", axis.column, value));
      }
    }
  }

  /// Of the group's terms, or without one of the offset.
  void add_averages(const std::set<Index>& variables, const ModelTerms::Group* group, Index first,
                    Matrix& all) const {
    const Index width = group != nullptr ? std::ssize(group->terms) : 1;
    std::vector<std::pair<const Axis*, Index>> own;  // with their strides
    Index rows = 1;
    for (const Axis& axis : axes_) {
      if (std::ranges::none_of(axis.variables,
                               [&](const auto& each) { return variables.contains(each.first); }))
        continue;
      own.emplace_back(&axis, std::exchange(rows, rows * axis.size()));
      if (rows * (width + std::ssize(design_.variables)) > kMostGridCells)
        throw InvalidArgument("a term has too many combinations of values to average over");
    }
    // The columns that the term lacks are missing.
    std::vector<std::vector<double>> cells(design_.variables.size(), std::vector<double>(rows, NAN));
    for (const auto& [axis, stride] : own) {
      for (const auto& [variable, values] : axis->variables) {
        for (Index i = 0; i < rows; ++i) cells[variable][i] = values[i / stride % axis->size()];
      }
    }
    const Matrix values = evaluated(cells, group);
    for (Index mean = 0; mean < means_; ++mean) {
      const auto out = all.row(mean).subspan(first, width);
      double count = 0;
      for (Index i = 0; i < rows; ++i) {
        const auto differs = [&](const auto& each) {
          const Axis& axis = *each.first;
          return axis.stride > 0 && i / each.second % axis.size() != mean / axis.stride % axis.size();
        };
        if (std::ranges::any_of(own, differs)) continue;
        std::ranges::transform(out, values.row(i), out.begin(), std::plus());
        ++count;
      }
      for (double& weight : out) weight /= count;
    }
  }

  [[nodiscard]] Matrix evaluated(const std::vector<std::vector<double>>& columns,
                                 const ModelTerms::Group* group) const {
    const std::vector<Cells> cells(columns.begin(), columns.end());
    std::vector<Index> rows(columns.empty() ? 1 : columns[0].size());
    std::iota(rows.begin(), rows.end(), 0);
    Bases bases = design_.bases;
    Arithmetic arithmetic(design_, cells, std::ssize(rows), bases, nullptr);
    const TermValues found = terms_.evaluate(cells, arithmetic);
    if (group == nullptr) return Matrix(MatrixView::row_major(found.offsets.data(), std::ssize(rows), 1));
    Matrix values(std::ssize(rows), std::ssize(group->terms));
    evaluate_terms(terms_.factors_of(group->terms), found.cells, rows, values.data(), 1);
    return values;
  }

  const Design& design_;
  ModelTerms terms_;
  std::vector<std::string> names_;
  std::vector<Axis> axes_;
  std::vector<const Axis*> by_;
  Index means_ = 1;
};

/// Turns a row of the grid's weights into an estimate.
class Estimator {
 public:
  Estimator(const RegressionModel& stored, const std::vector<std::string>& terms) : design_(stored.design) {
    for (const std::string& term : terms) place_of_.emplace(term, std::ssize(place_of_));
    const auto& fitted = stored.model.subgroups[0].effects.terms;
    if (fitted.empty())
      throw InvalidArgument("the model was stored by a version that kept too little for means; fit it again");
    const auto is_lacking = [&](const diffs::LevelEffects& factor) {
      return !factor.is_random() && !factor.levels.empty() &&
             std::ranges::count(fitted, factor.levels[0]) == 0;
    };
    if (std::ranges::any_of(stored.model.factors, is_lacking))
      throw InvalidArgument(
          fmt::format("with a category of many levels, means need a model of at most {} coefficients",
                      diffs::kMostJointCoefficients));
  }

  [[nodiscard]] diffs::Coefficient operator()(const diffs::FixedEffects& effects,
                                              std::span<const double> row) const {
    const auto weight = [&](const std::string& term) {
      return place_of_.contains(term) ? row[place_of_.at(term)] : 0;
    };
    if (!std::ranges::all_of(design_.aliases,
                             [&](const diffs::Alias& alias) { return holds(alias, weight); }))
      return {NAN, NAN};
    std::vector<double> weights(effects.terms.size());
    std::ranges::transform(effects.terms, weights.begin(), weight);
    diffs::Coefficient found = effects.contrast(weights);
    found.estimate += row.back();
    return found;
  }

 private:
  const Design& design_;
  std::unordered_map<std::string_view, Index> place_of_;
};

/// The first of each is the one that the other is taken from.
std::vector<std::pair<Index, Index>> pairs_of(Index means, MeanContrasts contrasts) {
  std::vector<std::pair<Index, Index>> pairs;
  for (Index one = 0; one < means && contrasts != MeanContrasts::None; ++one) {
    if (contrasts == MeanContrasts::Reference && one > 0) pairs.emplace_back(one, 0);
    for (Index other = one + 1; other < means && contrasts == MeanContrasts::Pairs; ++other)
      pairs.emplace_back(one, other);
    if (std::ssize(pairs) > kMostPairs)
      throw InvalidArgument(
          fmt::format("{} means have over {} pairs; choose some with {}", means, kMostPairs, spelt("at")));
  }
  return pairs;
}

}  // namespace

MarginalMeans marginal_means(const RegressionModel& stored, const MeansOptions& options) {
  const Grid grid(stored.design, options);
  const Estimator estimate(stored, grid.terms());
  const bool has_pairs = options.contrasts == MeanContrasts::Pairs;
  MarginalMeans found{.adjustment = options.adjustment.value_or(has_pairs ? diffs::Adjustment::Tukey
                                                                          : diffs::Adjustment::Holm)};
  if (found.adjustment == diffs::Adjustment::Tukey && !has_pairs)
    throw InvalidArgument(fmt::format("{} needs {}", spelt("adjust", "tukey"), spelt("contrasts", "pairs")));
  grid.describe(found);
  const Matrix weights = grid.weights();
  const auto pairs = pairs_of(weights.rows(), options.contrasts);
  for (Index s = 0; s < std::ssize(stored.model.subgroups); ++s) {
    const diffs::FixedEffects& effects = stored.model.subgroups[s].effects;
    for (Index mean = 0; mean < weights.rows(); ++mean) {
      const diffs::Coefficient value = estimate(effects, weights.row(mean));
      found.means.push_back({grid.levels_of(mean), s, value, diffs::infer(value)});
    }
    std::vector<diffs::Coefficient> values;
    std::set<Index> compared;
    std::vector<double> difference(weights.columns());
    for (const auto& [one, other] : pairs) {
      std::ranges::transform(weights.row(one), weights.row(other), difference.begin(), std::minus());
      if (!std::isnan(values.emplace_back(estimate(effects, difference)).estimate))
        compared.insert({one, other});
    }
    const auto inferences = diffs::infer(values, found.adjustment, std::ssize(compared));
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      const std::string name = fmt::format("{} - {}", fmt::join(grid.levels_of(pairs[k].first), " "),
                                           fmt::join(grid.levels_of(pairs[k].second), " "));
      found.contrasts.push_back({{name}, s, values[k], inferences[k]});
    }
  }
  return found;
}

}  // namespace hetra::io
