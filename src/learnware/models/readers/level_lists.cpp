#include "learnware/models/readers/level_lists.hpp"

#include <algorithm>
#include <numeric>

#include "support/names.hpp"

namespace hetra::io {
namespace {

using Levels = std::vector<std::string>;

// Of a choice that the evidence rules out. Any other costs at most 1.
constexpr double kRuledOut = 1e6;

bool are_the_same(const std::string& first, const std::string& second) {
  return folded(first) == folded(second) || number_in(first) == number_in(second) ||
         (truth_of(first) && truth_of(first) == truth_of(second));
}

/// Values between two bounds have a variance of at most (high - mean)(mean - low) (Bhatia and Davis, 2000).
/// The slack is for a specification of other rows than the model's.
bool can_lie_between(const SpecColumns& spec, const std::string& column, double low, double high) {
  const auto [mean, deviation] = spec.moments(column);
  const double slack = 0.02 * (high - low);
  return !(0.9 * deviation * deviation > (high + slack - mean) * (mean - low + slack));
}

class Evidence {
 public:
  Evidence(const std::vector<Levels>& lists, const SpecColumns& spec, const ModelOptions& options)
      : lists_(lists), spec_(spec), options_(options) {}

  [[nodiscard]] double cost_with(const ModelInput& input, const Levels& list) const {
    const auto [low, high] = input.range;
    const bool has_other_codes =
        low < 0 || high >= static_cast<double>(list.size()) || std::floor(high) < high;
    const bool fits = !has_other_codes && (is_given(input, list) || fits_the_column(input, list));
    return (fits ? 0 : kRuledOut) + (input.kind == ModelInput::Kind::Code ? 0 : 1);
  }

  [[nodiscard]] double cost_without(const ModelInput& input) const {
    if (std::ranges::any_of(lists_, [&](const Levels& list) { return is_given(input, list); }))
      return kRuledOut;
    // Only a column of few whole numbers could have been either, and a sample may exceed any other's range.
    const auto might_have = [&](const Levels& list) { return cost_with(input, list) < kRuledOut; };
    if (std::ranges::none_of(lists_, might_have)) return 0;
    const auto is_outside = [&](const std::string& level) {
      return number_in(level) < input.range[0] || number_in(level) > input.range[1];
    };
    const bool fits = spec_.is_category(input.name)
                          ? std::ranges::none_of(spec_.levels(input.name), is_outside)
                          : can_lie_between(spec_, input.name, input.range[0], input.range[1]);
    return fits ? 0 : kRuledOut;
  }

 private:
  [[nodiscard]] bool is_given(const ModelInput& input, const Levels& list) const {
    return std::ranges::any_of(options_.levels, [&](const auto& entry) {
      return folded(entry.first) == folded(input.name) &&
             std::ranges::equal(entry.second, list, are_the_same);
    });
  }

  [[nodiscard]] bool fits_the_column(const ModelInput& input, const Levels& list) const {
    if (spec_.is_category(input.name)) {
      const Levels own = spec_.levels(input.name);
      const auto is_listed = [&](const std::string& level) {
        return std::ranges::any_of(list, [&](const std::string& each) { return are_the_same(each, level); });
      };
      return 2 * std::ranges::count_if(own, is_listed) > std::ssize(own);
    }
    std::vector<double> numbers;
    std::ranges::transform(list, std::back_inserter(numbers), number_in);
    if (numbers.empty() || std::ranges::any_of(numbers, [](double number) { return std::isnan(number); }))
      return false;
    return can_lie_between(spec_, input.name, std::ranges::min(numbers), std::ranges::max(numbers));
  }

  const std::vector<Levels>& lists_;
  const SpecColumns& spec_;
  const ModelOptions& options_;
};

/// costs(j, k) is the least for giving the first k lists to the first j inputs. `with` is inputs x lists.
Matrix least_costs(const Matrix& with, std::span<const double> without, bool from_the_end) {
  const Index inputs = with.rows();
  const Index lists = with.columns();
  Matrix costs(inputs + 1, lists + 1);
  for (Index k = 1; k <= lists; ++k) costs(0, k) = HUGE_VAL;
  for (Index j = 1; j <= inputs; ++j) {
    const Index input = from_the_end ? inputs - j : j - 1;
    for (Index k = 0; k <= lists; ++k) {
      const double taking =
          k == 0 ? HUGE_VAL : costs(j - 1, k - 1) + with(input, from_the_end ? lists - k : k - 1);
      costs(j, k) = std::min(costs(j - 1, k) + without[input], taking);
    }
  }
  return costs;
}

}  // namespace

std::vector<Index> assign_level_lists(const std::vector<Levels>& all_lists, const SpecColumns& spec,
                                      const ModelOptions& options, std::vector<ModelInput>& inputs) {
  // The levels 0, 1, ... are their own codes.
  auto lists = all_lists;
  std::erase_if(lists, [](const Levels& list) { return list == numbered_names(std::ssize(list)); });
  if (lists.empty()) return {};
  const Index count = std::ssize(inputs);
  const Index listed = std::ssize(lists);
  if (listed > count) throw DataError(fmt::format("it has {} lists of levels for {} inputs", listed, count));
  const Evidence evidence(lists, spec, options);
  Matrix with(count, listed);
  std::vector<double> without;
  for (Index j = 0; j < count; ++j) {
    without.push_back(evidence.cost_without(inputs[j]));
    for (Index k = 0; k < listed; ++k) with(j, k) = evidence.cost_with(inputs[j], lists[k]);
  }
  const Matrix before = least_costs(with, without, false);
  const Matrix after = least_costs(with, without, true);
  const double least = before(count, listed);
  std::vector<Index> doubtful;
  for (Index j = 0, k = 0; j < count; ++j) {
    const auto cost_of = [&](Index list) {
      return before(j, list) + with(j, list) + after(count - j - 1, listed - list - 1);
    };
    const bool takes = k < listed && cost_of(k) == least;
    bool is_doubtful = takes && with(j, k) >= kRuledOut;
    for (Index other = 0; other < listed; ++other)
      is_doubtful = is_doubtful || (cost_of(other) < kRuledOut && !(takes && lists[other] == lists[k]));
    if (is_doubtful || (!takes && without[j] >= kRuledOut)) doubtful.push_back(j);
    if (!takes) continue;
    inputs[j].kind = ModelInput::Kind::Code;
    inputs[j].levels = lists[k++];
  }
  return doubtful;
}

}  // namespace hetra::io
