#include "diffs/reduced_domains.hpp"

#include <numeric>
#include <unordered_map>

#include "core/checks.hpp"
#include "core/staging.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// The Gram matrices go to a GPU in parts of at most this many domains, so that it holds only their reduced
// form.
constexpr Index kPart = 65'536;

Matrix chosen_grams(const Summaries& summaries, std::span<const Index> chosen) {
  Matrix grams(0, summaries.grams().columns());
  for (const Index domain : chosen) grams.append_row(summaries.grams().row(domain));
  return grams;
}

Index chosen_rows(const Summaries& summaries, std::span<const Index> chosen) {
  Index rows = 0;
  for (const Index domain : chosen) rows += summaries.rows()[domain];
  return rows;
}

}  // namespace

Index count_domains(Communicator& ranks, const Summaries& summaries) {
  require(ranks.size() == 1 || summaries.is_shared_out(),
          "with several ranks, share the summaries out before a fit");
  require_agreement(ranks, "terms", summaries.terms().global, summaries.terms().varying);
  const Index count = ranks.total(summaries.domains());
  if (count == 0) throw DataError("there are no rows to fit");
  return count;
}

Dense total_gram(Communicator& ranks, const Matrix& grams) {
  const auto width = static_cast<Index>(std::lround(std::sqrt(grams.columns())));
  Dense total = Dense::Zero(width, width);
  // Two levels of summation keep the rounding of a million terms small.
  for (Index first = 0; first < grams.rows(); first += 1024) {
    Dense part = Dense::Zero(width, width);
    for (Index i = first; i < std::min(first + 1024, grams.rows()); ++i)
      part += Eigen::Map<const Dense>(grams.row(i).data(), width, width);
    total += part;
  }
  ranks.sum(std::span(total.data(), total.size()));
  return total;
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
  for (const Index label : joined(domains.ranks(), distinct))
    place_of.try_emplace(label, std::ssize(place_of));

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

ReducedDomains::ReducedDomains(const Job& job, const Summaries& summaries)
    : ReducedDomains(job, job.backend(), summaries.terms(), summaries.grams(), summaries.total_rows()) {}

ReducedDomains::ReducedDomains(const Job& job, const Summaries& summaries, std::span<const Index> chosen)
    : ReducedDomains(job, std::ssize(chosen) < kLeastDomainsForGpu ? job.host() : job.backend(),
                     summaries.terms(), chosen_grams(summaries, chosen), chosen_rows(summaries, chosen)) {}

ReducedDomains::ReducedDomains(const Job& job, backend::Backend& backend, const Terms& terms,
                               const Matrix& grams, Index rows)
    : backend_(backend),
      ranks_(job.ranks()),
      own_size_(grams.rows()),
      size_(ranks_.total(own_size_)),
      rows_(ranks_.total(rows)),
      p_(std::ssize(terms.global)),
      q_(std::ssize(terms.varying)),
      reduced_(backend_, own_size_ * q_ * (p_ + q_ + 1)),
      total_(total_gram(ranks_, grams)) {
  const backend::ReduceGram task{static_cast<int>(p_), static_cast<int>(q_)};
  const Index most = std::min(kPart, job.rows_at_once(grams.columns() * static_cast<Index>(sizeof(double))));
  for (Index first = 0; first < own_size_; first += most) {
    const Input<> part(backend_, MatrixView(grams).slice(first, std::min(most, own_size_ - first)));
    backend_.map_domains(task, part.rows(), reduced_.data() + first * task.shape().outputs);
  }
  within_ = total_ - weighted(Dense::Zero(q_, q_), Partition(*this, std::vector<Index>(own_size_))).grams[0];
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

ReducedDomains::Weighted ReducedDomains::weighted(const Dense& ratio, const Partition& partition) const {
  const Index width = p_ + q_ + 1;
  const Matrix sums = sum(backend::WeightedGram{whitening(Input<>(backend_, view_of(ratio)).data())},
                          reduced_.rows(q_ * width), {partition.members.data(), partition.offsets});
  Weighted result;
  for (Index s = 0; s < sums.rows(); ++s) {
    result.grams.push_back(unpack_symmetric(sums.row(s).data(), width));
    result.log_determinant += sums.row(s).back();
  }
  return result;
}

Dense ReducedDomains::score_spread(const Dense& ratio, const Partition& partition,
                                   const Matrix& middles) const {
  const Matrix sums = sum(backend::ScoreSpread{whitening(Input<>(backend_, view_of(ratio)).data()),
                                               Input<>(backend_, middles).data()},
                          reduced_.rows(q_ * (p_ + q_ + 1)), {partition.members.data(), partition.offsets});
  Dense spread = Dense::Zero(q_, q_);
  for (Index s = 0; s < sums.rows(); ++s) spread += unpack_symmetric(sums.row(s).data(), q_);
  return spread;
}

void ReducedDomains::likelihoods(const Dense& ratio, double noise, const Eigen::VectorXd& global,
                                 double* records) const {
  if (own_size_ == 0) return;
  std::vector<double> residual(p_ + q_ + 1);
  for (Index k = 0; k < p_; ++k) residual[k] = -global[k];
  residual.back() = 1;
  backend_.map_domains(backend::DomainLikelihood{whitening(Input<>(backend_, view_of(ratio)).data()),
                                                 Input<>(backend_, residual).data(), 1 / noise},
                       reduced_.rows(q_ * (p_ + q_ + 1)), records);
}

}  // namespace hetra::diffs
