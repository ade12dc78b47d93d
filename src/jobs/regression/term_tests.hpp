#pragma once

#include "jobs/regression/fit.hpp"

namespace hetra::jobs {

/// Wald's test that all coefficients of a column, or of a formula's term, are zero, given all other terms.
struct TermTest {
  std::string term;
  Index subgroup = -1;  ///< for a term that varies between several subgroups, whose coefficients are tested
  diffs::WaldTest test;
};

std::vector<TermTest> term_tests(const Fitted& job, const diffs::Fit& fit);

}  // namespace hetra::jobs
