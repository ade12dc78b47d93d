#include "learnware/reuse/choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "hetra/spelling.hpp"
#include "learnware/columns.hpp"
#include "learnware/learnwares.hpp"
#include "learnware/mixture/coverage.hpp"
#include "learnware/reuse/agreement.hpp"
#include "learnware/reuse/ensemble.hpp"
#include "learnware/reuse/validation.hpp"

namespace hetra::learnware {
namespace {

// Models are compared on so many of the table's rows, and scored on so many labelled ones.
constexpr Index kComparedRows = 300;
constexpr Index kScoredRows = 1000;
// With fewer rows, or rows that do not match, they are also compared on their own points.
constexpr Index kFewestComparedRows = 100;
// Gains in log-likelihood. The labels need the first to overrule a majority. A learnware that the search
// passed over needs the second, besides the logarithm of their number.
constexpr double kOverrulingGain = 7;
constexpr double kAdmittingGain = 2;
constexpr Index kMostAdmitted = 3;
// Noisy models do better the more are averaged, but each costs time for every row.
constexpr Index kMostPooled = 16;
// The gain that this needs. Classifiers are the noisier, and nearly always profit.
constexpr double kPoolingGainOfValues = 2;
constexpr double kPoolingGainOfClasses = -2;

/// A recommended learnware, or one that might join them.
struct Candidate {
  enum class Role { Recommended, Alternative, Shortlisted };

  Match match;
  Role role = Role::Recommended;
  Dense labelled;  ///< its scores for the labelled rows
  bool is_compared = false;
  bool is_left_out = false;
  bool is_chosen = false;
};

using Role = Candidate::Role;

/// The recommended learnwares, and after them those whose models are at hand and of the heaviest one's kind.
std::vector<Candidate> candidates_of(const ReuseTask& task, bool widens) {
  std::vector<Candidate> all;
  all.reserve(task.recommendation.shortlist.size());
  for (const Match& match : task.matches) all.push_back({match});
  const auto classifies = [&](const Learnware& each) {
    return !checked_answers(task.context, *each.model, MatrixView(each.spec.points).slice(0, 1))
                .classes.empty();
  };
  const auto add = [&](Index place, Role role) {
    const auto& shortlist = task.recommendation.shortlist;
    const Index member = std::ranges::find(shortlist, place) - shortlist.begin();
    const auto is_it = [&](const Candidate& each) { return each.match.learnware == place; };
    if (member == std::ssize(shortlist) || !task.learnwares[place].model || std::ranges::any_of(all, is_it) ||
        task.metric.shared_weight(member) == 0 ||
        classifies(task.learnwares[place]) != classifies(task.learnware(0)))
      return;
    all.push_back({task.match_for(place, task.matches.back().weight), role});
  };
  const Recommendation& found = task.recommendation;
  for (const Index place : widens ? std::span(found.alternatives) : found.witnesses())
    add(place, Role::Alternative);
  for (const Index place : std::span(found.shortlist).first(widens ? found.shortlist.size() : 0))
    add(place, Role::Shortlisted);
  return all;
}

std::vector<Match> matches_of(std::span<const Candidate> candidates) {
  std::vector<Match> matches;
  matches.reserve(candidates.size());
  for (const Candidate& each : candidates) matches.push_back(each.match);
  return matches;
}

class Choice {
 public:
  /// The task must use all the candidates.
  Choice(ReuseTask& task, std::vector<Candidate> candidates)
      : task_(task), all_(std::move(candidates)), ensemble_(task), router_(mixture_router(task)) {
    for (Candidate& each : all_) each.is_chosen = each.role == Role::Recommended;
    if (task.options.labelled) score(*task.options.labelled);
  }

  std::vector<Reuse::LeftOut> leave_out_dissenters() {
    const auto testimonies = testify();
    const Index count = std::ssize(testimonies);
    Agreement agreement(testimonies, task_.options.disagreement);
    for (Index m = 0; m < count; ++m) all_[m].is_compared = agreement.is_compared(m);
    std::vector<Reuse::LeftOut> left_out;
    if (std::isinf(task_.options.disagreement)) return left_out;
    // Wrong models raise the usual distance, so the rest are judged again without them.
    for (auto found = objections(agreement, count); !found.empty(); found = objections(agreement, count)) {
      if (std::ssize(left_out) + std::ssize(found) == count)
        throw_undecided(agreement, found[0].first, agreement.typical_peer(found[0].first));
      for (auto& [m, reason] : found) {
        all_[m].is_left_out = true;
        agreement.dismiss(m);
        left_out.push_back({all_[m].match.learnware, std::move(reason)});
      }
    }
    replace_left_out();
    for (Index m = 0; m < count && truths_.empty(); ++m) {
      if (const auto other = agreement.opponent(m); other && all_[m].is_chosen)
        throw_undecided(agreement, m, *other);
    }
    if (std::ranges::none_of(all_, &Candidate::is_chosen))
      throw DataError(fmt::format("'{}' fits the table, but {}", task_.learnwares[left_out[0].learnware].name,
                                  left_out[0].reason));
    return left_out;
  }

