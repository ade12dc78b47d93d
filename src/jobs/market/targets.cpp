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
  const auto found = infos_.find(learnware.name);
  return found == infos_.end() ? unknown_ : found->second;
}

Stock with_target(const Stock& all, const std::string& target, bool has_labels) {
  const auto has_it = [wanted = folded(target)](const Stocked& each) {
    return folded(each.entry.details.target_info.target) == wanted;
  };
  const bool is_known = std::ranges::any_of(all, [&](const auto& each) { return has_it(*each); });
  return chosen_from(all, [&](const Stocked& each) {
    return has_it(each) || (each.entry.details.target_info.target.empty() ? has_labels || !is_known
                                                                          : has_labels && !is_known);
  });
}

std::string listed_targets(const Stock& all) {
  Groups groups;
  for (const auto& each : all) {
    if (const std::string& target = each->entry.details.target_info.target; !target.empty())
      groups[target].push_back(each->learnware.name);
  }
  return groups_text(groups);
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
                        const std::string& target, bool may_differ, Notes& notes) const {
  // The search may prefer one of two learnwares of the same rows by chance, so the alternatives count too.
  std::vector<Index> fitting;
  std::vector<std::string> silent;
  for (const auto& match : found.matches) {
    if (of(all[fitting.emplace_back(match.learnware)]).target.empty())
      silent.push_back(all[match.learnware].name);
  }
  fitting.insert(fitting.end(), found.alternatives.begin(), found.alternatives.end());
  std::set<std::string> targets;
  for (const Index place : fitting) targets.insert(folded(of(all[place]).target));
  targets.erase("");
  const std::string remedy = spelt("target") + " selects one";
  if (targets.size() > 1 && !may_differ) {
    throw DataError(fmt::format(
        "the learnwares that fit predict different targets: {}; {}, and {} takes them for one thing",
        listed(all, fitting), remedy, spelt("mix-targets", "true")));
  }
  const auto with_task = [&](io::TargetInfo::Task task) {
    return std::ranges::find(fitting, task, [&](Index place) { return of(all[place]).task; });
  };
  const auto classifier = with_task(io::TargetInfo::Task::Classification);
  const auto regression = with_task(io::TargetInfo::Task::Regression);
  if (classifier != fitting.end() && regression != fitting.end() && !may_differ) {
    throw DataError(fmt::format(
        "the classifier '{}' and the regression '{}' both fit; select one by {}, and {} gives each row the "
        "nearer",
        all[*classifier].name, all[*regression].name, spelt("name"), spelt("mix-targets", "true")));
  }
  if (!silent.empty() && !target.empty()) {
    notes.push_back({NoteKind::AssumedTarget,
                     fmt::format("these learnwares name no target, and are taken to predict '{}': {}", target,
                                 first_few(silent, 5))});
  }
  std::vector<Index> rivals;
  for (const Index place : found.shortlist) {
    const std::string other = folded(of(all[place]).target);
    if (!other.empty() && !targets.contains(other)) rivals.push_back(place);
  }
  if (rivals.empty() || targets.size() != 1) return;
  notes.push_back(
      {NoteKind::MixedTargets, fmt::format("the match predicts {}, but other learnwares with these columns "
                                           "predict {}; {}",
                                           listed(all, fitting), listed(all, rivals), remedy)});
}

void judge_classes(std::span<const std::string> names, std::span<const std::vector<std::string>> classes) {
  std::set<bool> are_numbers;
  std::set<std::string> spellings;
  std::set<std::string> meanings;
  Groups groups;
  bool are_truths = true;
  for (std::size_t m = 0; m < names.size(); ++m) {
    if (classes[m].empty()) continue;
    auto sorted = classes[m];
    sort_labels(sorted);
    are_numbers.insert(!std::isnan(number_in(sorted.back())));
    for (const std::string& name : sorted) {
      spellings.insert(name);
      meanings.insert(std::isnan(number_in(name)) ? folded(name) : fmt::format("{}", number_in(name)));
    }
    are_truths = are_truths && sorted.size() == 2 && truth_of(sorted[0]) && truth_of(sorted[1]) &&
                 truth_of(sorted[0]) != truth_of(sorted[1]);
    groups[first_few(sorted, 4)].push_back(names[m]);
  }
  if (groups.size() < 2 || (are_numbers.size() < 2 && spellings.size() == meanings.size() && !are_truths))
    return;
  throw DataError(
      fmt::format("the learnwares that fit name their classes in different ways: {}; select some by {}, or "
                  "add the others "
                  "again with {}",
                  groups_text(groups), spelt("name"), spelt("classes")));
}

}  // namespace hetra::jobs
