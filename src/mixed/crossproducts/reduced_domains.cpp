#include "mixed/crossproducts/reduced_domains.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/checks.hpp"
#include "core/staging.hpp"
#include "mixed/model/observations.hpp"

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

std::vector<double> residual_weights(const Eigen::VectorXd& global, Index varying_terms) {
  std::vector<double> weights(global.size() + varying_terms + 1);
  for (Index k = 0; k < global.size(); ++k) weights[k] = -global[k];
  weights.back() = 1;
  return weights;
}

Matrix ReducedLevels::sum(const backend::DomainSum& task, backend::Rows<const double> own_rows,
                          const backend::DomainSegments& segments) const {
  Matrix sums(std::ssize(segments.offsets) - 1, shape_of(task).outputs);
  if (own_size_ > 0) {
    const Output<> out(backend_, sums);
    backend_.sum_domains(task, own_rows, segments, out.data());
    out.fetch();
  }
  ranks().sum(sums);
  return sums;
}

Partition::Partition(backend::Backend& home, Communicator& ranks, std::span<const Index> labels)
    : backend(home) {
  std::unordered_map<Index, Index> place_of;
  std::vector<Index> distinct;
  for (const Index label : labels) {
    if (place_of.try_emplace(label).second) distinct.push_back(label);
  }
  place_of.clear();
  distinct = joined(ranks, distinct);
  std::ranges::sort(distinct);
  for (const Index label : distinct) place_of.try_emplace(label, std::ssize(place_of));

  subgroup_of.reserve(labels.size());
  for (const Index label : labels) subgroup_of.push_back(place_of[label]);
  GroupedRows grouped(subgroup_of, std::ssize(place_of));
  std::vector<double> counts(place_of.size());
  for (Index s = 0; s < std::ssize(counts); ++s) counts[s] = static_cast<double>(grouped[s].size());
  ranks.sum(counts);
  sizes.assign(counts.begin(), counts.end());
  offsets = std::move(grouped.starts);
  if (size() > 1) members = {backend, grouped.order};
}

Partition::Partition(const ReducedLevels& domains, std::span<const Index> labels)
    : Partition(domains.backend(), domains.ranks(), labels) {}

Partition::Partition(const ReducedLevels& domains)
    : backend(domains.backend()),
      sizes{domains.size()},
      subgroup_of(domains.own_size()),
      offsets{0, domains.own_size()} {}

ReducedDomains::ReducedDomains(const Job& job, backend::Backend& backend,
                               const std::shared_ptr<const DomainSet>& set)
    : ReducedLevels(job, backend, {set->sums->global(), set->sums->varying(), set->size()},
                    [&job, &backend, set](const Use& use) { set->in_parts(job, backend, use); }),
      set_(set),
      rows_(ranks().total(set->rows())),
      noise_log_determinant_(set->log_determinant()) {
  ranks().sum(std::span(&noise_log_determinant_, 1));
}

ReducedLevels::ReducedLevels(const Job& job, backend::Backend& backend, const Shape& shape,
                             std::function<void(const Use&)> grams)
    : job_(job),
      backend_(backend),
      grams_(std::move(grams)),
      own_size_(shape.own_levels),
      size_(ranks().total(own_size_)),
      p_(shape.global),
      q_(shape.varying),
      keeps_reduced_(!backend_.on_host() || own_size_ * reduction().shape().outputs <=
                                                std::min(kMostReducedValues, backend_.room<double>() / 2)),
      reduced_(backend_, keeps_reduced_ ? own_size_ * reduction().shape().outputs : 0) {
  Eigen::VectorXd total = Eigen::VectorXd::Zero(backend::triangle(static_cast<int>(p_ + q_ + 1)));
  grams_([&](backend::Rows<const double> part, Index first) {
    if (keeps_reduced_)
      backend_.map_domains(reduction(), part, reduced_.data() + first * reduction().shape().outputs);
    total += column_sums(backend_, part);
  });
  ranks().sum(std::span(total.data(), total.size()));
  total_ = unpack_symmetric(total.data(), p_ + q_ + 1);
  within_ = total_ - weighted(Dense::Zero(q_, q_), Partition(*this)).grams[0];
  // Z explains itself, and any column that is constant within domains: only rounding is left of those.
  for (Index k = 0; k < within_.rows(); ++k) {
    if (within_(k, k) > 1e-14 * total_(k, k) && (k < p_ || k == p_ + q_)) continue;
    within_.row(k).setZero();
    within_.col(k).setZero();
  }
}

backend::Whitening ReducedLevels::whitening(const double* ratio) const {
  return {static_cast<int>(p_), static_cast<int>(q_), ratio};
}

