#include "mixed/crossproducts/folds.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "mixed/crossproducts/device_sums.hpp"
#include "mixed/crossproducts/segment_grams.hpp"
#include "support/hash.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

// A thousand domains or more tell a gain of about 1% from chance.
constexpr Index kMostFoldedDomains = 2048;
constexpr Index kMostFoldedBytes = Index{64} << 20;

Index most_folded(Index width) {
  return std::min(kMostFoldedDomains,
                  kMostFoldedBytes / (Folds::kCount * width * width * Index{sizeof(double)}));
}

// The last fold has one of so many lots.
constexpr std::uint64_t kLots = 30;

Index fold_of(std::uint64_t lot) {
  return lot % kLots == 0 ? Folds::kFew : static_cast<Index>(lot % Folds::kThirds);
}

/// For each of the chosen rows. From a GPU only the lot comes back, which is an eighth as much.
std::vector<std::uint64_t> hashes_of(const Job& job, const Source<>& rows, std::span<const Index> chosen) {
  backend::Backend& home = job.home(rows.location);
  if (home.on_host()) {
    std::vector<std::uint64_t> hashes(chosen.size());
    run(home, backend::HashRows{rows.picked(chosen.data()), rows.columns, hashes.data()}, std::ssize(chosen));
    return hashes;
  }
  std::vector<std::uint8_t> lots(chosen.size());
  const Index most = job.rows_at_once(sizeof(Index) + 1);
  for (Index first = 0; first < std::ssize(chosen); first += most) {
    const Index count = std::min(most, std::ssize(chosen) - first);
    const backend::Buffer<Index> numbers(home, chosen.subspan(first, count));
    const Output<std::uint8_t> out(home, std::span(lots).subspan(first, count));
    run(home, backend::HashRows{rows.picked(numbers.data()), rows.columns, nullptr, out.data(), kLots},
        count);
    out.fetch();
  }
  return {lots.begin(), lots.end()};
}

/// Gives the second and later of equal hashes others.
void part_repeats(std::span<std::uint64_t> hashes, const std::string& domain) {
  std::vector<std::pair<std::uint64_t, std::uint64_t*>> sorted;
  for (std::uint64_t& hash : hashes) sorted.emplace_back(hash, &hash);
  std::ranges::sort(sorted);
  for (std::size_t k = 1; k < sorted.size(); ++k) {
    if (sorted[k].first == sorted[k - 1].first)
      *sorted[k].second = backend::HashRows::scrambled(*sorted[k - 1].second + 1);
  }
  // Equal rows of two domains part too.
  const std::uint64_t start = stable_hash(domain);
  for (std::uint64_t& hash : hashes) hash = backend::HashRows::scrambled(hash + start);
}

}  // namespace

bool Folds::takes(const std::string& name) const { return std::countl_zero(stable_hash(name)) >= zeros_; }

void Folds::require_zeros(int zeros) {
  zeros_ = zeros;
  std::erase_if(domains, [&](const auto& entry) { return !takes(entry.first); });
}

void Folds::make_room(Index width) {
  while (std::ssize(domains) > most_folded(width)) require_zeros(zeros_ + 1);
}

void Folds::add(const Job& job, backend::Backend& backend, const Source<>& values, const Segments& segments,
                const Rows& rows, Repeats repeats) {
  std::vector<Index> taken;
  for (Index s = 0; s < std::ssize(segments.domains); ++s) {
    if (segments.offsets[s] == segments.offsets[s + 1] || !takes(segments.domains[s])) continue;
    taken.push_back(s);
    domains.try_emplace(segments.domains[s]);
    make_room(values.columns);
  }
  std::erase_if(taken, [&](Index s) { return !takes(segments.domains[s]); });
  std::vector<Index> places;
  for (const Index s : taken) {
    for (Index at = segments.offsets[s]; at < segments.offsets[s + 1]; ++at)
      places.push_back(segments.row(at));
  }
  auto hashes = hashes_of(job, values, places);
  places.clear();
  std::vector<Domain*> targets;
  std::vector<Index> offsets{0};
  for (const Index s : taken) {
    Domain& domain = *targets.emplace_back(&domains.at(segments.domains[s]));
    if (domain.grams.rows() == 0) domain.grams = Matrix(kCount, values.columns * values.columns);
    const auto own = std::span(hashes).subspan(offsets.back(), segments.offsets[s + 1] - segments.offsets[s]);
    if (repeats == Repeats::Apart) part_repeats(own, segments.domains[s]);
    std::ranges::transform(own, own.begin(), fold_of);
    for (std::uint64_t fold = 0; fold < kCount; ++fold) {
      for (Index k = 0; k < std::ssize(own); ++k) {
        if (own[k] == fold) places.push_back(segments.offsets[s] + k);
      }
      offsets.push_back(std::ssize(places));
    }
  }
  Index done = 0;
  sum_segments(job, backend, rows(places), offsets, done,
               [&](Index segment, Index count, std::span<const double> gram) {
                 Domain& domain = *targets[segment / kCount];
                 domain.rows.at(segment % kCount) += count;
                 add_to(domain.grams.row(segment % kCount), gram);
               });
}

void Folds::add(const std::string& name, std::span<const DomainSums::Part> thirds, Index width) {
  if (thirds.empty() || !takes(name)) return;
  Domain& domain = domains[name];
  if (domain.grams.rows() == 0) domain.grams = Matrix(kCount, width * width);
  for (Index third = 0; third < kThirds; ++third) {
    domain.rows.at(third) += thirds[third].rows;
    add_to(domain.grams.row(third), thirds[third].gram);
  }
  make_room(width);
}

std::vector<DomainSums::Part> Folds::thirds_of(const std::string& name) const {
  const auto found = domains.find(name);
  if (found == domains.end()) return {};
  const auto& [rows, grams] = found->second;
  std::vector<DomainSums::Part> thirds;
  thirds.reserve(kThirds);
  for (Index third = 0; third < kThirds; ++third)
    thirds.push_back({rows.at(third), {grams.row(third).begin(), grams.row(third).end()}});
  thirds[0].rows += rows[kFew];
  add_to(thirds[0].gram, grams.row(kFew));
  return thirds;
}

void Folds::share_out(Communicator& ranks, Index width) {
  require_zeros(std::ranges::max(all_values(ranks, zeros_)));
  std::vector<std::string> parts(ranks.size());
  for (const auto& [name, domain] : std::exchange(domains, {})) {
    for (Index fold = 0; fold < kCount; ++fold)
      pack_all(parts[ranks.owner(name)], name, fold, domain.rows.at(fold), domain.grams.row(fold));
  }
  for (const std::string& part : ranks.exchange(std::move(parts))) {
    for (Unpacker from(part); from.has_more();) {
      Domain& domain = domains[from.take<std::string>()];
      if (domain.grams.rows() == 0) domain.grams = Matrix(kCount, width * width);
      const auto fold = from.take<Index>();
      domain.rows.at(fold) += from.take<Index>();
      add_to(domain.grams.row(fold), from.take<std::vector<double>>());
    }
  }
  agree(ranks, width);
}

void Folds::agree(Communicator& ranks, Index width) {
  require_zeros(std::ranges::max(all_values(ranks, zeros_)));
  while (ranks.total(std::ssize(domains)) > most_folded(width)) require_zeros(zeros_ + 1);
}

}  // namespace hetra::diffs
