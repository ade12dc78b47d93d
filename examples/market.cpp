// Puts two models into a market, and serves a user who lacks one of the columns that the right one takes.
#include <hetra/hetra.hpp>
#include <iostream>
#include <random>

namespace {

namespace lw = hetra::learnware;

/// Rods of about this length, whose width and mass follow from it.
hetra::Table rods(double length, std::mt19937& random) {
  std::normal_distribution<double> normal(1, 0.05);
  hetra::Table table{{"length", "width", "mass"}, hetra::Matrix(0, 3)};
  for (int i = 0; i < 200; ++i) {
    const double own = length * normal(random);
    table.values.append_row(std::vector{own, 10 / own * normal(random), 300 * own * normal(random)});
  }
  return table;
}

lw::Learnware develop(const hetra::Context& context, const std::string& name, const hetra::Table& table) {
  std::vector<double> prices(table.values.rows());
  for (hetra::Index i = 0; i < table.values.rows(); ++i) prices[i] = table.values(i, 2) / 100;
  return {name, lw::create_spec(context, table).spec,
          std::make_shared<lw::Svm>(lw::train_regressor(table, prices))};
}

}  // namespace

int main() {
  const hetra::Context context;
  std::mt19937 random(1);
  const std::vector market{develop(context, "short rods", rods(2, random)),
                           develop(context, "long rods", rods(5, random))};

  // The user has long rods, and never weighed them.
  const hetra::Table all = rods(5, random);
  const hetra::TableView mine{std::span(all.columns).first(2),
                              {all.values.data(), all.values.rows(), 2, 3, 1}};
  const auto found = lw::search(context, market, lw::create_spec(context, mine).spec);
  const auto first = lw::reuse(context, market, found, mine).predictions[0];
  std::cout << market[first.learnware].name << " predicts " << first.value << "; the price is "
            << all.values(0, 2) / 100 << '\n';
}
