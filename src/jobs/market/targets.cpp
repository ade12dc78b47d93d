#include "jobs/market/targets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

using Groups = std::map<std::string, std::vector<std::string>>;

/// "key (a, b), other (c)"
std::string groups_text(const Groups& groups) {
  std::vector<std::string> parts;
  for (const auto& [key, names] : groups) parts.push_back(fmt::format("'{}' ({})", key, first_few(names, 3)));
  return first_few(parts, 20);
}

}  // namespace

const io::TargetInfo& TargetInfos::of(const learnware::Learnware& learnware) const {
  const auto found = details_.find(learnware.name);
  return found == details_.end() ? unknown_ : found->second.target_info;
}

Learnwares TargetInfos::select(const Learnwares& all, const std::string& target, bool has_labels) const {
  const auto has_it = [&](const learnware::Learnware& each) {
    return folded(of(each).target) == folded(target);
  };
  const bool is_known = std::ranges::any_of(all, has_it);
  Learnwares chosen;
  for (const learnware::Learnware& each : all) {
    const bool may_have_it = of(each).target.empty() ? has_labels || !is_known : has_labels && !is_known;
    if (each.donor || has_it(each) || may_have_it) chosen.push_back(each);
  }
  return std::ranges::all_of(chosen, &learnware::Learnware::donor) ? Learnwares() : chosen;
}

std::string TargetInfos::listed(const Learnwares& all, std::span<const Index> places) const {
  Groups groups;
  for (const Index place : places) {
    if (const std::string& target = of(all[place]).target; !target.empty())
      groups[target].push_back(all[place].name);
  }
  return groups_text(groups);
}

void TargetInfos::judge(const Learnwares& all, const learnware::Recommendation& found,
                        const std::string& target, Notes& notes) const {
  std::set<std::string> targets;
  std::set<std::string> declared;
  std::vector<Index> matched;
  std::vector<std::string> silent;
  for (const auto& match : found.matches) {
    const io::TargetInfo& target_info = of(all[matched.emplace_back(match.learnware)]);
    if (target_info.target.empty()) silent.push_back(all[match.learnware].name);
    if (!target_info.target.empty()) targets.insert(folded(target_info.target));
    if (target_info.is_declared) declared.insert(folded(target_info.target));
  }
  const std::string remedy = spelt("target") + " selects one";
  if (declared.size() > 1)
    throw DataError(fmt::format("the learnwares that fit predict different targets: {}; {}",
                                listed(all, matched), remedy));
  if (targets.size() > 1) {
    notes.push_back(
        {NoteKind::MixedTargets, fmt::format("the learnwares were trained on targets of different names, and "
                                             "are taken to predict one thing: {}; {}",
                                             listed(all, matched), remedy)});
  }
  if (!silent.empty() && !target.empty()) {
    notes.push_back({NoteKind::AssumedTarget,
                     fmt::format("these learnwares name no target, and are taken to predict '{}': {}", target,
                                 first_few(silent, 5))});
  }
  // The search may prefer one of two learnwares of the same rows by chance, so a rival need not be in the
  // match.
  std::vector<Index> rivals;
  for (const Index place : found.shortlist) {
    const std::string other = folded(of(all[place]).target);
    if (!other.empty() && !targets.contains(other)) rivals.push_back(place);
  }
  if (rivals.empty() || targets.size() != 1) return;
  notes.push_back(
      {NoteKind::MixedTargets, fmt::format("the match predicts {}, but other learnwares with these columns "
                                           "predict {}; {}",
                                           listed(all, matched), listed(all, rivals), remedy)});
}

bool judge_classes(std::span<const std::string> names, std::span<const std::vector<std::string>> classes,
                   Notes& notes) {
  std::set<bool> are_numbers;
  std::set<std::string> spellings;
  std::set<std::string> meanings;
  Groups groups;
  for (std::size_t m = 0; m < names.size(); ++m) {
    if (classes[m].empty()) continue;
    auto sorted = classes[m];
    sort_labels(sorted);
    are_numbers.insert(!std::isnan(number_in(sorted.back())));
    for (const std::string& name : sorted) {
      spellings.insert(name);
      meanings.insert(std::isnan(number_in(name)) ? folded(name) : fmt::format("{}", number_in(name)));
    }
    groups[first_few(sorted, 4)].push_back(names[m]);
  }
  if (are_numbers.size() < 2 && spellings.size() == meanings.size()) return false;
  notes.push_back(
      {NoteKind::MixedTargets,
       fmt::format("the learnwares name their classes in different ways, and each name counts as a class of "
                   "its own: {}; {} names a model's numbered classes when it is added",
                   groups_text(groups), spelt("classes"))});
  return true;
}

}  // namespace hetra::jobs
