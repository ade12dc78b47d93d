#include <algorithm>
#include <cmath>
#include <numeric>

#include "fixture.hpp"
#include "reference/reference.hpp"

namespace hetra::backend::test {
namespace {

/// Domains of 1 to 12 rows, so that many have fewer than terms, with a column that is constant in some.
struct Domains {
  int p, q;
  Index count;
  std::vector<double> rows, ratio;
  std::vector<Index> offsets{0};

  [[nodiscard]] int width() const { return p + q + 1; }

  [[nodiscard]] reference::Weighted weighted(Index i) const {
    return reference::weighted_gram({&rows[offsets[i] * width()], offsets[i + 1] - offsets[i], width()},
                                    rows_of(ratio, q));
  }
};

Domains make_domains(int p, int q, Index count, std::vector<double> ratio) {
  Domains domains{p, q, count, {}, std::move(ratio)};
  std::mt19937_64 random(5);
  std::normal_distribution<double> normal;
  for (Index i = 0; i < count; ++i) {
    domains.offsets.push_back(domains.offsets.back() + 1 + i * 7 % 12);
    for (Index at = 0; at < (1 + i * 7 % 12) * domains.width(); ++at) {
      const Index column = at % domains.width();
      domains.rows.push_back(i % 3 == 0 && (column == p || column == p + q - 1) ? 1 : normal(random));
    }
  }
  return domains;
}

std::vector<double> map_on(Backend& backend, const DomainMap& task, const std::vector<double>& rows,
                           Index width) {
  const Buffer<double> out(backend, std::ssize(rows) / width * shape_of(task).outputs);
  backend.map_domains(task, Buffer(backend, rows).rows(width), out.data());
  return out.to_host();
}

std::vector<double> sum_on(Backend& backend, const DomainSum& task, const std::vector<double>& rows,
                           Index width, const std::vector<Index>& members,
                           const std::vector<Index>& offsets) {
  const Buffer<double> out(backend, (std::ssize(offsets) - 1) * shape_of(task).outputs);
  backend.sum_domains(task, Buffer(backend, rows).rows(width), {Buffer(backend, members).data(), offsets},
                      out.data());
  return out.to_host();
}

std::vector<double> reduced_on(Backend& backend, const Domains& domains) {
  return map_on(backend, ReduceGram{domains.p, domains.q},
                reference::segment_gram(rows_of(domains.rows, domains.width()), domains.offsets),
                Index{domains.width()} * domains.width());
}

void add_lower_triangle(const std::vector<double>& square, int order, double factor, double* sums) {
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j <= i; ++j) sums[triangle(i) + j] += factor * square[i * order + j];
  }
}

std::vector<double> transposed(const std::vector<double>& values, Index width) {
  std::vector<double> result(values.size());
  const Index count = std::ssize(values) / width;
  for (Index at = 0; at < std::ssize(values); ++at) result[at % width * count + at / width] = values[at];
  return result;
}

struct Size {
  int p, q;
  Index count;
};
// On a GPU a domain of these gets one thread, a few, a warp, a block, and a block with global scratch.
constexpr Size kSizes[] = {{0, 1, 2}, {2, 3, 700}, {10, 10, 37}, {3, 21, 11}, {9, 110, 3}};

/// Two segments with an empty one between them, over the domains in reverse.
struct Segments {
  std::vector<Index> members, offsets;
  explicit Segments(Index count) : members(count), offsets{0, count / 2, count / 2, count} {
    std::iota(members.rbegin(), members.rend(), 0);
  }
  [[nodiscard]] Index of(Index domain) const { return std::ssize(members) - 1 - domain < offsets[1] ? 0 : 2; }
};

