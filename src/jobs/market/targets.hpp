// Keeps learnwares that predict different things apart.
#pragma once

#include "jobs/market/market.hpp"

namespace hetra::jobs {

/// What each learnware predicts.
class TargetInfos {
 public:
  explicit TargetInfos(std::map<std::string, io::Details> details) : details_(std::move(details)) {}

  /// It is empty for a learnware that does not say.
  [[nodiscard]] const io::TargetInfo& of(const learnware::Learnware& learnware) const;

  /// Those with this target. Learnwares that name none stay if no other has it. With labelled rows they
  /// always stay, and so does every learnware if none has it, since the name may be the user's own.
  [[nodiscard]] Learnwares select(const Learnwares& all, const std::string& target, bool has_labels) const;

  /// "price (a, b), lead time (c)"
  [[nodiscard]] std::string listed(const Learnwares& all, std::span<const Index> places) const;

  /// A match that mixes declared targets is a DataError. Any other doubt about what it predicts is a note.
  void judge(const Learnwares& all, const learnware::Recommendation& found, const std::string& target,
             Notes& notes) const;

 private:
  std::map<std::string, io::Details> details_;
  io::TargetInfo unknown_;
};

/// Notes classes that are probably the same under other names: numbers beside words, or other letter case.
/// `classes` has each match's. Returns whether it did.
bool judge_classes(std::span<const std::string> names, std::span<const std::vector<std::string>> classes,
                   Notes& notes);

}  // namespace hetra::jobs
