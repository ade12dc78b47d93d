#include "mixed/crossproducts/domain_set.hpp"

#include <algorithm>
#include <numeric>

#include "core/staging.hpp"
#include "support/packet.hpp"
#include "support/random.hpp"

namespace hetra::diffs {
namespace {

// So that a GPU holds only a part of the Gram matrices at a time.
constexpr Index kDomainsInPart = 65'536;
// The CPU's parts are shorter, so that what is made of one stays in the cache.
constexpr Index kValuesInHostPart = 1 << 20;

}  // namespace

DomainSet DomainSet::all(const Sums& sums) {
  DomainSet set{&sums, std::vector<Index>(sums.size()), {}};
  std::iota(set.chosen.begin(), set.chosen.end(), 0);
  return set;
}

DomainSet DomainSet::sample(Communicator& ranks, Index count, std::uint64_t seed) const {
  const std::uint64_t multiplier = random_stream(seed, 0)() | 1;
  std::vector<std::pair<std::uint64_t, Index>> keyed(size());
  for (Index i = 0; i < size(); ++i) keyed[i] = {stable_hash(name(i)) * multiplier, chosen[i]};
  std::vector<std::uint64_t> keys(std::min(count, size()));
  std::partial_sort(keyed.begin(), keyed.begin() + std::ssize(keys), keyed.end());
  for (std::size_t k = 0; k < keys.size(); ++k) keys[k] = keyed[k].first;
  auto all = joined(ranks, keys);
  const auto last = all.begin() + std::min(count, std::ssize(all)) - 1;
  std::nth_element(all.begin(), last, all.end());
  DomainSet set{sums, {}, {}};
  for (std::size_t k = 0; k < keys.size() && keys[k] <= *last; ++k) set.chosen.push_back(keyed[k].second);
  return set;
}

DomainSet DomainSet::where(const std::function<bool(Index)>& keep) const {
  DomainSet set{sums, {}, {}};
  for (Index i = 0; i < size(); ++i) {
    if (!keep(i)) continue;
    set.chosen.push_back(chosen[i]);
    if (!weights.empty()) set.weights.push_back(weights[i]);
  }
  return set;
}

Index DomainSet::rows() const {
  Index rows = 0;
  for (const Index domain : chosen) rows += sums->rows[domain];
  return rows;
}

std::vector<Index> DomainSet::pick(std::span<const Index> labels) const {
  std::vector<Index> own;
  own.reserve(size());
  for (const Index domain : chosen) own.push_back(labels[domain]);
  return own;
}

Dense DomainSet::own_total() const {
  Eigen::VectorXd total = Eigen::VectorXd::Zero(sums->gram_size());
  // Two levels of summation keep the rounding of a million terms small.
  for (Index first = 0; first < size(); first += 1024) {
    Eigen::VectorXd part = Eigen::VectorXd::Zero(total.size());
    for (Index i = first; i < std::min(first + 1024, size()); ++i)
      part += (weights.empty() ? 1 : weights[i]) * as_vector(sums->grams.row(chosen[i]));
    total += part;
  }
  return unpack_symmetric(total.data(), sums->width());
}

double DomainSet::log_determinant() const {
  double sum = 0;
  for (std::size_t i = 0; i < chosen.size() && !sums->log_determinants.empty(); ++i)
    sum += sums->log_determinants[chosen[i]];
  return sum;
}

void DomainSet::in_parts(const Job& job, backend::Backend& backend,
                         const std::function<void(backend::Rows<const double>, Index)>& use) const {
  const Matrix& grams = sums->grams;
  const bool is_in_place = weights.empty() && size() == sums->size() && std::ranges::is_sorted(chosen);
  const Index most = std::min(
      backend.on_host() ? backend::round_up(1 + kValuesInHostPart / grams.columns(), 1024) : kDomainsInPart,
      job.rows_at_once(grams.columns() * Index{sizeof(double)}));
  Matrix copy(is_in_place ? 0 : std::min(most, size()), grams.columns());
  for (Index first = 0; first < size(); first += most) {
    const Index count = std::min(most, size() - first);
    for (Index i = 0; !is_in_place && i < count; ++i) {
      const double weight = weights.empty() ? 1 : weights[first + i];
      as_dense(copy).row(i) = weight * as_dense(grams).row(chosen[first + i]);
    }
    use(Input<>(backend,
                is_in_place ? MatrixView(grams).slice(first, count) : MatrixView(copy).slice(0, count))
            .rows(),
        first);
  }
}

}  // namespace hetra::diffs
