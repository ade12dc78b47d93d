#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace hetra {

/// Of ASCII letters alone, so that the locale does not matter.
inline std::string lower_case(std::string name) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return name;
}

/// Levenshtein's distance.
inline std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t k = 1; k < costs.size(); ++k) {
      const std::size_t replacing = diagonal + static_cast<std::size_t>(letter != to[k - 1]);
      diagonal = costs[k];
      costs[k] = std::min({replacing, costs[k] + 1, costs[k - 1] + 1});
    }
  }
  return costs.back();
}

/// The name that a wrong one is most likely a slip for; null if none has half of its letters right.
inline const std::string* nearest_name(const std::string& wrong, std::span<const std::string> names) {
  constexpr std::size_t kCompared = 64;
  const std::string* nearest = nullptr;
  std::size_t least = kCompared;
  for (const std::string& name : names) {
    const std::size_t edits =
        edits_between(lower_case(wrong.substr(0, kCompared)), lower_case(name.substr(0, kCompared)));
    if (edits >= least || 2 * edits > std::min(kCompared, std::max(wrong.size(), name.size()))) continue;
    nearest = &name;
    least = edits;
  }
  return nearest;
}

}  // namespace hetra
