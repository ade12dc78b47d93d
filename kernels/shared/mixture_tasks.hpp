// The mixture's steps over the records of `DomainLikelihood`. domain_tasks.hpp says how tasks work.
#pragma once

#include "shared/domain_tasks.hpp"

namespace hetra::backend {

struct MixtureComponents {
  int q;
  int count;
  const double* centres;  ///< count x q
  const double* weights;  ///< for each, the multipliers of a record that give log(share * likelihood)

  /// Leaves each component's probability in `posterior`, and returns the log-likelihood.
  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE Value weigh(const Team& team, const Value* record, Value* posterior) const {
    const int size = likelihood_size(q);
    team.each(count, [&](int s) { posterior[s] = dot<Value>(record, weights + s * size, size); });
    team.wait();
    Value top = posterior[0];
    for (int s = 1; s < count; ++s) top = Math::if_greater(posterior[s], top, posterior[s], top);
    team.wait();
    // Below exp(-60) a probability no longer counts, and its products would become slow denormals.
    const Value lowest(-60.0);
    team.each(count, [&](int s) {
      const Value gap = posterior[s] - top;
      posterior[s] = Math::exp(Math::if_greater(gap, lowest, gap, lowest));
    });
    team.wait();
    Value total(0.0);
    for (int s = 0; s < count; ++s) total += posterior[s];
    team.wait();
    const Value inverse = 1.0 / total;
    team.each(count, [&](int s) { posterior[s] *= inverse; });
    team.wait();
    return top + Math::log(total);
  }

  /// Entry i of the score b - A a at the centre a.
  template <class Value, class Centre>
  HETRA_HOST_DEVICE Value score(const Value* record, const Centre* centre, int i) const {
    Value rest = record[triangle(q) + i] - dot<Value>(record + triangle(i), centre, i + 1);
    for (int j = i + 1; j < q; ++j) rest -= record[triangle(j) + i] * centre[j];
    return rest;
  }
};

/// The E step. Adds the log-likelihood, and then for each component its probability r times the record. If
/// `detailed`, each of those is followed by the lower triangle of r score score', and by log(1 - r).
struct MixtureSums {
  MixtureComponents components;
  bool detailed;

  [[nodiscard]] HETRA_HOST_DEVICE int stride() const {
    return likelihood_size(components.q) + (detailed ? triangle(components.q) + 1 : 0);
  }
  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    return {0, likelihood_size(components.q), components.count + 2 * components.q,
            1 + components.count * stride()};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* record, Value* work,
                             Value* sums) const {
    const int q = components.q;
    const int size = likelihood_size(q);
    const Value one = record[size - 1];
    Value* score = work + components.count;
    Value* weighted = score + q;
    const Value log_likelihood = components.weigh<Math>(team, record, work);
    team.each(1, [&](int /*one*/) { sums[0] += one * log_likelihood; });
    for (int s = 0; s < components.count; ++s) {
      const Value posterior = work[s];
      Value* own = sums + (1 + s * stride());
      team.each(size, [&](int at) { own[at] += posterior * record[at]; });
      if (!detailed) continue;
      team.each(q, [&](int i) {
        score[i] = components.score(record, components.centres + s * q, i);
        weighted[i] = posterior * score[i];
      });
      team.wait();
      team.each_lower(q, [&](int i, int j) { own[size + triangle(i) + j] += weighted[i] * score[j]; });
      team.wait();
    }
    // The small addend keeps a certain member's logarithm finite.
    team.each(detailed ? components.count : 0,
              [&](int s) { sums[(s + 1) * stride()] += one * Math::log((1.0 + 1e-12) - work[s]); });
  }
};

/// Writes the most probable component (the first of equals), its probability, and score' metric score there.
struct MixtureAssignment {
  MixtureComponents components;
  const double* metric;  ///< q x q

  [[nodiscard]] HETRA_HOST_DEVICE TaskShape shape() const {
    return {0, likelihood_size(components.q), components.count + 2 * components.q, 3};
  }

  template <class Math, class Team, class Value>
  HETRA_HOST_DEVICE void run(const Team& team, Index /*segment*/, const Value* record, Value* work,
                             Value* out) const {
    const int q = components.q;
    Value* centre = work + components.count;
    Value* score = centre + q;
    components.weigh<Math>(team, record, work);
    Value label(0.0);
    Value best(0.0);
    team.each(q, [&](int k) { centre[k] = Value(0.0); });
    for (int s = 0; s < components.count; ++s) {
      label = Math::if_greater(work[s], best, Value(static_cast<double>(s)), label);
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
    team.each(1, [&](int /*one*/) {
      Value misfit(0.0);
      for (int k = 0; k < q; ++k) misfit += score[k] * weighted[k];
      out[0] = label;
      out[1] = best;
      out[2] = misfit;
    });
  }
};

}  // namespace hetra::backend
