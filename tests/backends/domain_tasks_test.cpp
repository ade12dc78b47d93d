#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "fixture.hpp"
#include "reference/reference.hpp"
#include "reference/reference_backend.hpp"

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

  /// Their lower triangles.
  [[nodiscard]] std::vector<double> grams() const {
    const auto squares = reference::segment_gram(rows_of(rows, width()), offsets);
    std::vector<double> lower;
    for (Index at = 0; at < std::ssize(squares); ++at) {
      if (at % width() <= at / width() % width()) lower.push_back(squares[at]);
    }
    return lower;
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
  return map_on(backend, ReduceGram{domains.p, domains.q}, domains.grams(), triangle(domains.width()));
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
  const auto reduced = reduced_on(backend(), domains);
  std::vector<double> expected;
  for (Index i = 0; i < domains.count; ++i) {
    const auto dense = domains.weighted(i);
    const auto pulled = reference::product(rows_of(dense.gram, c), rows_of(residual, 1));
    for (int row = 2; row < 16; ++row) {
      for (int column = 2; column <= row; ++column) expected.push_back(0.25 * dense.gram[row * c + column]);
    }
    for (int row = 2; row < 16; ++row) expected.push_back(0.25 * pulled[row]);
    expected.push_back(0.25 * std::inner_product(pulled.begin(), pulled.end(), residual.begin(), 0.0));
    double pivots = 0;
    for (int k = 0; k < 14; ++k) pivots += static_cast<double>(reduced[(i * 14 + k) * c + 2 + k] > 0);
    expected.insert(expected.end(), {1, dense.log_determinant, pivots});
  }
  const Buffer ratio(backend(), domains.ratio);
  EXPECT_TRUE(close(
      map_on(backend(), DomainLikelihood{{2, 14, ratio.data()}, Buffer(backend(), residual).data(), 0.25},
             reduced, Index{14} * c),
      expected, 1e-9));
}

struct MixtureCase {
  static constexpr int kCount = 3;
  static constexpr int kSize = likelihood_size(2);
  static constexpr int kStride = 10;
  double degrees_of_freedom;
  std::vector<double> records, centres, weights, metric;
  std::vector<double> sums = std::vector<double>(1 + kCount * kStride + 3);
  std::vector<double> assignment;

  void add_expected(const double* record) {
    const double rank = record[8];
    std::vector<double> joint(kCount);
    std::vector<double> distances(kCount);
    for (Index s = 0; s < kCount; ++s) {
      const double d = distances[s] =
          std::max(0.0, std::inner_product(record, record + 6, &weights[s * 7], 0.0));
      joint[s] =
          std::exp(weights[s * 7 + 6]) *
          (degrees_of_freedom == 0 ? std::exp(-d / 2)
                                   : std::pow(1 + d / degrees_of_freedom, -(degrees_of_freedom + rank) / 2));
    }
    const double total = std::accumulate(joint.begin(), joint.end(), 0.0);
    const Index best = std::max_element(joint.begin(), joint.end()) - joint.begin();
    sums[0] += std::log(total) - record[7] / 2;
    for (Index s = 0; s < kCount; ++s) {
      const double r = joint[s] / total;
      const double w =
          degrees_of_freedom == 0 ? 1 : (degrees_of_freedom + rank) / (degrees_of_freedom + distances[s]);
      const double first = record[3] - record[0] * centres[2 * s] - record[1] * centres[2 * s + 1];
      const double second = record[4] - record[1] * centres[2 * s] - record[2] * centres[2 * s + 1];
      double* own = &sums[1 + s * kStride];
      for (int at = 0; at < 5; ++at) own[at] += r * w * record[at];
      own[5] += r;
      add_lower_triangle({first * first, 0, first * second, second * second}, 2, r * w, own + 6);
      own[9] += std::log1p(-r);
      const double misfit =
          metric[0] * first * first + 2 * metric[1] * first * second + metric[3] * second * second;
      if (s == best) assignment.insert(assignment.end(), {static_cast<double>(s), distances[s], misfit});
    }
    for (const double own : joint) assignment.push_back(own / total);
    for (int at = 0; at < 3; ++at) sums[1 + kCount * kStride + at] += record[at];
  }
};

TEST_P(Contract, MixtureSteps) {
  constexpr Index kDomains = 1031;
  constexpr Index kSize = MixtureCase::kSize;
  for (const double degrees_of_freedom : {0.0, 4.0}) {
    MixtureCase input{degrees_of_freedom, normals(kDomains * kSize), normals(6), normals(21, 0, 0.5),
                      covariances(1, 2)};
    for (Index i = 0; i < kDomains; ++i) {
      input.records[i * kSize + 6] = 1;
      input.records[i * kSize + 8] = static_cast<double>(i % 3);
      input.add_expected(&input.records[i * kSize]);
    }
    const Buffer centres(backend(), input.centres);
    const Buffer weights(backend(), input.weights);
    const MixtureComponents components{2, 3, centres.data(), weights.data(), {degrees_of_freedom}};
    const auto detailed =
        sum_on(backend(), MixtureSums{components, true}, input.records, kSize, {}, {0, kDomains});
    EXPECT_TRUE(close(detailed, input.sums, 1e-10));
    const auto plain =
        sum_on(backend(), MixtureSums{components, false}, input.records, kSize, {}, {0, kDomains});
    EXPECT_TRUE(close(std::span(plain).last(6),
                      std::span(input.sums).subspan(1 + 2 * MixtureCase::kStride, 6), 1e-12));
    EXPECT_TRUE(close(map_on(backend(), MixtureAssignment{components, Buffer(backend(), input.metric).data()},
                             input.records, kSize),
                      input.assignment, 1e-13));
  }
}