  /// Adds the alternatives that agree with the others, unless the labels speak against their mean. Then adds
  /// any learnware that fits the labels clearly better than those that are chosen.
  void admit_by_labels() {
    const double before = log_likelihood(mean_of_chosen(), truths_, classes_);
    const auto unpooled = all_;
    for (Candidate& each : all_) {
      if (each.is_compared && !each.is_left_out &&
          std::ranges::count(all_, true, &Candidate::is_chosen) < kMostPooled)
        each.is_chosen = true;
    }
    // A few labels of a rare outcome have little loss to begin with, and it may at most double.
    const double least_gain = classes_ > 0 ? std::max(kPoolingGainOfClasses, before) : kPoolingGainOfValues;
    if (log_likelihood(mean_of_chosen(), truths_, classes_) < before + least_gain) all_ = unpooled;

    const Dense mean = mean_of_chosen();
    const double needed = log_likelihood(mean, truths_, classes_) + kAdmittingGain + std::log(all_.size());
    std::vector<std::pair<double, Index>> better;
    for (Index m = 0; m < std::ssize(all_); ++m) {
      if (all_[m].is_chosen || all_[m].is_left_out) continue;
      const double fit = std::max(log_likelihood(all_[m].labelled, truths_, classes_),
                                  log_likelihood((all_[m].labelled + mean) / 2, truths_, classes_));
      if (fit > needed) better.emplace_back(-fit, m);
    }
    std::ranges::sort(better);
    better.resize(std::min(std::ssize(better), kMostAdmitted));
    for (const auto& entry : better) all_[entry.second].is_chosen = true;
  }

  [[nodiscard]] std::vector<Match> chosen() const {
    auto kept = all_;
    std::erase_if(kept, [](const Candidate& each) { return !each.is_chosen; });
    return matches_of(kept);
  }

 private:
  ModelOutput ask(Index m, TableView rows) {
    task_.job.pulse();
    return ensemble_.ask(m, rows, [&] { return router_->guess_inputs(m, rows); });
  }

  void score(const Labelled& labelled) {
    const auto all_truths = ensemble_.truths(labelled);
    const auto chosen = spaced_rows(std::ssize(all_truths), kScoredRows);
    const Matrix values = select_rows(labelled.inputs.values, chosen);
    const TableView rows{labelled.inputs.columns, values, labelled.inputs.categories};
    for (const Index i : chosen) truths_.push_back(all_truths[i]);
    const ModelOutputs outputs = ensemble_.ask_all(*router_, rows);
    classes_ = outputs.classes;
    log_shares_ = as_dense(outputs.routing.log_shares);
    for (Index m = 0; m < task_.size(); ++m)
      all_[m].labelled = outputs.of[m].scores(std::max<Index>(classes_, 1));
  }

  /// Of the recommended learnwares and the alternatives, which come first.
  std::vector<Testimony> testify() {
    const TableView& table = task_.table;
    Matrix values = select_rows(table.values, spaced_rows(table.values.rows, kComparedRows));
    const bool needs_points = values.rows() < kFewestComparedRows || !task_.recommendation.match;
    for (Index m = 0; m < std::ssize(task_.recommendation.matches) && needs_points; ++m) {
      const Spec& spec = task_.learnware(m).spec;
      const Matrix points = align_columns({spec.columns, spec.points, spec.categories}, table.columns);
      for (Index b = 0; b < points.rows(); ++b) values.append_row(points.row(b));
    }
    const TableView rows{table.columns, values, table.categories};
    const Matrix transformed = task_.metric.transform(rows);
    std::vector<Testimony> all;
    for (Index m = 0; m < task_.size() && all_[m].role != Role::Shortlisted; ++m) {
      const ModelOutput output = ask(m, rows);
      Testimony& own = all.emplace_back(
          Testimony{output.scores(std::ssize(ensemble_.classes())), output.classes,
                    covers(task_.job.backend(), task_.metric, task_.members[m], transformed)});
      std::ranges::sort(own.classes);
      if (!own.classes.empty()) own.scores = own.scores(Eigen::all, own.classes).eval();
      const Eigen::ArrayXd on_points = as_vector(ensemble_.of_points()[m].outcomes);
      own.own_deviation = std::sqrt((on_points - on_points.mean()).square().mean());
    }
    return all;
  }

