#include "mixed/solver/reduced_domains.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/checks.hpp"
#include "core/staging.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// Reduced forms take as much room as the summaries. Past this many values, which is 256 MiB, the host makes
// them anew in each pass, and a pass takes about twice as long.
constexpr Index kMostReducedValues = Index{1} << 25;

}  // namespace

Index count_domains(Communicator& ranks, const Summaries& summaries) {
  require(ranks.size() == 1 || summaries.is_shared_out(),
          "with several ranks, share the summaries out before a fit");
  require_agreement(ranks, "terms", summaries.terms().global, summaries.terms().varying);
  const Index count = ranks.total(summaries.domains());
  if (count == 0) throw DataError("there are no rows to fit");
  return count;
}

Index varying_intercept(const Sums& sums, const Dense& total, Index rows) {
  if (!sums.log_determinants.empty() || sums.intercept >= 0) return sums.intercept;
  for (Index k = 0; k < sums.varying(); ++k) {
    if (is_intercept(total(sums.global() + k, sums.global() + k), rows)) return k;
  }
  return -1;
}

std::vector<double> residual_weights(const Eigen::VectorXd& global, Index varying_terms) {
  std::vector<double> weights(global.size() + varying_terms + 1);
  for (Index k = 0; k < global.size(); ++k) weights[k] = -global[k];
  weights.back() = 1;
  return weights;
}

Matrix ReducedDomains::sum(const backend::DomainSum& task, backend::Rows<const double> own_rows,
                           const backend::DomainSegments& segments) const {
  Matrix sums(std::ssize(segments.offsets) - 1, shape_of(task).outputs);
  if (own_size_ > 0) {
    const Output<> out(backend_, sums);
    backend_.sum_domains(task, own_rows, segments, out.data());
    out.fetch();
  }
  ranks_.sum(sums);
  return sums;
}

Partition::Partition(const ReducedDomains& domains, std::span<const Index> labels)
    : members(domains.backend(), 0) {
  std::unordered_map<Index, Index> place_of;
  std::vector<Index> distinct;
  for (const Index label : labels) {
    if (place_of.try_emplace(label).second) distinct.push_back(label);
  }
  place_of.clear();
  distinct = joined(domains.ranks(), distinct);
  std::ranges::sort(distinct);
  for (const Index label : distinct) place_of.try_emplace(label, std::ssize(place_of));

  std::vector<double> counts(place_of.size());
  for (const Index label : labels) ++counts[subgroup_of.emplace_back(place_of[label])];
  offsets.assign(counts.size() + 1, 0);
  std::partial_sum(counts.begin(), counts.end(), offsets.begin() + 1);
  domains.ranks().sum(counts);
  sizes.assign(counts.begin(), counts.end());
  auto next = offsets;
  std::vector<Index> grouped(labels.size());
  for (Index i = 0; i < std::ssize(labels); ++i) grouped[next[subgroup_of[i]]++] = i;
  members = backend::Buffer(domains.backend(), grouped);
}

Partition::Partition(const ReducedDomains& domains)
    : Partition(domains, std::vector<Index>(domains.own_size())) {}

ReducedDomains::ReducedDomains(const Job& job, backend::Backend& backend, DomainSet set)
    : job_(job),
      set_(std::move(set)),
      backend_(backend),
      ranks_(job.ranks()),
      own_size_(set_.size()),
      size_(ranks_.total(own_size_)),
      rows_(ranks_.total(set_.rows())),
      p_(sums().global()),
      q_(sums().varying()),
      keeps_reduced_(!backend_.on_host() || own_size_ * reduction().shape().outputs <=
                                                std::min(kMostReducedValues, backend_.room<double>() / 2)),
      reduced_(backend_, keeps_reduced_ ? own_size_ * reduction().shape().outputs : 0),
      total_(set_.total(ranks_)) {
  if (keeps_reduced_) {
    set_.in_parts(job, backend_, [&](backend::Rows<const double> grams, Index first) {
      backend_.map_domains(reduction(), grams, reduced_.data() + first * reduction().shape().outputs);
    });
  }
  if (!sums().log_determinants.empty()) {
    for (const Index domain : set_.chosen) serial_log_determinant_ += sums().log_determinants[domain];
  }
  ranks_.sum(std::span(&serial_log_determinant_, 1));
  within_ = total_ - weighted(Dense::Zero(q_, q_), Partition(*this)).grams[0];
  // Z explains itself, and any column that is constant within domains: only rounding is left of those.
  for (Index k = 0; k < within_.rows(); ++k) {
    if (within_(k, k) > 1e-14 * total_(k, k) && (k < p_ || k == p_ + q_)) continue;
    within_.row(k).setZero();
    within_.col(k).setZero();
  }
}

