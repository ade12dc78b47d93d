// Properties over generated inputs. CTest fixes RapidCheck's seed.
#include <rapidcheck.h>

#include <algorithm>
#include <numeric>

#include "hetra/io/output_file.hpp"
#include "hetra/io/table_reader.hpp"
#include "numerics/linear_algebra.hpp"
#include "numerics/quadratic_program.hpp"
#include "support.hpp"

namespace hetra::test {
namespace {

Index between(Index low, Index high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

/// A convex program is solved where no feasible direction descends.
void assert_optimal(const Matrix& h, std::span<const double> c, const std::vector<double>& w,
                    bool on_simplex) {
  Eigen::VectorXd slope = as_dense(h) * as_vector(w) - as_vector(c);
  if (on_simplex) slope.array() -= slope.minCoeff();
  RC_ASSERT(as_vector(w).minCoeff() >= 0);
  RC_ASSERT(slope.minCoeff() > -1e-6);
  RC_ASSERT(std::abs(slope.dot(as_vector(w))) < 1e-6);
  RC_ASSERT(!on_simplex || std::abs(as_vector(w).sum() - 1) < 1e-12);
}

TEST(Property, QuadraticProgramsMeetTheOptimalityConditions) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    const Index size = between(1, 30);
    // The kernel of a few points on a line is close to singular.
    const Matrix points = normal_matrix(size + 1, between(1, 4), seed);
    const Matrix gram = kernel_matrix(Context({.threads = 1}), points, points, 0.5);
    const Matrix h(MatrixView{gram.data(), size, size, size + 1, 1});
    const auto c = gram.row(size).first(size);
    assert_optimal(h, c, minimise_nonnegative(h, c), false);
    assert_optimal(h, c, minimise_on_simplex(h, c, 1), true);
  }));
}

TEST(Property, AFitDoesNotDependOnTheOrderOrBatchesOfItsRows) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    const Context context;
    const auto truth = diffs::simulate(
        {.domains = between(5, 25), .rows = 9, .global = between(0, 2), .varying = 2, .seed = seed});
    std::vector<Index> order(truth.options.domains * 9);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(seed));
    diffs::Summaries shuffled(truth.terms);
    for (std::span<Index> rest = order; !rest.empty();) {
      const Index count = between(1, std::ssize(rest));
      Matrix rows(0, truth.options.global + 3);
      std::vector<std::string> names;
      for (const Index at : rest.first(count)) {
        rows.append_row(truth.rows(at / 9).row(at % 9));
        names.push_back(std::to_string(at / 9));
      }
      shuffled.add(context, rows, names);
      rest = rest.subspan(count);
    }
    const auto variances = diffs::Variances::isotropic(2, 1, 2);
    const auto expected = diffs::fit_pairwise(context, summarise(context, truth), variances, {0.2});
    const auto found = diffs::fit_pairwise(context, shuffled, variances, {0.2});
    for (Index i = 0; i < shuffled.domains(); ++i) {
      const Index domain = std::stoi(shuffled.names()[i]);
      RC_ASSERT(std::abs(found.domain_coefficients(i, 1) - expected.domain_coefficients(domain, 1)) < 1e-9);
    }
  }));
}

/// Some of six random columns, each multiplied by its unit.
learnware::Spec spec_in_units(const Context& context, std::uint64_t seed, const std::vector<Index>& columns,
                              std::span<const double> units, Index steps = 100) {
  const Table all = named(normal_matrix(60, 6, seed, static_cast<double>(seed % 4)));
  Table table{{}, Matrix(60, std::ssize(columns))};
  for (Index j = 0; j < std::ssize(columns); ++j) {
    table.columns.push_back(all.columns[columns[j]]);
    for (Index i = 0; i < 60; ++i) table.values(i, j) = all.values(i, columns[j]) * units[columns[j]];
  }
  // The callers need all four points, which a support of 10 does not always leave.
  return learnware::create_spec(context, table, {.size = 4, .min_support = 5, .steps = steps}).spec;
}

