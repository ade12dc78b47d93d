#include "check/check.hpp"

#include "fixture.hpp"

namespace hetra::backend::test {
namespace {

TEST_P(Contract, EveryProbePasses) {
  const auto outcomes = check::check_all(backend());
  EXPECT_FALSE(outcomes.empty());
  for (const check::Outcome& outcome : outcomes) EXPECT_EQ(outcome.failure, "") << outcome.name;
  EXPECT_EQ(backend().used, 0);
}

}  // namespace
}  // namespace hetra::backend::test
