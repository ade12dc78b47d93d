// The operations on many small regressions.
#include <algorithm>
#include <array>
#include <numeric>

#include "check/probes.hpp"

namespace hetra::backend::check {
namespace {

/// The lower triangles of some squares.
std::vector<double> packed(const std::vector<double>& squares, int width) {
  std::vector<double> lower;
  for (Index at = 0; at < std::ssize(squares); ++at) {
    if (at % width <= at / width % width) lower.push_back(squares[at]);
  }
  return lower;
}

/// With zeros where U has them, below the diagonal of its q varying columns.
std::vector<double> as_reduced(std::vector<double> squares, int q) {
  const Index width = 2 * q + 1;
  for (Index at = 0; at < std::ssize(squares); ++at) {
    const Index row = at / width % width;
    if (row < q && at % width >= q && at % width < q + row) squares[at] = 0;
  }
  return squares;
}

/// Inputs for a task with q varying terms and as many global ones. The start of a row serves as a domain's
/// reduced form or as its likelihood record.
class TaskInputs {
 public:
  static constexpr int kComponents = 2;
  static constexpr Tails kTails{5};

  TaskInputs(Backend& backend, int q)
      : q_(q),
        width_(2 * q + 1),
        // Several blocks of small teams, or a few large domains.
        domains_(std::clamp(600 / (q * q), 2, 131)),
        grams_(backend, packed(numbers_.definite(domains_, width_), width_)),
        rows_(backend, as_reduced(numbers_.definite(domains_, width_), q)),
        ratio_(backend, numbers_.definite(1, q)),
        middles_(backend, numbers_.definite(2, width_)),
        centres_(backend, numbers_.between(-1, 1, Index{kComponents} * (q + 1))),
        // So small that no component is certain.
        weights_(backend,
                 numbers_.between(-0.5 / width_, 0.5 / width_, Index{kComponents} * likelihood_size(q))) {}

  [[nodiscard]] Index domains() const { return domains_; }
  [[nodiscard]] Rows<const double> rows(bool are_grams) const {
    return are_grams ? grams_.rows(triangle(width_)) : rows_.rows(Index{width_} * width_);
  }
  [[nodiscard]] DomainMap map(std::size_t variant) const { return map_task(variant, q_, pointers()); }
  [[nodiscard]] DomainSum sum(std::size_t variant) const { return sum_task(variant, q_, pointers()); }

  /// The fewest terms that give the task at least the cells that were asked for.
  static int terms_for(const Usage& usage) {
    const auto cells = [&](int q) {
      return usage.operation == Operation::MapDomains ? shape_of(map_task(usage.variant, q, {})).cells()
                                                      : shape_of(sum_task(usage.variant, q, {})).cells();
    };
    int q = 1;
    while (cells(q) < usage.size) ++q;
    return q;
  }

 private:
  struct Pointers {
    const double *ratio, *middles, *centres, *weights;
  };

  [[nodiscard]] Pointers pointers() const {
    return {ratio_.data(), middles_.data(), centres_.data(), weights_.data()};
  }

  static DomainMap map_task(std::size_t variant, int q, const Pointers& at) {
    const std::array<DomainMap, std::variant_size_v<DomainMap>> tasks{
        ReduceGram{q, q}, DomainLikelihood{{q, q, at.ratio}, at.middles, 0.5},
        MixtureAssignment{{q, kComponents, at.centres, at.weights, kTails}, at.ratio},
        WithinResiduals{q, q, at.middles}, PredictEffects{{0, q, at.ratio}, at.ratio}};
    return tasks.at(variant);
  }

  static DomainSum sum_task(std::size_t variant, int q, const Pointers& at) {
    const std::array<DomainSum, std::variant_size_v<DomainSum>> tasks{
        WeightedGram{{q, q, at.ratio}}, ScoreSpread{{q, q, at.ratio}, at.middles},
        MixtureSums{{q, kComponents, at.centres, at.weights, kTails}, true},
        MixtureInformation{{q, q, at.middles}, at.ratio, at.ratio, kComponents, at.centres, kTails, 0.5}};
    return tasks.at(variant);
  }

