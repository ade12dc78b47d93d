// hetra_learnware_paper: the toy example, Table 2 and Table 4 of Tan, Tan, Jiang and Zhou (IJCAI 2023).
#include <array>
#include <cmath>
#include <map>

#include "learnware/contenders.hpp"
#include "learnware/toy.hpp"

namespace hetra::experiments {
namespace {

/// Each cell's mean over users, and their deviation, which is the spread that the paper prints.
Measurements score_split(const Run& run, const Setup& setup, std::uint64_t seed,
                         std::span<const Contender> methods) {
  const Scenario scenario = load_scenario(run, setup, seed);
  const Split split = papers_split(scenario, seed);
  const Arena arena(run.context, split);
  const auto users = split.users(run.quick);
  Measurements found;
  for (const Contender& contender : methods) {
    const Scorer score = contender.prepare(arena);
    std::map<Index, std::array<double, 2>> moments;
    for (const User& user : users) {
      const double right = score(user);
      moments[user.mix][0] += user.share * right;
      moments[user.mix][1] += user.share * right * right;
    }
    for (const auto& [mix, sums] : moments) {
      found.push_back({setup.name, std::to_string(mix), contender.name, "accuracy", sums[0]});
      found.push_back({setup.name, std::to_string(mix), contender.name, "user_spread",
                       std::sqrt(std::max(0.0, sums[1] - sums[0] * sums[0]))});
    }
  }
  return found;
}

void score_table(Run& run, std::vector<Setup> setups, std::span<const Contender> methods) {
  if (run.quick) std::erase_if(setups, [](const Setup& setup) { return setup.name != "digits"; });
  for (const Setup& setup : setups)
    run.repeat(setup.name, [&](std::uint64_t seed) { return score_split(run, setup, seed, methods); });

  // Each split's mean over all cells, so that this has a spread too.
  std::map<std::array<std::string, 3>, Index> seen;
  std::map<std::pair<Index, std::string>, double> means;
  for (const auto& [scenario, mix, method, metric, value] : run.measurements) {
    if (metric == "accuracy")
      means[{seen[{scenario, mix, method}]++, method}] += value / static_cast<double>(3 * setups.size());
  }
  for (const Contender& contender : methods) {
    for (Index repeat = 0; repeat < run.repeats; ++repeat)
      run.measurements.push_back(
          {"all", "all", contender.name, "mean_accuracy", means[{repeat, contender.name}]});
  }
}

}  // namespace
}  // namespace hetra::experiments

int main(int argc, char** argv) {
  using namespace hetra::experiments;
  const Part parts[] = {
      {"toy", 20, toy},
      {"toy_points", 1, toy_points},
      {"table2", 5, [](Run& run) { score_table(run, table2_setups(), contenders()); }},
      {"table4", 5, [](Run& run) { score_table(run, table4_setups(), contenders()); }},
      {"privacy", 1, [](Run& run) { score_table(run, table2_setups(), private_contenders()); }}};
  return run_program(argc, argv, "Reproduces the learnware paper", parts);
}
