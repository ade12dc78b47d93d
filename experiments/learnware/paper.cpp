// hetra_learnware_paper: the accuracies of the learnware paper's Table 2.
#include <map>

#include "learnware/protocol.hpp"

namespace hetra::experiments {
namespace {

void table2(Run& run) {
  for (const Setup& setup : table2_setups()) {
    run.repeat(setup.name, [&](std::uint64_t seed) {
      const Scenario scenario = load_scenario(run, setup, seed);
      const Split split(scenario, seed);
      const Learnwares market = split.market(run.context);
      std::map<std::pair<Index, std::string>, double> cells;
      for (const User& user : split.users(run.quick)) {
        cells[{user.mix, "mixture"}] +=
            user.share * accuracy(mixture_labels(run.context, market, user.table), user.labels);
        cells[{user.mix, "oracle"}] +=
            user.share * accuracy(oracle_labels(run.context, split, user), user.labels);
      }
      Measurements found;
      for (const auto& [key, value] : cells)
        found.push_back({setup.name, std::to_string(key.first), key.second, "accuracy", value});
      return found;
    });
  }
}

}  // namespace
}  // namespace hetra::experiments

int main(int argc, char** argv) {
  using namespace hetra::experiments;
  const Part parts[] = {{"table2", 10, table2}};
  return run_program(argc, argv, "Reproduces the learnware paper's tables", parts);
}
