// What a fitted regression says of its table's columns: tests of terms, marginal means, and which of two
// models fits better.
#pragma once

#include "hetra/io/regression.hpp"

namespace hetra::io {

/// The terms that have a coefficient, in the order of the formula. Some may have been dropped as aliased.
HETRA_API std::vector<std::string> fixed_terms(const Design& design);

enum class TestType {
  Three,  ///< a term's effect, averaged with equal weights over the categories that it is crossed with
  Two,    ///< its effect if the terms that contain it are left out
};

/// That a column, or a term of a formula, has no effect.
struct TermTest {
  std::string term;
  Index subgroup = -1;  ///< for a term that varies between several subgroups
  diffs::FTest test;
};

/// As lmerTest's `anova` makes them. Neither type depends on the order of any levels. With `of_plain` they
/// are those of `Fit::plain_effects`. The design is that of `design_for`.
HETRA_API std::vector<TermTest> term_tests(const Design& design, const diffs::Fit& fit,
                                           TestType type = TestType::Three, bool of_plain = false);

enum class MeanContrasts {
  None,
  Pairs,      ///< each mean less each later one
  Reference,  ///< each later mean less the first
};

struct MeansOptions {
  std::vector<std::string> by;  ///< columns, of which the first varies fastest
  /// Values in place of a number's mean, or levels in place of all a category's.
  std::map<std::string, std::vector<std::string>> at;
  MeanContrasts contrasts = MeanContrasts::None;
  /// By default Tukey's for pairs, and Holm's otherwise.
  std::optional<diffs::Adjustment> adjustment;
};

/// On the scale of the link. All numbers are NaN where the fitted rows give no estimate.
struct MarginalMean {
  std::vector<std::string> levels;  ///< of each column of `by`; for a contrast, its name alone
  Index subgroup = 0;
  diffs::Coefficient value;
  diffs::Inference inference;
};

struct MarginalMeans {
  std::vector<std::string> by;         ///< as the model spells them
  std::vector<std::string> averaged;   ///< the other columns that have several values
  std::map<std::string, double> held;  ///< the other numbers
  diffs::Adjustment adjustment = diffs::Adjustment::None;
  std::vector<MarginalMean> means, contrasts;
};

/// As R's emmeans finds them, for each subgroup: the predictions of its fixed effects, with equal weights on
/// the levels of the other categories, and with the other numbers at their means.
HETRA_API MarginalMeans marginal_means(const RegressionModel& stored, const MeansOptions& options);

/// `diffs::likelihood_ratio_test`, once the two are known to be of one response in the same rows.
HETRA_API diffs::LikelihoodRatio compare(const RegressionModel& one, const RegressionModel& other);

}  // namespace hetra::io
