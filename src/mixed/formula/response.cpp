#include "mixed/formula/response.hpp"

#include <fmt/format.h>

#include <cmath>

#include "hetra/spelling.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

using diffs::Distribution;

/// The variable of a response that is a category, or -1.
Index category_of(const ModelTerms& terms) {
  const Index input = category_call(terms.formula().response).value->input;
  return input >= 0 && !terms.design().variables[input].levels.empty() ? input : -1;
}

/// The levels of such a response, from the failure on.
std::vector<Index> response_order(const ModelTerms& terms) {
  return level_order(terms.design().variables[category_of(terms)].levels,
                     category_call(terms.formula().response).first_levels, "the response");
}

/// `is_wrong` is false for NaN.
template <class Test>
void require_values(const std::vector<double>& values, const Test& is_wrong, std::string_view name,
                    std::string_view rule) {
  const auto wrong = std::ranges::find_if(values, is_wrong);
  if (wrong != values.end())
    throw DataError(fmt::format("'{}' has the value {}, but {}", name, *wrong, rule));
}

/// A count that was computed, as a share times its trials is, may be off by rounding.
std::vector<double> counts_of(const Expression& expression, Arithmetic& arithmetic, std::string_view rule) {
  auto counts = arithmetic.values(expression);
  require_values(
      counts, [](double count) { return count < -1e-6 || std::abs(count - std::round(count)) > 1e-6; },
      to_text(expression), rule);
  for (double& count : counts) count = std::abs(std::round(count));
  return counts;
}

void require_words(const Design& design, const std::vector<std::string>& words, Distribution family) {
  if (diffs::traits_of(family).is_ordinal) return;
  const auto shown = std::span(words).first(std::min<std::size_t>(words.size(), 5));
  if (!diffs::traits_of(family).has_trials) {
    throw DataError(fmt::format(
        "the response '{}' holds words such as '{:.60}', not numbers{}", design.response, words[0],
        words.size() == 2 ? "; for two words use " + spelt("family", "binomial")
                          : "; for ordered categories use " + spelt("family", "ordinal")));
  }
  if (words.size() > 2) {
    throw DataError(fmt::format("a binomial response has two words, and '{}' has {}: '{:.60}'{}",
                                design.response, words.size(), fmt::join(shown, "', '"),
                                shown.size() < words.size() ? ", ..." : ""));
  }
}

}  // namespace

std::vector<double> weights_of(const Design& design, Cells cells) {
  if (const auto& words = design.variables.back().levels; !words.empty())
    throw DataError(fmt::format("the weights '{}' must be numbers, not words such as '{:.60}'",
                                design.weights, words[0]));
  std::vector<double> weights(cells.begin(), cells.end());
  require_values(
      weights, [](double weight) { return weight < 0; }, design.weights, "a weight cannot be negative");
  return weights;
}

Response response_of(const ModelTerms& terms, std::span<const Cells> variables, Arithmetic& arithmetic,
                     Distribution family) {
  const Design& design = terms.design();
  const Expression& expression = terms.formula().response;
  Response found;
  if (!design.weights.empty()) found.weights = weights_of(design, variables[design.variables.size() - 1]);
  // A share of no trials is 0 / 0, and its row is left out.
  arithmetic.excuse(found.weights);
  if (const Index category = category_of(terms); category >= 0) {
    require_words(design, design.variables[category].levels, family);
    const auto order = response_order(terms);
    for (const double level : variables[category])
      found.values.push_back(
          level >= 0
              ? static_cast<double>(std::ranges::find(order, static_cast<Index>(level)) - order.begin())
              : NAN);
  } else if (expression.calls("cbind")) {
    if (!diffs::traits_of(family).has_trials)
      throw InvalidArgument(fmt::format("a response with cbind needs {}", spelt("family", "binomial")));
    constexpr std::string_view kRule = "successes and failures are whole numbers from 0";
    found.values = counts_of(expression.operands[0], arithmetic, kRule);
    found.trials = counts_of(expression.operands[1], arithmetic, kRule);
    for (std::size_t i = 0; i < found.values.size(); ++i)
      found.values[i] /= found.trials[i] += found.values[i];
  } else if (diffs::traits_of(family).is_count) {
    found.values =
        counts_of(expression, arithmetic,
                  fmt::format("a {} response is a whole number from 0. For a rate, give the count and "
                              "offset(log(exposure))",
                              diffs::traits_of(family).label));
  } else {
    found.values = arithmetic.values(*category_call(expression).value);
    const bool takes_shares = !design.weights.empty();
    const auto is_wrong = [&](double y) { return y < 0 || y > 1 || (!takes_shares && y > 0 && y < 1); };
    if (diffs::traits_of(family).is_positive) {
      require_values(
          found.values, [&](double y) { return y < 0 || (y == 0 && family.zeros == diffs::Zeros::Plain); },
          design.response,
          fmt::format("a gamma response is positive; with {} it may also be 0", spelt("zero")));
    } else if (diffs::traits_of(family).has_trials) {
      require_values(
          found.values, is_wrong, design.response,
          fmt::format("a binomial response is 0 or 1, two words, cbind(successes, failures), or a share with "
                      "the trials under {}",
                      spelt("weights")));
    }
  }
  return found;
}

std::vector<std::string> response_levels(const ModelTerms& terms) {
  std::vector<std::string> levels;
  if (category_of(terms) < 0) return levels;
  for (const Index level : response_order(terms))
    levels.push_back(terms.design().variables[category_of(terms)].levels[level]);
  return levels;
}

void note_success(const ModelTerms& terms, Notes& notes) {
  const Index category = category_of(terms);
  if (category < 0) return;
  const Design::Variable& variable = terms.design().variables[category];
  const auto& words = variable.levels;
  if (!category_call(terms.formula().response).first_levels.empty()) return;
  const std::string success = lower_case(words.back());
  if (words.size() < 2 || success == "yes" || success == "y" || success == "true" || success == "1") return;
  notes.add(NoteKind::AssumedSuccess,
            fmt::format("the model gives the probability that '{}' is '{:.60}' and "
                        "not '{:.60}', since {}",
                        terms.design().response, words[1], words[0],
                        variable.order.empty() ? "that word sorts last" : "that level is declared last"));
}

}  // namespace hetra::io