std::vector<double> powers_of(double base) {
  std::vector<double> units(6);
  for (double& unit : units) unit = std::pow(base, between(-8, 8));
  return units;
}

// The steps magnify rounding, so after them the units are powers of two and equality is exact.
TEST(Property, ASpecDoesNotDependOnUnitsOrColumnOrder) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    const Context context;
    const auto units = powers_of(4);
    const auto expected = spec_in_units(context, seed, {0, 1, 2}, std::vector<double>(6, 1));
    const auto found = spec_in_units(context, seed, {2, 0, 1}, units);
    for (Index j = 0; j < 4; ++j) {
      RC_ASSERT(found.weights[j] == expected.weights[j]);
      RC_ASSERT(found.points(j, 0) / units[2] == expected.points(j, 2));
    }
    const auto any_units = powers_of(7);
    const auto start = spec_in_units(context, seed, {0, 1, 2}, std::vector<double>(6, 1), 0);
    const auto scaled_start = spec_in_units(context, seed, {2, 0, 1}, any_units, 0);
    for (Index j = 0; j < 4; ++j) {
      RC_ASSERT(std::abs(scaled_start.weights[j] - start.weights[j]) < 1e-10);
      RC_ASSERT(std::abs(scaled_start.points(j, 0) / any_units[2] - start.points(j, 2)) < 1e-10);
    }
  }));
}

TEST(Property, ASpecDoesNotDependOnRowOrderThreadsOrAnyUnits) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    // Rounding makes ties and repeated rows.
    Table table = named(normal_matrix(between(20, 150), 3, seed));
    const double grid = between(0, 1) == 0 ? 2 : 1e6;
    for (double& value : std::span(table.values.data(), 3 * table.values.rows()))
      value = std::round(grid * value);
    table.values(0, 0) = NAN;
    std::vector<Index> order(table.values.rows());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(seed));
    Table shuffled{table.columns, Matrix(0, 3)};
    for (const Index i : order) shuffled.values.append_row(table.values.row(i));
    const auto expected = learnware::create_spec(Context({.threads = 1}), table, {.size = 6, .steps = 20});
    const auto found = learnware::create_spec(Context({.threads = 3}), shuffled, {.size = 6, .steps = 20});
    RC_ASSERT(values_of(found.spec.points) == values_of(expected.spec.points));
    RC_ASSERT(found.spec.weights == expected.spec.weights && found.mmd2 == expected.mmd2);

    const auto plain = spec_in_units(Context(), seed, {0, 1, 2}, std::vector<double>(6, 1), 20);
    const auto scaled = spec_in_units(Context(), seed, {0, 1, 2}, powers_of(7), 20);
    for (Index j = 0; j < 4; ++j) RC_ASSERT(std::abs(scaled.weights[j] - plain.weights[j]) < 1e-6);
  }));
}

TEST(Property, AMixtureFitDoesNotDependOnUnitsThreadsOrTheOrderOfRowsAndColumns) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    const auto truth =
        diffs::simulate({.domains = 24, .rows = 12, .global = 2, .varying = 2, .subgroups = 2, .seed = seed});
    const auto units = powers_of(3);
    const Context context({.threads = 3});
    diffs::Summaries changed({{"x1", "x0"}, {"z1", "z0"}});
    for (Index domain = 23; domain >= 0; --domain) {
      const Matrix own = truth.rows(domain);
      Matrix rows(12, 5);
      for (Index at = 0; at < 60; ++at)
        rows(11 - at / 5, at % 5) = own(at / 5, at % 5 == 4 ? 4 : at % 5 ^ 1) * units[at % 5];
      changed.add(context, rows, std::vector(12, std::to_string(domain)));
    }
    const diffs::MixtureOptions options{.covariance = diffs::Covariance::Diagonal, .max_subgroups = 3};
    const auto expected = diffs::fit_mixture(Context({.threads = 1}), summarise(context, truth), options);
    const auto found = diffs::fit_mixture(context, changed, options);
    RC_ASSERT(std::vector(found.subgroup_of.rbegin(), found.subgroup_of.rend()) == expected.subgroup_of);
    for (Index i = 0; i < 24; ++i)
      RC_ASSERT(std::abs(found.domain_coefficients(23 - i, 0) * units[2] / units[4] -
                         expected.domain_coefficients(i, 1)) < 1e-6);
  }));
}

