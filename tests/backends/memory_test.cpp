#include <numeric>

#include "fixture.hpp"

namespace hetra::backend::test {
namespace {

// On a GPU the longer ones pass through each pinned slot more than once.
TEST_P(Contract, CopiesOfAnyLengthArriveWhole) {
  for (const Index size : {1, 32'768, 1'048'576, 3'200'001}) {
    std::vector<Index> values(size);
    std::iota(values.begin(), values.end(), size);
    auto source = values;
    const Buffer resident(backend(), source);
    source.assign(size, 0);
    EXPECT_TRUE(resident.to_host() == values) << size;
  }
  EXPECT_EQ(backend().used, 0);
}

}  // namespace
}  // namespace hetra::backend::test