  Numbers numbers_;
  int q_, width_;
  Index domains_;
  Buffer<double> grams_, rows_, ratio_, middles_, centres_, weights_;
};

}  // namespace

// The last segment is long enough for a GPU to cut it up.
Answers probe_segment_gram(Backend& backend, const Usage& usage) {
  constexpr std::array<Index, 4> kOffsets{0, 3, 3, 1030};
  const Index width = usage.size;
  const Buffer rows(backend, Numbers().between(-1, 1, kOffsets.back() * width));
  const Buffer<double> grams(backend, 3 * width * width);
  backend.segment_gram(rows.rows(width), kOffsets, grams.data());
  return {grams.to_host()};
}

Answers probe_domain_gls(Backend& backend, const Usage& usage) {
  constexpr Index kDomains = 3;
  const Index terms = usage.size;
  const Index q = ceil_div(terms, 2);
  Numbers numbers;
  const Buffer grams(backend, numbers.definite(kDomains, terms + 1));
  // Without effects, an error in the inverse is not lost beside them.
  const Buffer effects(backend, numbers.between(0, 0, q * q));
  const Buffer<double> coefficients(backend, kDomains * terms);
  const Buffer<double> covariances(backend, kDomains * q * q);
  const Buffer<std::int32_t> dependent(backend, kDomains);
  backend.domain_gls({grams.data(), kDomains, terms - q, q, 1.5, effects.data()},
                     {coefficients.data(), covariances.data(), dependent.data()});
  return {coefficients.to_host(), covariances.to_host(), as_doubles(dependent)};
}

Answers probe_pair_distances(Backend& backend, const Usage& usage) {
  const Index q = usage.size;
  const Index domains = q <= 4 ? 35 : (q <= 24 ? 6 : 3);
  const Index leading = std::max<Index>(2, domains - 2);
  Numbers numbers;
  const Buffer estimates(backend, numbers.between(-1, 1, domains * q));
  const Buffer covariances(backend, numbers.definite(domains, q));
  const Buffer<double> out(backend, leading_pair_count(leading, domains));
  backend.pair_distances(estimates.rows(q), covariances.data(), leading, out.data());
  return {out.to_host()};
}

Answers probe_cholesky(Backend& backend, const Usage& usage) {
  constexpr Index kOrder = 101;
  const Buffer matrix(backend, Numbers().definite(1, kOrder));
  const Buffer<double> diagonal(backend, kOrder);
  backend.cholesky({matrix.data(), kOrder, kOrder}, static_cast<Leave>(usage.variant), diagonal.data());
  auto lower = matrix.to_host();
  for (Index at = 0; at < kOrder * kOrder; ++at) {
    if (at % kOrder > at / kOrder) lower[at] = 0;
  }
  return {lower, diagonal.to_host()};
}

Answers probe_map_domains(Backend& backend, const Usage& usage) {
  const TaskInputs given(backend, TaskInputs::terms_for(usage));
  const DomainMap task = given.map(usage.variant);
  const Buffer<double> out(backend, given.domains() * shape_of(task).outputs);
  const bool takes_grams =
      std::holds_alternative<ReduceGram>(task) || std::holds_alternative<WithinResiduals>(task);
  backend.map_domains(task, given.rows(takes_grams), out.data());
  return {out.to_host()};
}

Answers probe_sum_domains(Backend& backend, const Usage& usage) {
  const TaskInputs given(backend, TaskInputs::terms_for(usage));
  const DomainSum task = given.sum(usage.variant);
  std::vector<Index> members(given.domains());
  std::iota(members.rbegin(), members.rend(), 0);
  const std::array<Index, 3> offsets{0, 1, given.domains()};
  const Buffer<double> out(backend, Index{2} * shape_of(task).outputs);
  backend.sum_domains(task, given.rows(std::holds_alternative<MixtureInformation>(task)),
                      {Buffer(backend, members).data(), offsets}, out.data());
  return {out.to_host()};
}

}  // namespace hetra::backend::check
