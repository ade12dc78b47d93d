// A seed gives these numbers with every compiler and standard library.
#include "support.hpp"
#include "support/hash.hpp"
#include "support/random.hpp"

namespace hetra::test {
namespace {

// The expected values are those of libstdc++ 12's own distributions and hash, with which version 0.1.0 drew
// its samples.
TEST(Seeds, GiveTheSameDrawsEverywhere) {
  Random random(1);
  Normal normal;
  EXPECT_DOUBLE_EQ(normal(random), -0.38683176162103994);
  EXPECT_DOUBLE_EQ(normal(random), -0.039399956754155308);
  EXPECT_DOUBLE_EQ(uniform(random, -2, 2), -0.5964075448683217);
  EXPECT_EQ(uniform_below(random, 1000), 911);
  std::vector items{0, 1, 2, 3, 4, 5};
  shuffle_items(items, random);
  EXPECT_THAT(items, testing::ElementsAre(3, 0, 4, 2, 1, 5));
  EXPECT_THAT(sample_items(items, 3, random), testing::ElementsAre(4, 2, 5));

  EXPECT_EQ(stable_hash(""), 0x553e93901e462a6e);
  EXPECT_EQ(stable_hash("Chile"), 0x2ffbbf81f7012b57);
  EXPECT_EQ(stable_hash("Central African Republic"), 0x3332ead0e79c0ddc);
}

TEST(Seeds, DrawsHaveTheirDistributions) {
  constexpr int kDraws = 60'000;
  Random random(2);
  Normal normal;
  const Categorical weighted(std::array{1.0, 0.0, 3.0});
  std::map<std::vector<int>, double> orders;
  std::map<std::vector<int>, double> samples;
  std::vector<double> places(3);
  std::vector<double> moments(4);
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector items{0, 1, 2, 3};
    samples[sample_items(items, 2, random)] += 1.0 / kDraws;
    shuffle_items(items, random);
    orders[items] += 1.0 / kDraws;
    places[weighted(random)] += 1.0 / kDraws;
    const double x = normal(random);
    for (int k = 0; k < 4; ++k) moments[k] += std::pow(x, k + 1) / kDraws;
  }
  // Each bound is about four standard errors.
  const auto all_near = [](double share, double bound) {
    return testing::Each(testing::Pair(testing::_, testing::DoubleNear(share, bound)));
  };
  EXPECT_THAT(orders, all_near(1.0 / 24, 0.0035));
  EXPECT_THAT(samples, all_near(1.0 / 6, 0.006));
  EXPECT_THAT(places, near({0.25, 0, 0.75}, 0.007));
  EXPECT_THAT(std::vector(moments.begin(), moments.begin() + 2), near({0, 1}, 0.023));
  EXPECT_THAT(std::vector(moments.begin() + 2, moments.end()), near({0, 3}, 0.16));
}

}  // namespace
}  // namespace hetra::test