void ReducedLevels::in_reduced_parts(const Use& use) const {
  const Index size = reduction().shape().outputs;
  if (keeps_reduced_) return use(reduced_.rows(size), 0);
  std::optional<backend::Buffer<double>> part;
  grams_([&](backend::Rows<const double> grams, Index first) {
    if (!part) part.emplace(backend_, grams.count * size);
    backend_.map_domains(reduction(), grams, part->data());
    use({part->data(), grams.count, size}, first);
  });
}

Matrix ReducedLevels::sum_by_subgroup(const backend::DomainSum& task, const Partition& partition) const {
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
    if (partition.size() == 1) offsets.push_back(part.count);
    for (Index s = 0; s < partition.size() && partition.size() > 1; ++s) {
      for (; next[s] < partition.offsets[s + 1] && partition.members.data()[next[s]] < first + part.count;
           ++next[s])
        members.push_back(partition.members.data()[next[s]] - first);
      offsets.push_back(std::ssize(members));
    }
    backend_.sum_domains(task, part, {members.data(), offsets}, sums.data());
    as_dense(total) += as_dense(sums);
  });
  ranks().sum(total);
  return total;
}

ReducedLevels::Weighted ReducedLevels::weighted(const Dense& ratio, const Partition& partition) const {
  const Index width = p_ + q_ + 1;
  const Matrix sums =
      sum_by_subgroup(backend::WeightedGram{whitening(Input<>(backend_, view_of(ratio)).data())}, partition);
  Weighted result;
  for (Index s = 0; s < sums.rows(); ++s) {
    result.grams.push_back(unpack_symmetric(sums.row(s).data(), width));
    result.log_determinant += sums.row(s).back();
  }
  return result;
}

Dense ReducedLevels::score_spread(const Dense& ratio, const Partition& partition,
                                  const Matrix& middles) const {
  const Matrix sums =
      sum_by_subgroup(backend::ScoreSpread{whitening(Input<>(backend_, view_of(ratio)).data()),
                                           Input<>(backend_, middles).data()},
                      partition);
  Dense spread = Dense::Zero(q_, q_);
  for (Index s = 0; s < sums.rows(); ++s) spread += unpack_symmetric(sums.row(s).data(), q_);
  return spread;
}

void ReducedLevels::likelihoods(const Dense& ratio, double noise, const Eigen::VectorXd& global,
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

void ReducedLevels::predict_effects(const Dense& ratio, const Eigen::VectorXd& global, const Dense& centres,
                                    std::span<const Index> centre_of, const Dense& to_raw,
                                    const std::function<void(const Dense&, Index)>& use) const {
  const auto weights = residual_weights(global, q_);
  const Dense carried = product(to_raw, ratio);
  const Input<> residual(backend_, weights);
  const Input<> staged_centres(backend_, view_of(centres));
  const Input<> staged_ratio(backend_, view_of(ratio));
  const Input<> staged_carried(backend_, view_of(carried));
  const Buffer<Index> numbers(backend_, centre_of);
  const auto q = static_cast<int>(q_);
  // Each part from a GPU is a wait, so those are longer.
  const Index most =
      std::min<Index>(own_size_, 1 + (backend_.on_host() ? 1 << 18 : 1 << 23) / (q_ * (q_ + 1)));
  const Buffer<double> residuals(backend_, most * q_ * (q_ + 1));
  const Buffer<double> out(backend_, most * 2 * q_);
  in_reduced_parts([&](backend::Rows<const double> part, Index start) {
    for (Index first = start; first < start + part.count; first += most) {
      const Index count = std::min(most, start + part.count - first);
      run(backend_,
          backend::SubtractMeans{static_cast<int>(p_), q, part[first - start], residual.data(),
                                 staged_centres.data() + (centre_of.empty() ? first * q_ : 0),
                                 centre_of.empty() ? nullptr : numbers.data() + first, residuals.data()},
          count, q_);
      backend_.map_domains(backend::PredictEffects{{0, q, staged_ratio.data()}, staged_carried.data()},
                           {residuals.data(), count, q_ * (q_ + 1)}, out.data());
      use(fetched(backend_, {out.data(), count, 2 * q_}), first);
    }
  });
}

Matrix ReducedLevels::within_residuals(const Eigen::VectorXd& global) const {
  const auto weights = residual_weights(global, q_);
  const Input<> residual(backend_, weights);
  const backend::WithinResiduals task{static_cast<int>(p_), static_cast<int>(q_), residual.data()};
  Matrix found(own_size_, task.shape().outputs);
  grams_([&](backend::Rows<const double> grams, Index first) {
    const Output<> out(backend_, std::span(found.row(first).data(), grams.count * found.columns()));
    backend_.map_domains(task, grams, out.data());
    out.fetch();
  });
  return found;
}

}  // namespace hetra::diffs
