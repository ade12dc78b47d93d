// The mixture's steps over the records of `DomainLikelihood`. domain_tasks.hpp says how tasks work.
//
// In a component, the part of a domain's response that Z explains is normal, or Student's t with nu degrees
// of freedom. With its rank r and its squared distance d from the centre, the log-density is, but for a
// constant,
//   -(log|L L'| + d) / 2      or      -(log|L L'| + (nu + r) log(1 + d / nu)) / 2.
// The score under t is the normal one times the weight (nu + r) / (nu + d), which is small for a far domain.
#pragma once

#include "shared/domain_tasks.hpp"

namespace hetra::backend {

/// Below exp(-60) a probability no longer counts, and its products would become slow denormals.
constexpr double kLeastLogShare = -60;
/// In log(1 - probability), it keeps a certain member's logarithm finite.
constexpr double kJustOverOne = 1 + 1e-12;

struct Tails {
  double degrees_of_freedom;  ///< nu; 0 stands for the normal distribution

  template <class Math, class Value>
  HETRA_HOST_DEVICE Value log_kernel(const Value& distance, const Value& rank) const {
    if (degrees_of_freedom == 0) return -0.5 * distance;
    return -0.5 * (degrees_of_freedom + rank) * Math::log(1.0 + distance / degrees_of_freedom);
  }

  template <class Value>
  HETRA_HOST_DEVICE Value weight(const Value& distance, const Value& rank) const {
    if (degrees_of_freedom == 0) return Value(1.0);
    return (degrees_of_freedom + rank) / (degrees_of_freedom + distance);
  }
};

/// Turns logarithms into shares with sum one, and returns the logarithm of their total.
template <class Math, class Team, class Value>
HETRA_HOST_DEVICE Value normalise(const Team& team, Value* shares, int count) {
  Value top = shares[0];
  for (int s = 1; s < count; ++s) top = Math::if_greater(shares[s], top, shares[s], top);
  team.wait();
  const Value lowest(+kLeastLogShare);
  team.each(count, [&](int s) {
    const Value gap = shares[s] - top;
    shares[s] = Math::exp(Math::if_greater(gap, lowest, gap, lowest));
  });
  team.wait();
  Value total(0.0);
  for (int s = 0; s < count; ++s) total += shares[s];
  team.wait();
  const Value inverse = 1.0 / total;
  team.each(count, [&](int s) { shares[s] *= inverse; });
  team.wait();
  return top + Math::log(total);
}

struct MixtureComponents {
  int q;
  int count;
  const double* centres;  ///< count x q
  /// For each, the multipliers of a record's start that give the squared distance, and then the log share.
  const double* weights;
  Tails tails;

  [[nodiscard]] HETRA_HOST_DEVICE int weights_each() const { return record_size(q) + 2; }

  /// Leaves each component's probability in `posterior` and its squared distance behind those, and returns
  /// the log-likelihood.
  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE Value weigh(const Team& team, const Value* record, Value* posterior) const {
    const int size = record_size(q);
    team.each(count, [&](int s) {
      const double* own = weights + s * weights_each();
      const Value sum = dot<Value>(record, own, size + 1);
      const Value distance = Math::if_greater(sum, Value(0.0), sum, Value(0.0));
      posterior[count + s] = distance;
      posterior[s] = own[size + 1] + tails.log_kernel<Math>(distance, record[size + kRecordRank]);
    });
    team.wait();
    return normalise<Math>(team, posterior, count) - 0.5 * record[size + kRecordLogDeterminant];
  }