backend::Whitening ReducedDomains::whitening(const double* ratio) const {
  return {static_cast<int>(p_), static_cast<int>(q_), ratio};
}

void ReducedDomains::in_reduced_parts(
    const std::function<void(backend::Rows<const double>, Index)>& use) const {
  const Index size = reduction().shape().outputs;
  if (keeps_reduced_) return use(reduced_.rows(size), 0);
  std::optional<backend::Buffer<double>> part;
  set_.in_parts(job_, backend_, [&](backend::Rows<const double> grams, Index first) {
    if (!part) part.emplace(backend_, grams.count * size);
    backend_.map_domains(reduction(), grams, part->data());
    use({part->data(), grams.count, size}, first);
  });
}

Matrix ReducedDomains::sum_by_subgroup(const backend::DomainSum& task, const Partition& partition) const {
  if (keeps_reduced_)
    return sum(task, reduced_.rows(reduction().shape().outputs),
               {partition.members.data(), partition.offsets});
  Matrix total(partition.size(), shape_of(task).outputs);
  Matrix sums = total;
  // Each subgroup's members rise, so those of a part follow those of the last.
  auto next = partition.offsets;
  in_reduced_parts([&](backend::Rows<const double> part, Index first) {
    std::vector<Index> members;
    std::vector<Index> offsets{0};
    for (Index s = 0; s < partition.size(); ++s) {
      for (; next[s] < partition.offsets[s + 1] && partition.members.data()[next[s]] < first + part.count;
           ++next[s])
        members.push_back(partition.members.data()[next[s]] - first);
      offsets.push_back(std::ssize(members));
    }
    backend_.sum_domains(task, part, {members.data(), offsets}, sums.data());
    as_dense(total) += as_dense(sums);
  });
  ranks_.sum(total);
  return total;
}

ReducedDomains::Weighted ReducedDomains::weighted(const Dense& ratio, const Partition& partition) const {
  const Index width = p_ + q_ + 1;
  const Matrix sums =
      sum_by_subgroup(backend::WeightedGram{whitening(Input<>(backend_, view_of(ratio)).data())}, partition);
  Weighted result{{}, serial_log_determinant_};
  for (Index s = 0; s < sums.rows(); ++s) {
    result.grams.push_back(unpack_symmetric(sums.row(s).data(), width));
    result.log_determinant += sums.row(s).back();
  }
  return result;
}

Dense ReducedDomains::score_spread(const Dense& ratio, const Partition& partition,
                                   const Matrix& middles) const {
  const Matrix sums =
      sum_by_subgroup(backend::ScoreSpread{whitening(Input<>(backend_, view_of(ratio)).data()),
                                           Input<>(backend_, middles).data()},
                      partition);
  Dense spread = Dense::Zero(q_, q_);
  for (Index s = 0; s < sums.rows(); ++s) spread += unpack_symmetric(sums.row(s).data(), q_);
  return spread;
}

void ReducedDomains::likelihoods(const Dense& ratio, double noise, const Eigen::VectorXd& global,
                                 double* records) const {
  if (own_size_ == 0) return;
  const auto residual = residual_weights(global, q_);
  const Input<> staged_ratio(backend_, view_of(ratio));
  const Input<> staged_residual(backend_, residual);
  const backend::DomainLikelihood task{whitening(staged_ratio.data()), staged_residual.data(), 1 / noise};
  in_reduced_parts([&](backend::Rows<const double> part, Index first) {
    backend_.map_domains(task, part, records + first * task.shape().outputs);
  });
}

Matrix ReducedDomains::within_residuals(const Eigen::VectorXd& global) const {
  const auto weights = residual_weights(global, q_);
  const Input<> residual(backend_, weights);
  const backend::WithinResiduals task{static_cast<int>(p_), static_cast<int>(q_), residual.data()};
  Matrix found(own_size_, task.shape().outputs);
  set_.in_parts(job_, backend_, [&](backend::Rows<const double> grams, Index first) {
    const Output<> out(backend_, std::span(found.row(first).data(), grams.count * found.columns()));
    backend_.map_domains(task, grams, out.data());
    out.fetch();
  });
  return found;
}

}  // namespace hetra::diffs