learnware::Spec with_columns_reversed(const learnware::Spec& spec) {
  return with_columns(spec, std::vector(spec.columns.rbegin(), spec.columns.rend()));
}

TEST(Property, ASearchDoesNotDependOnUnitsThreadsOrTheOrderOfColumnsAndLearnwares) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    const auto weights = [&](const Context& context, std::span<const double> units, bool reversed) {
      std::vector<learnware::Learnware> market;
      for (const auto& columns : {std::vector<Index>{0, 1, 2, 3}, {2, 3, 4, 5}, {0, 1, 4, 5}}) {
        const auto spec = spec_in_units(context, seed + market.size(), columns, units);
        market.push_back({std::to_string(market.size()), reversed ? with_columns_reversed(spec) : spec});
      }
      if (reversed) std::reverse(market.begin(), market.end());
      std::map<std::string, double> found;
      for (const auto& match :
           search(context, market, spec_in_units(context, seed + 4, {0, 2, 5}, units)).matches)
        found[market[match.learnware].name] = match.weight;
      return found;
    };
    RC_ASSERT(weights(Context({.threads = 3}), powers_of(4), true) ==
              weights(Context({.threads = 1}), std::vector<double>(6, 1), false));
  }));
}

// The sweeps can magnify a rounding error without bound, so the units are powers of two and equality is
// exact.
TEST(Property, ASubspaceDoesNotDependOnUnitsColumnOrderOrThreads) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    const auto basis = [&](const Context& context, std::span<const double> units, bool reversed) {
      std::vector<learnware::Learnware> market;
      for (const auto& columns : {std::vector<Index>{0, 1, 2, 3}, {2, 3, 4, 5}, {0, 1, 4, 5}}) {
        const auto spec = spec_in_units(context, seed + market.size(), columns, units);
        market.push_back({"any", reversed ? with_columns_reversed(spec) : spec});
      }
      return values_of(learn_subspace(context, market, {.dimension = 2, .sweeps = 30}).basis);
    };
    RC_ASSERT(basis(Context({.threads = 3}), powers_of(4), true) ==
              basis(Context({.threads = 1}), std::vector<double>(6, 1), false));
  }));
}

TEST(Property, NumbersAreRoundedAsStrtodRoundsThem) {
  const Scratch scratch;
  EXPECT_TRUE(rc::check([&](std::uint32_t seed) {
    std::mt19937_64 random(seed);
    std::vector<std::string> cells(50);
    std::string text = "x\n";
    for (std::string& cell : cells) {
      cell = std::to_string(random()).substr(0, 1 + random() % 18);
      if (random() % 4 > 0) cell.insert(random() % cell.size() + 1, ".");
      if (random() % 2 > 0) cell.insert(0, "-");
      text.append(cell).append("\n");
    }
    io::TableReader reader(scratch.write("t.csv", text));
    const auto found = reader.next_batch().value().numbers(0);
    RC_ASSERT(found.size() == cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i)
      RC_ASSERT(found[i] == std::strtod(cells[i].c_str(), nullptr));
  }));
}

TEST(Property, TextSurvivesWritingAndReading) {
  const Scratch scratch;
  EXPECT_TRUE(rc::check([&] {
    const auto middle = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a1 ,;|\t\"'\n\r=")));
    const std::string text = "<" + middle + ">";
    io::TableReader reader(scratch.write("t.csv", "name,x\n" + io::csv_cell(text) + ",1\nlast,2\n"));
    const io::Batch batch = reader.next_batch().value();
    RC_ASSERT(std::string(batch.text(0, 0)) == text);
    RC_ASSERT(batch.number(0, 1) == 1);
  }));
}

}  // namespace
}  // namespace hetra::test