// The CPU has kernels of its own for many varying terms. The sizes lie on both sides of its blocks' edges.
TEST_P(Contract, MixtureSumsOfManyTermsAndComponents) {
  const auto plain = reference::make_backend();
  for (const auto [count, q, domains] : {Size{1, 4, 3}, Size{6, 9, 333}, Size{13, 17, 70}}) {
    SCOPED_TRACE(q);
    const Index size = likelihood_size(q);
    auto records = positives(domains * size);
    for (Index i = 0; i < domains; ++i) records[i * size + record_size(q) + kRecordOne] = 1;
    const auto centres = normals(Index{count} * q);
    const auto weights = normals(count * size, 0.02, 0.1);
    for (const bool detailed : {false, true}) {
      const auto sums_on = [&, q = q, count = count, domains = domains](Backend& device) {
        const Buffer staged_centres(device, centres);
        const Buffer staged_weights(device, weights);
        const MixtureSums task{{q, count, staged_centres.data(), staged_weights.data(), {q == 9 ? 4.0 : 0.0}},
                               detailed};
        return sum_on(device, task, records, size, {}, {0, 1, domains});
      };
      EXPECT_TRUE(close(sums_on(backend()), sums_on(*plain), 1e-9));
    }
  }
}

/// Takes from a column what the earlier ones explain, and returns whether anything is left.
bool orthogonalise(std::vector<double>& column, const std::vector<std::vector<double>>& earlier) {
  const auto times = [](const auto& a, const auto& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const double before = times(column, column);
  for (const auto& other : earlier) {
    const double slope = times(column, other) / times(other, other);
    for (std::size_t i = 0; i < column.size(); ++i) column[i] -= slope * other[i];
  }
  return times(column, column) > 1e-10 * before;
}

TEST_P(Contract, WithinResidualsAreThoseOfEachDomainsOwnRegression) {
  const Domains domains = make_domains(1, 3, 200, {});
  const std::vector<double> residual{-0.5, 0, 0, 0, 1};
  std::vector<double> expected;
  for (Index i = 0; i < domains.count; ++i) {
    const auto column = [&](int j) {
      std::vector<double> values;
      for (Index row = domains.offsets[i]; row < domains.offsets[i + 1]; ++row)
        values.push_back(domains.rows[row * 5 + j]);
      return values;
    };
    std::vector<std::vector<double>> axes;
    for (int j = 1; j <= 3; ++j) {
      if (auto axis = column(j); orthogonalise(axis, axes)) axes.push_back(axis);
    }
    auto x = column(0);
    auto e = column(4);
    for (std::size_t row = 0; row < e.size(); ++row) e[row] -= 0.5 * x[row];
    orthogonalise(x, axes);
    orthogonalise(e, axes);
    expected.insert(expected.end(),
                    {std::inner_product(e.begin(), e.end(), e.begin(), 0.0), static_cast<double>(axes.size()),
                     std::inner_product(x.begin(), x.end(), e.begin(), 0.0),
                     std::inner_product(x.begin(), x.end(), x.begin(), 0.0)});
  }
  EXPECT_TRUE(
      close(map_on(backend(), WithinResiduals{1, 3, Buffer(backend(), residual).data()}, domains.grams(), 15),
            expected, 1e-9));
}

TEST_P(Contract, WhitenRows) {
  // Two levels, of three rows and of one. The correlation halves in each unit of time.
  const Buffer starts(backend(), std::vector<Index>{0, 3, 4});
  const Buffer level_of(backend(), std::vector<Place>{0, 0, 0, 1});
  const Buffer times(backend(), std::vector<double>{0, 1, 3, 0});
  const Buffer weights(backend(), std::vector<double>{1, 1, 1, 4});
  const Buffer rows(backend(), std::vector<double>{2, -4, 3, 1, 5, 6, 7, 8});
  const Buffer<double> out(backend(), 8);
  const Buffer<double> logs(backend(), 4);
  backend().run_grid(WhitenRows{{.starts = starts.data(), .level_of = level_of.data(), .dense = rows.rows(2)},
                                weights.data(),
                                nullptr,
                                times.data(),
                                std::log(2.0),
                                {out.data(), 4, 2},
                                {},
                                logs.data()},
                     4, 1);
  const double near = std::sqrt(0.75);
  const double far = std::sqrt(15.0 / 16);
  EXPECT_TRUE(close(out.to_host(),
                    std::vector<double>{2, -4, 2 / near, 3 / near, 4.25 / far, 5.75 / far, 14, 16}, 1e-14));
  EXPECT_TRUE(close(logs.to_host(), std::vector<double>{0, std::log(0.75), std::log(15.0 / 16), 0}, 1e-14));
}

/// The sums of `MixtureInformation` for two components, as functions of its parameters.
struct InformationCase {
  static constexpr int kParameters = 2 + 2 + 2 * 3;
  static constexpr double kPrecision = 0.7;
  Backend& backend;
  double degrees_of_freedom;
  Domains domains = make_domains(2, 2, 60, {});
  std::vector<double> grams = domains.grams();
  std::vector<double> directions{0.9, 0.2, -0.3, 0.6};

  /// The log-likelihood with the part that Z does not explain, the score, and the information.
  [[nodiscard]] std::tuple<double, std::vector<double>, std::vector<double>> at(
      const std::vector<double>& x) const {
    std::vector<double> ratio(4);
    for (int cell = 0; cell < 4; ++cell) {
      for (int k = 0; k < 2; ++k)
        ratio[cell] += kPrecision * x[2 + k] * directions[2 * k + cell / 2] * directions[2 * k + cell % 2];
    }
    const Buffer residual(backend, std::vector{-x[0], -x[1], 0.0, 0.0, 1.0});
    const Buffer staged_ratio(backend, ratio);
    const Buffer staged_directions(backend, directions);
    const Buffer components(backend, std::vector(x.begin() + 4, x.end()));
    const MixtureInformation task{
        {2, 2, residual.data()}, staged_ratio.data(), staged_directions.data(), 2, components.data(),
        {degrees_of_freedom},    kPrecision};
    const auto sums = sum_on(backend, task, grams, 15, {}, {0, domains.count});
    const auto within = map_on(backend, task.within, grams, 15);
    double log_likelihood = sums[0];
    std::vector<double> diagonal(kParameters);
    for (Index i = 0; i < domains.count; ++i) {
      log_likelihood -= kPrecision * within[i * 6] / 2;
      for (int j = 0; j < 2; ++j) diagonal[j] += kPrecision * within[i * 6 + 4 + j];
    }
    std::vector<double> information(sums.begin() + 1 + kParameters,
                                    sums.begin() + 1 + kParameters + triangle(kParameters));
    const double* own = sums.data() + 1 + kParameters + triangle(kParameters);
    for (int s = 0; s < 2; ++s) {
      for (int i = 0; i < task.own_parameters(); ++i) {
        for (int j = 0; j <= i; ++j) {
          const int a = task.place(s, i);
          const int b = task.place(s, j);
          information[triangle(std::max(a, b)) + std::min(a, b)] += *own++;
        }
      }
    }
    for (int j = 0; j < 2; ++j) information[triangle(j) + j] += diagonal[j];
    return {log_likelihood, {sums.begin() + 1, sums.begin() + 1 + kParameters}, information};
  }
};

TEST_P(Contract, MixtureInformationHoldsTheLikelihoodsDerivatives) {
  constexpr double kStep = 1e-5;
  const std::vector<double> x{0.2, -0.1, 0.8, 1.3, 0.5, -0.4, -0.9, -0.6, 0.3, -0.5};
  for (const double degrees_of_freedom : {0.0, 5.0}) {
    const InformationCase input{backend(), degrees_of_freedom};
    const auto [log_likelihood, score, information] = input.at(x);
    for (int j = 0; j < InformationCase::kParameters; ++j) {
      auto moved = x;
      moved[j] += kStep;
      const auto [above, score_above, unused_above] = input.at(moved);
      moved[j] -= 2 * kStep;
      const auto [below, score_below, unused_below] = input.at(moved);
      EXPECT_NEAR(score[j], (above - below) / (2 * kStep), 1e-5) << j;
      for (int i = j; i < InformationCase::kParameters; ++i) {
        // No task gives the product of two global terms' unexplained parts.
        if (i == 1 && j == 0) continue;
        EXPECT_NEAR(information[triangle(i) + j], (score_below[i] - score_above[i]) / (2 * kStep), 1e-5)
            << i << j;
      }
    }
  }
}

// So many that a GPU thread takes several domains, and a block several pieces.
TEST_P(Contract, TasksOverManyDomainsAndSegments) {
  constexpr Index kDomains = 140'001;
  std::vector<double> grams;
  std::vector<double> roots;
  for (const double square : positives(kDomains)) {
    grams.insert(grams.end(), {square, 0, 0});
    roots.insert(roots.end(), {std::sqrt(square), 0});
  }
  EXPECT_TRUE(close(map_on(backend(), ReduceGram{0, 1}, grams, 3), roots, 1e-15));
  std::vector<Index> offsets(700);
  std::iota(offsets.begin(), offsets.end(), 0);
  offsets.push_back(kDomains);
  std::vector<double> expected(Index{700} * 4);
  for (Index i = 0; i < kDomains; ++i) {
    expected[std::min<Index>(i, 699) * 4] += grams[3 * i] / (1 + grams[3 * i]);
    expected[std::min<Index>(i, 699) * 4 + 3] += std::log1p(grams[3 * i]);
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
