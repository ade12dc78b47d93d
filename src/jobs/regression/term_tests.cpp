#include "jobs/regression/term_tests.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace hetra::jobs {

std::vector<TermTest> term_tests(const Fitted& job, const diffs::Fit& fit) {
  const diffs::Terms& terms = job.summaries->terms();
  std::unordered_map<std::string_view, Index> place_of;
  for (const auto* list : {&terms.global, &terms.varying}) {
    for (const std::string& term : *list) place_of.emplace(term, std::ssize(place_of));
  }
  std::vector<TermTest> tests;
  for (const auto& [name, own] : io::term_groups(job.design)) {
    const auto is_own = [&name = name](const diffs::LevelEffects& factor) {
      return !factor.is_random() && factor.name == name;
    };
    if (const auto sparse = std::ranges::find_if(fit.factors, is_own); sparse != fit.factors.end()) {
      const Index count =
          std::ranges::count_if(sparse->std_errors, [](double error) { return !std::isnan(error); });
      tests.push_back({name,
                       -1,
                       {sparse->chi_square, count,
                        diffs::wald_p_value(sparse->chi_square, count, sparse->degrees_of_freedom)}});
      continue;
    }
    std::vector<Index> places;
    for (const std::string& term : own) {
      if (place_of.contains(term)) places.push_back(place_of.at(term));
    }
    if (places.empty()) continue;
    const bool differs = fit.subgroups.size() > 1 && std::ranges::max(places) >= std::ssize(terms.global);
    for (Index s = 0; s < (differs ? std::ssize(fit.subgroups) : 1); ++s)
      tests.push_back({name, differs ? s : -1, diffs::wald_test(fit, s, places)});
  }
  std::erase_if(tests, [](const TermTest& each) { return each.test.terms == 0; });
  return tests;
}

}  // namespace hetra::jobs
