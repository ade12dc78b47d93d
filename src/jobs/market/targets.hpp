// Keeps learnwares that predict different things apart.
#pragma once

#include "jobs/market/market.hpp"

namespace hetra::jobs {

/// What each learnware predicts.
class TargetInfos {
 public:
  void add(const Stocked& each) { infos_[each.learnware.name] = each.entry.details.target_info; }

  /// It is empty for a learnware that does not say.
  [[nodiscard]] const io::TargetInfo& of(const learnware::Learnware& learnware) const;

  /// "price (a, b), lead time (c)"
  [[nodiscard]] std::string listed(const Learnwares& all, std::span<const Index> places) const;

  /// It is a DataError if the learnwares that fit have different targets, unless they `may_differ`. Any other
  /// doubt about what they predict is a note.
  void judge(const Learnwares& all, const learnware::Recommendation& found, const std::string& target,
             bool may_differ, Notes& notes) const;

 private:
  std::map<std::string, io::TargetInfo> infos_;
  io::TargetInfo unknown_;
};

/// Those with this target. Learnwares that name none stay if no other has it. With labelled rows they always
/// stay, and so does every learnware if none has it, since the name may be the user's own.
Stock with_target(const Stock& all, const std::string& target, bool has_labels);

/// As `TargetInfos::listed`, for all of them.
std::string listed_targets(const Stock& all);

/// Classes that are probably the same under other names are a DataError: numbers beside words, other letter
/// case, or two ways to say no and yes. `classes` has each match's.
void judge_classes(std::span<const std::string> names, std::span<const std::vector<std::string>> classes);

}  // namespace hetra::jobs