// The task leaves out what Z does not explain. That does not depend on G, so it drops out of the difference
// from G = 0.
TEST_P(Contract, WeightedGramEqualsTheDenseWeights) {
  for (const auto [p, q, count] : kSizes) {
    SCOPED_TRACE(q);
    const Domains domains = make_domains(p, q, count, covariances(1, q));
    const int c = domains.width();
    const Segments segments(count);
    const auto reduced = reduced_on(backend(), domains);
    const auto sums_for = [&](const std::vector<double>& ratio) {
      return sum_on(backend(), WeightedGram{{domains.p, domains.q, Buffer(backend(), ratio).data()}}, reduced,
                    Index{domains.q} * c, segments.members, segments.offsets);
    };
    auto expected = sums_for(std::vector<double>(domains.ratio.size()));
    const auto grams = reference::segment_gram(rows_of(domains.rows, c), domains.offsets);
    for (Index i = 0; i < count; ++i) {
      double* sums = &expected[segments.of(i) * (triangle(c) + 1)];
      const auto dense = domains.weighted(i);
      add_lower_triangle(dense.gram, c, 1, sums);
      add_lower_triangle({grams.begin() + i * c * c, grams.begin() + (i + 1) * c * c}, c, -1, sums);
      sums[triangle(c)] += dense.log_determinant;
    }
    EXPECT_TRUE(close(sums_for(domains.ratio), expected, 1e-9));
  }
}

TEST_P(Contract, ScoreSpread) {
  for (const auto [p, q, count] : kSizes) {
    SCOPED_TRACE(q);
    const Domains domains = make_domains(p, q, count, covariances(1, q));
    const Index c = domains.width();
    const Segments segments(count);
    const auto middles = covariances(3, c);
    std::vector<double> expected(Index{3} * triangle(q));
    for (Index i = 0; i < count; ++i) {
      const auto gram = domains.weighted(i).gram;
      const std::vector<double> h(gram.begin() + p * c, gram.begin() + (p + q) * c);
      const auto carried = reference::product(rows_of(h, c), {&middles[segments.of(i) * c * c], c, c});
      add_lower_triangle(reference::product(rows_of(carried, c), rows_of(transposed(h, c), q)), q, 1,
                         &expected[segments.of(i) * triangle(q)]);
    }
    const Buffer ratio(backend(), domains.ratio);
    EXPECT_TRUE(close(sum_on(backend(), ScoreSpread{{p, q, ratio.data()}, Buffer(backend(), middles).data()},
                             reduced_on(backend(), domains), q * c, segments.members, segments.offsets),
                      expected, 1e-9));
  }
}

// With no more rows than varying terms, Z explains everything and the record is the whole log-likelihood.
TEST_P(Contract, DomainLikelihood) {
  const Domains domains = make_domains(2, 14, 150, covariances(1, 14));
  const int c = domains.width();
  std::vector<double> residual(c);
  residual[0] = 0.5, residual[1] = -2, residual[c - 1] = 1;
  std::vector<double> expected;
  for (Index i = 0; i < domains.count; ++i) {
    const auto dense = domains.weighted(i);
    const auto pulled = reference::product(rows_of(dense.gram, c), rows_of(residual, 1));
    for (int row = 2; row < 16; ++row) {
      for (int column = 2; column <= row; ++column) expected.push_back(0.25 * dense.gram[row * c + column]);
    }
    for (int row = 2; row < 16; ++row) expected.push_back(0.25 * pulled[row]);
    expected.push_back(-(0.25 * std::inner_product(pulled.begin(), pulled.end(), residual.begin(), 0.0) +
                         dense.log_determinant) /
                       2);
    expected.push_back(1);
  }
  const Buffer ratio(backend(), domains.ratio);
  EXPECT_TRUE(close(
      map_on(backend(), DomainLikelihood{{2, 14, ratio.data()}, Buffer(backend(), residual).data(), 0.25},
             reduced_on(backend(), domains), Index{14} * c),
      expected, 1e-9));
}

struct MixtureCase {
  static constexpr int kTerms = 2;
  static constexpr int kCount = 3;
  static constexpr int kSize = likelihood_size(kTerms);
  std::vector<double> records, centres, weights, metric;
  std::vector<double> sums = std::vector<double>(1 + kCount * (kSize + 4));
  std::vector<double> assignment;

