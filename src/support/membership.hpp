// Membership tests: how well a model's errors tell the rows that it was trained on from others. The measure
// is the AUC, the chance that a member has the smaller error. It is 0.5 if the errors tell nothing.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra {

/// The least number of rows behind a point, a leaf or a rare class, by default.
constexpr Index kCrowd = 10;
/// And behind a level that a file names. With 10, reuse on real sites loses 3% to levels that no learnware
/// knows.
constexpr Index kLeastLevelRows = 5;

/// The bound for a score that rests on few rows or on a trial, and so may be off.
inline double with_margin(double bound) {
  return bound < 1 ? std::max(bound - 0.02, (bound + 0.5) / 2) : bound;
}

/// Ties count half.
inline double membership_auc(std::span<const double> members, std::vector<double> others) {
  if (members.empty() || others.empty()) return 0.5;
  std::ranges::sort(others);
  double wins = 0;
  for (const double error : members) {
    const auto [first, last] = std::equal_range(others.begin(), others.end(), error);
    wins += static_cast<double>(others.end() - last) + static_cast<double>(last - first) / 2;
  }
  return wins / static_cast<double>(members.size()) / static_cast<double>(others.size());
}

/// The places of each class with under half the rows of an average one. `classes` are numbered from 0.
inline std::vector<std::vector<Index>> rare_classes(std::span<const double> classes) {
  std::vector<std::vector<Index>> members;
  for (Index i = 0; i < std::ssize(classes); ++i) {
    const auto place = static_cast<std::size_t>(classes[i]);
    members.resize(std::max(members.size(), place + 1));
    members[place].push_back(i);
  }
  const std::size_t count = members.size();
  std::erase_if(members,
                [&](const auto& rows) { return rows.empty() || 2 * count * rows.size() >= classes.size(); });
  return members;
}

}  // namespace hetra
