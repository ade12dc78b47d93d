#include "diffs/folds.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "diffs/segment_grams.hpp"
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

std::uint64_t scrambled(std::uint64_t word) {
  word = (word ^ (word >> 32)) * 0x9e3779b97f4a7c15;
  return word ^ (word >> 29);
}

/// Zeros and the order of the columns do not count, since categories gain columns while a table is read.
template <class T>
std::uint64_t hash_of_row(BasicMatrixView<T> rows, Index row) {
  std::uint64_t sum = 0;
  for (Index j = 0; j < rows.columns; ++j) sum += scrambled(std::bit_cast<std::uint64_t>(rows(row, j) + 0.0));
  return scrambled(sum);
}

Index fold_of(std::uint64_t number) {
  return number % 30 == 0 ? Folds::kFew : static_cast<Index>(number % Folds::kThirds);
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

template <class T>
void Folds::add(const Job& job, BasicMatrixView<T> rows, const Segments& segments,
                std::span<const double> origin, Dealing dealing) {
  std::vector<Index> taken;
  for (Index s = 0; s < std::ssize(segments.domains); ++s) {
    if (segments.offsets[s] == segments.offsets[s + 1] || !takes(segments.domains[s])) continue;
    taken.push_back(s);
    domains.try_emplace(segments.domains[s]);
    make_room(rows.columns);
  }
  std::vector<Domain*> targets;
  std::vector<Index> order;
  std::vector<Index> offsets{0};
  std::array<std::vector<Index>, kCount> dealt;
  for (const Index s : taken) {
    if (!takes(segments.domains[s])) continue;
    Domain& domain = *targets.emplace_back(&domains.at(segments.domains[s]));
    if (domain.grams.rows() == 0) domain.grams = Matrix(kCount, rows.columns * rows.columns);
    // Each domain starts at another turn, so that a fold does not hold only first rows.
    std::uint64_t turn = stable_hash(segments.domains[s]) % 30 +
                         std::accumulate(domain.rows.begin(), domain.rows.end(), Index{0});
    for (Index at = segments.offsets[s]; at < segments.offsets[s + 1]; ++at) {
      const Index row = segments.row(at);
      dealt.at(fold_of(dealing == Dealing::InTurn ? turn++ : hash_of_row(rows, row))).push_back(row);
    }
    for (auto& fold : dealt) {
      order.insert(order.end(), fold.begin(), fold.end());
      offsets.push_back(std::ssize(order));
      fold.clear();
    }
  }
  Index done = 0;
  sum_segments(job, job.home(rows.location), centred_rows(rows, order, origin), offsets, done,
               [&](Index segment, Index count, std::span<const double> gram) {
                 Domain& domain = *targets[segment / kCount];
                 domain.rows.at(segment % kCount) += count;
                 add_to(domain.grams.row(segment % kCount), gram);
               });
}

template void Folds::add(const Job&, MatrixView, const Segments&, std::span<const double>, Dealing);
template void Folds::add(const Job&, FloatMatrixView, const Segments&, std::span<const double>, Dealing);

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
  while (ranks.total(std::ssize(domains)) > most_folded(width)) require_zeros(zeros_ + 1);
}

}  // namespace hetra::diffs