  /// Here a regression's errors count about zero, since the question is which model has the right level.
  [[nodiscard]] double fit_of(Index m) const {
    if (classes_ > 0) return log_likelihood(all_[m].labelled, truths_, classes_);
    return -static_cast<double>(truths_.size()) / 2 *
           std::log(error_of(all_[m].labelled, truths_, 0) + 1e-300);
  }

  [[nodiscard]] bool is_upheld(const Agreement& agreement, Index m) const {
    return fit_of(m) > fit_of(agreement.typical_peer(m)) + kOverrulingGain;
  }

  /// Those of the first so many candidates that are to be left out, with the reasons.
  [[nodiscard]] std::vector<std::pair<Index, std::string>> objections(const Agreement& agreement,
                                                                      Index count) const {
    std::vector<std::pair<Index, std::string>> found;
    const auto object = [&](Index m, Index other, const char* cause) {
      found.emplace_back(m, fmt::format("{}; beside '{}', {}", cause, task_.learnware(other).name,
                                        agreement.difference(m, other)));
    };
    std::vector<Index> rest;
    for (Index m = 0; m < count; ++m) {
      if (all_[m].is_left_out) continue;
      if (agreement.dissents(m) && (truths_.empty() || !is_upheld(agreement, m))) {
        object(m, agreement.typical_peer(m), "it disagrees with most of the others");
      } else {
        rest.push_back(m);
      }
    }
    if (truths_.empty() || rest.empty()) return found;
    const Index best = std::ranges::max(rest, {}, [&](Index m) { return fit_of(m); });
    for (const Index m : rest) {
      if (agreement.contradict(m, best))
        object(m, best, "it contradicts the learnware that fits the labelled rows best");
    }
    return found;
  }

  void replace_left_out() {
    for (Candidate& each : all_) {
      if (!each.is_left_out || !std::exchange(each.is_chosen, false)) continue;
      const auto next = std::ranges::find_if(all_, [](const Candidate& other) {
        return other.is_compared && !other.is_left_out && !other.is_chosen;
      });
      if (next == all_.end()) continue;
      next->is_chosen = true;
      next->match.weight = each.match.weight;
    }
  }

  [[noreturn]] void throw_undecided(const Agreement& agreement, Index first, Index second) const {
    throw DataError(
        fmt::format("'{}' and '{}' both fit the table, but contradict each other: {}. Too few others tell "
                    "which is right; "
                    "choose with {}, or give {} rows",
                    task_.learnware(first).name, task_.learnware(second).name,
                    agreement.difference(first, second), spelt("name"), spelt("labelled")));
  }

  /// For the labelled rows, with shares that are halfway between even ones and the rows' probabilities.
  [[nodiscard]] Dense mean_of_chosen() const {
    std::vector<Index> chosen;
    for (Index m = 0; m < std::ssize(all_); ++m) {
      if (all_[m].is_chosen) chosen.push_back(m);
    }
    Matrix shares = to_matrix(log_shares_(Eigen::all, chosen));
    for (Index i = 0; i < shares.rows(); ++i) normalise_logarithms(shares.row(i));
    as_dense(shares).array() = (as_dense(shares).array() + 1 / static_cast<double>(chosen.size())) / 2;
    Dense mean = 0 * all_[0].labelled;
    for (Index k = 0; k < std::ssize(chosen); ++k)
      mean += as_dense(shares).col(k).asDiagonal() * all_[chosen[k]].labelled;
    return mean;
  }

  ReuseTask& task_;
  std::vector<Candidate> all_;
  Ensemble ensemble_;
  std::unique_ptr<Router> router_;
  std::vector<double> truths_;
  Index classes_ = 0;
  Dense log_shares_;  ///< of the labelled rows
};

}  // namespace

std::vector<Reuse::LeftOut> choose_learnwares(ReuseTask& task) {
  const Combination combination = task.predictor.combination;
  const bool widens =
      task.options.labelled && (combination == Combination::Auto || combination == Combination::Blend);
  if (std::isinf(task.options.disagreement) && !widens) return {};
  auto candidates = candidates_of(task, widens);
  if (candidates.size() == 1) return {};
  task.job.stage("comparison");
  task.use(matches_of(candidates));
  Choice choice(task, std::move(candidates));
  auto left_out = choice.leave_out_dissenters();
  if (widens) choice.admit_by_labels();
  task.settle_on(choice.chosen());
  return left_out;
}

}  // namespace hetra::learnware
