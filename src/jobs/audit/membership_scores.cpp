#include "jobs/audit/membership_scores.hpp"

#include <numeric>

#include "hetra/kernel.hpp"
#include "hetra/svm.hpp"
#include "support/classes.hpp"
#include "support/membership.hpp"
#include "support/names.hpp"
#include "support/random.hpp"

namespace hetra::jobs {
namespace {

constexpr Index kFolds = 5;
// The most rows that are scored, of the table and of each rare class. A stand-in learns from all that are not
// held out.
constexpr Index kScoredRows = 2000;

template <class T>
std::vector<T> picked(const std::vector<T>& all, std::span<const Index> places) {
  std::vector<T> found;
  for (const Index place : all.empty() ? std::span<const Index>() : places) found.push_back(all[place]);
  return found;
}

Matrix picked(const Matrix& all, std::span<const Index> places) {
  Matrix found(0, all.columns());
  for (const Index place : places) found.append_row(all.row(place));
  return found;
}

/// Calls use(seen, held out) for each fold. A long table has enough strangers in its first.
template <class Use>
void for_each_fold(Index rows, const Use& use) {
  if (rows < kFolds) throw DataError("the table has too few rows to hold some out");
  std::vector<Index> order(rows);
  std::iota(order.begin(), order.end(), 0);
  Random random = random_stream(0, 0);
  shuffle_items(order, random);
  for (Index fold = 0; fold < kFolds && fold * rows / kFolds < kScoredRows; ++fold) {
    std::array<std::vector<Index>, 2> sides;
    for (Index k = 0; k < rows; ++k) sides.at(k % kFolds == fold ? 1 : 0).push_back(order[k]);
    use(sides[0], sides[1]);
  }
}

/// Each row's error. For a class it is the share of the other classes' rows that look at least as much like
/// it, which does not depend on how a model calibrates its probabilities.
std::vector<double> errors_of(const learnware::Answers& answers, const io::TrainingData& data) {
  const Index rows = std::ssize(answers.values);
  std::vector<double> errors(rows, 1);
  for (Index i = 0; i < rows && answers.classes.empty(); ++i)
    errors[i] = std::abs(answers.values[i] - data.values[i]);
  for (Index c = 0; c < std::ssize(answers.classes); ++c) {
    const std::string name = folded(plain_id(answers.classes[c]));
    const auto score = [&](Index i) {
      return answers.probabilities.rows() > 0
                 ? answers.probabilities(i, c)
                 : static_cast<double>(answers.values[i] == static_cast<double>(c));
    };
    std::vector<Index> own;
    std::vector<double> rivals;
    for (Index i = 0; i < rows; ++i) {
      if (folded(plain_id(data.labels[i])) == name) {
        own.push_back(i);
      } else {
        rivals.push_back(score(i));
      }
    }
    std::ranges::sort(rivals);
    for (const Index i : own) {
      errors[i] = static_cast<double>(rivals.end() - std::ranges::lower_bound(rivals, score(i))) /
                  std::max(1.0, static_cast<double>(rivals.size()));
    }
  }
  return errors;
}

struct Errors {
  std::vector<double> values;
  std::vector<std::string> labels;

  [[nodiscard]] std::vector<double> of(const std::string& label) const {
    std::vector<double> found;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (labels[i] == label) found.push_back(values[i]);
    }
    return found;
  }
};

std::vector<double> embedding_at(const Context& context, const learnware::Spec& spec, TableView rows) {
  const Matrix kernel = kernel_matrix(context, in_scales_of(spec, rows),
                                      in_scales_of(spec, {spec.columns, spec.points}), spec.gamma);
  std::vector<double> errors(kernel.rows());
  for (Index i = 0; i < kernel.rows(); ++i)
    errors[i] = -std::inner_product(spec.weights.begin(), spec.weights.end(), kernel.row(i).begin(), 0.0);
  return errors;
}

}  // namespace

Matrix in_scales_of(const learnware::Spec& spec, TableView rows) {
  Matrix scaled = filled_with_means(rows);
  for (Index i = 0; i < scaled.rows(); ++i) {
    for (Index j = 0; j < scaled.columns(); ++j) scaled(i, j) /= spec.scale[j];
  }
  return scaled;
}

MembershipScore model_membership(const Context& context, const learnware::Model& model,
                                 const io::TrainingData& members, const io::TrainingData* others) {
  const auto& columns = members.inputs.table.columns;
  const Matrix rows = filled_with_means(members.inputs.table);
  Errors inside{errors_of(checked_answers(context, model, rows), members), members.labels};
  Errors outside;
  if (others != nullptr) {
    outside = {errors_of(checked_answers(context, model, filled_with_means(others->inputs.table)), *others),
               others->labels};
  } else {
    // The same rows on both sides, so that their own difficulty cancels.
    std::vector<Index> scored;
    for_each_fold(rows.rows(), [&](std::span<const Index> seen, std::span<const Index> held) {
      const learnware::SvmOptions best{.most_membership = 1};
      const Matrix taught = picked(rows, seen);
      const learnware::Svm stand_in =
          members.labels.empty()
              ? learnware::train_regressor({columns, taught}, picked(members.values, seen), best, context)
              : learnware::train_classifier({columns, taught}, picked(members.labels, seen), best, context);
      std::ranges::copy(picked(errors_of(stand_in.predict(context, rows), members), held),
                        std::back_inserter(outside.values));
      scored.insert(scored.end(), held.begin(), held.end());
    });
    inside = {picked(inside.values, scored), picked(members.labels, scored)};
    outside.labels = inside.labels;
  }
  MembershipScore score{membership_auc(inside.values, outside.values)};
  if (members.labels.empty()) return score;
  for (const auto& rare : rare_classes(number_classes(members.labels).places)) {
    const std::string& label = members.labels[rare[0]];
    const double auc = membership_auc(inside.of(label), outside.of(label));
    if (std::ssize(rare) >= kCrowd && auc > score.auc) score = {auc, label};
  }
  return score;
}

double spec_membership(const Context& context, const learnware::Spec& spec, const Table& members,
                       const Table* others) {
  const auto inside = embedding_at(context, spec, members);
  if (others != nullptr) return membership_auc(inside, embedding_at(context, spec, *others));
  // Each stand-in is tested against itself, since two specifications' values need not be on one scale.
  double sum = 0;
  double folds = 0;
  const Index least = spec.support.empty() ? 1 : std::clamp<Index>(std::ranges::min(spec.support), 1, kCrowd);
  for_each_fold(members.values.rows(), [&](std::span<const Index> seen, std::span<const Index> held) {
    const learnware::SpecOptions like{.size = std::max<Index>(1, spec.points.rows() * (kFolds - 1) / kFolds),
                                      .min_support = least,
                                      .exact_rows = 0};
    const Matrix taught = picked(members.values, seen);
    const auto values = embedding_at(
        context, learnware::create_spec(context, {members.columns, taught, members.categories}, like).spec,
        members);
    sum += membership_auc(picked(values, seen), picked(values, held));
    ++folds;
  });
  return sum / folds;
}

}  // namespace hetra::jobs