  /// Entry i of the score b - A a at the centre a.
  template <class Value, class Centre>
  HETRA_HOST_DEVICE Value score(const Value* record, const Centre* centre, int i) const {
    Value rest = record[triangle(q) + i] - dot<Value>(record + triangle(i), centre, i + 1);
    for (int j = i + 1; j < q; ++j) rest -= record[triangle(j) + i] * centre[j];
    return rest;
  }
};

/// The E step. Adds the log-likelihood, and then for each component, with its probability r and the weight w
/// of the tails, r w A, r w b and r. If `detailed`, each of those is followed by the lower triangle of
/// r w score score' and by log(1 - r), and A comes at the very end.
struct MixtureSums {
  MixtureComponents components;
  bool detailed;

  [[nodiscard]] HETRA_HOST_DEVICE int stride() const {
    return record_size(components.q) + 1 + (detailed ? triangle(components.q) + 1 : 0);
  }
  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    return {0, likelihood_size(components.q), 2 * components.count + 2 * components.q,
            1 + components.count * stride() + (detailed ? triangle(components.q) : 0)};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* record, Value* work,
                             Value* sums) const {
    const int q = components.q;
    const int count = components.count;
    const int size = record_size(q);
    const Value one = record[size + kRecordOne];
    Value* score = work + 2 * count;
    Value* weighted = score + q;
    const Value log_likelihood = components.weigh<Math>(team, record, work);
    team.each(1, [&](int /*one*/) { sums[0] += one * log_likelihood; });
    for (int s = 0; s < count; ++s) {
      const Value weight = work[s] * components.tails.weight(work[count + s], record[size + kRecordRank]);
      Value* own = sums + (1 + s * stride());
      team.each(size, [&](int at) { own[at] += weight * record[at]; });
      team.each(1, [&](int /*one*/) { own[size] += one * work[s]; });
      if (!detailed) continue;
      team.each(q, [&](int i) {
        score[i] = components.score(record, components.centres + s * q, i);
        weighted[i] = weight * score[i];
      });
      team.wait();
      team.each_lower(q, [&](int i, int j) { own[size + 1 + triangle(i) + j] += weighted[i] * score[j]; });
      team.wait();
    }
    if (!detailed) return;
    team.each(count, [&](int s) { sums[(s + 1) * stride()] += one * Math::log(+kJustOverOne - work[s]); });
    team.each(triangle(q), [&](int at) { sums[1 + count * stride() + at] += record[at]; });
  }
};

/// Writes the most probable component (the first of equals), the squared distance from it, and
/// score' metric score there. Each component's probability follows.
struct MixtureAssignment {
  MixtureComponents components;
  const double* metric;  ///< q x q

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    return {0, likelihood_size(components.q), 2 * components.count + 2 * components.q, 3 + components.count};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* record, Value* work,
                             Value* out) const {
    const int q = components.q;
    const int count = components.count;
    Value* centre = work + 2 * count;
    Value* score = centre + q;
    components.weigh<Math>(team, record, work);
    Value label(0.0);
    Value distance(0.0);
    Value best(0.0);
    team.each(q, [&](int k) { centre[k] = Value(0.0); });
    for (int s = 0; s < count; ++s) {
      label = Math::if_greater(work[s], best, Value(static_cast<double>(s)), label);
      distance = Math::if_greater(work[s], best, work[count + s], distance);
      team.each(q, [&](int k) {
        centre[k] = Math::if_greater(work[s], best, Value(components.centres[s * q + k]), centre[k]);
      });
      best = Math::if_greater(work[s], best, work[s], best);
    }
    team.wait();
    team.each(q, [&](int k) { score[k] = components.score(record, centre, k); });
    team.wait();
    Value* weighted = centre;  // metric score, in the centre's place
    team.each(q, [&](int k) { weighted[k] = dot<Value>(score, metric + k * q, q); });
    team.wait();
    team.each(count, [&](int s) { out[3 + s] = work[s]; });
    team.each(1, [&](int /*one*/) {
      Value misfit(0.0);
      for (int k = 0; k < q; ++k) misfit += score[k] * weighted[k];
      out[0] = label;
      out[1] = distance;
      out[2] = misfit;
    });
  }
};

}  // namespace hetra::backend