  void add_expected(const double* record) {
    std::vector<double> joint(kCount);
    for (Index s = 0; s < kCount; ++s)
      joint[s] = std::exp(std::inner_product(record, record + kSize, &weights[s * kSize], 0.0));
    const double total = std::accumulate(joint.begin(), joint.end(), 0.0);
    const Index best = std::max_element(joint.begin(), joint.end()) - joint.begin();
    sums[0] += std::log(total);
    for (Index s = 0; s < kCount; ++s) {
      const double r = joint[s] / total;
      const double first = record[3] - record[0] * centres[2 * s] - record[1] * centres[2 * s + 1];
      const double second = record[4] - record[1] * centres[2 * s] - record[2] * centres[2 * s + 1];
      double* own = &sums[1 + s * (kSize + 4)];
      for (int at = 0; at < kSize; ++at) own[at] += r * record[at];
      add_lower_triangle({first * first, 0, first * second, second * second}, 2, r, own + kSize);
      own[kSize + 3] += std::log1p(-r);
      const double misfit =
          metric[0] * first * first + 2 * metric[1] * first * second + metric[3] * second * second;
      if (s == best) assignment.insert(assignment.end(), {static_cast<double>(s), r, misfit});
    }
  }
};

TEST_P(Contract, MixtureSteps) {
  constexpr Index kDomains = 1031;
  constexpr Index kSize = MixtureCase::kSize;
  MixtureCase input{normals(kDomains * kSize), normals(6), normals(3 * kSize, 0, 0.5), covariances(1, 2)};
  for (Index i = 0; i < kDomains; ++i) {
    input.records[(i + 1) * kSize - 1] = 1;
    input.add_expected(&input.records[i * kSize]);
  }
  const Buffer centres(backend(), input.centres);
  const Buffer weights(backend(), input.weights);
  const MixtureComponents components{2, 3, centres.data(), weights.data()};
  const auto detailed =
      sum_on(backend(), MixtureSums{components, true}, input.records, kSize, {}, {0, kDomains});
  EXPECT_TRUE(close(detailed, input.sums, 1e-10));
  const auto plain =
      sum_on(backend(), MixtureSums{components, false}, input.records, kSize, {}, {0, kDomains});
  EXPECT_TRUE(close(std::span(plain).last(kSize), std::span(input.sums).last(kSize + 4).first(kSize), 1e-12));
  EXPECT_TRUE(close(map_on(backend(), MixtureAssignment{components, Buffer(backend(), input.metric).data()},
                           input.records, kSize),
                    input.assignment, 1e-13));
}

// So many that a GPU thread takes several domains, and a block several pieces.
TEST_P(Contract, TasksOverManyDomainsAndSegments) {
  constexpr Index kDomains = 140'001;
  std::vector<double> grams;
  std::vector<double> roots;
  for (const double square : positives(kDomains)) {
    grams.insert(grams.end(), {square, 0, 0, 0});
    roots.insert(roots.end(), {std::sqrt(square), 0});
  }
  EXPECT_TRUE(close(map_on(backend(), ReduceGram{0, 1}, grams, 4), roots, 1e-15));
  std::vector<Index> offsets(700);
  std::iota(offsets.begin(), offsets.end(), 0);
  offsets.push_back(kDomains);
  std::vector<double> expected(Index{700} * 4);
  for (Index i = 0; i < kDomains; ++i) {
    expected[std::min<Index>(i, 699) * 4] += grams[4 * i] / (1 + grams[4 * i]);
    expected[std::min<Index>(i, 699) * 4 + 3] += std::log1p(grams[4 * i]);
  }
  const auto sums_on = [&](Backend& device) {
    return sum_on(device, WeightedGram{{0, 1, Buffer(device, std::vector{1.0}).data()}}, roots, 2, {},
                  offsets);
  };
  const auto sums = sums_on(backend());
  EXPECT_TRUE(close(sums, expected, 1e-12));
  EXPECT_EQ(sums, sums_on(*open_backend(GetParam(), 3)));
}

}  // namespace
}  // namespace hetra::backend::test
