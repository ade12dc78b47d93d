// Regressions in tables: from columns to terms, for fitting and for prediction.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hetra/io/table_reader.hpp"
#include "hetra/prediction.hpp"

namespace hetra::io {

enum class Intercept { Varying, Global, None };

/// What reading a table gives.
enum class Keeps {
  Summaries,
  Both,
  Frame,  ///< whose response may be constant, since others will take its place
};

/// Which columns play which part in a regression. Lists take what `TableReader::select` takes.
struct RegressionColumns {
  std::string domain;
  std::string response;
  std::vector<std::string> global;
  std::vector<std::string> varying;
  Intercept intercept = Intercept::Varying;  ///< comes first among its terms, as "(Intercept)"
  std::string subgroup;                      ///< a column with each domain's subgroup, or empty
  std::vector<std::string> categorical;      ///< columns that are categories even if they hold numbers
  /// A column of numbers, dates or durations, or empty. With it the summaries keep the rows.
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out, even with -Wextra.
  std::string time = {};
  /// As lme4 writes it. It stands in place of the response, the terms, the intercept, and unless it has no
  /// bar the domain.
  std::string formula = {};
  std::string weights = {};  ///< a column, or empty
  /// For some categories their first levels, from the reference on. They go before an order that the table
  /// declares.
  std::map<std::string, std::vector<std::string>> levels = {};
  // NOLINTEND(readability-redundant-member-init)
  diffs::Family family = diffs::Family::Gaussian;
  /// Lets a global category of many levels be a `diffs::Factor`, where that takes less memory.
  bool stores_sparsely = true;
  /// Gives the reference levels terms too, as a part (parts.hpp) needs: another table may have an earlier
  /// level.
  bool keeps_references = false;
  // NOLINTBEGIN(readability-redundant-member-init): as above
  std::optional<diffs::Link> link = std::nullopt;  ///< by default the family's usual one
  /// Beside a formula, the terms of `diffs::Nuisance`'s two predictors, as in "~ x".
  std::string dispersion = {}, zero = {};
  // NOLINTEND(readability-redundant-member-init)
  bool has_hurdle = false;
  bool has_visits = false;  ///< whether `time` is a category, over which the noise is unstructured
  Keeps keeps = Keeps::Summaries;

  [[nodiscard]] diffs::Distribution distribution() const {
    using enum diffs::Zeros;
    const bool is_hurdle = has_hurdle || (!zero.empty() && diffs::traits_of(family).is_positive);
    return {family, link.value_or(diffs::traits_of(family).usual_link),
            is_hurdle      ? Hurdle
            : zero.empty() ? Plain
                           : Inflated};
  }
};

/// How a table's columns became terms.
struct Design {
  struct Variable {
    std::string column;
    bool varying = false;
    /// Empty for a number, whose term is `column`. A level's term is `column[level]`, if the model has it.
    std::vector<std::string> levels;
    /// Of a number, as `Batch::unit` gives it.
    std::string unit = {};    // NOLINT(readability-redundant-member-init): callers may leave it out
    bool is_outcome = false;  ///< only the response or the weights read it. Such variables come last.
    /// The first levels, as far as the table or the caller has declared them.
    std::vector<std::string> order = {};  // NOLINT(readability-redundant-member-init): as above
    double mean = NAN;                    ///< of a number over the fitted rows, where that is known
  };

  std::string domain;
  std::string response;
  Intercept intercept = Intercept::Varying;
  std::vector<Variable> variables;
  // NOLINTBEGIN(readability-redundant-member-init): as above
  std::string time = {};   ///< the column of the rows' times, or empty
  std::string dates = {};  ///< that column if it holds dates, which count as days since 1970-01-01
  std::string weights = {};
  /// With the columns spelt as the table has them. `domain` and `response` are then parts of it.
  std::string formula = {};
  std::vector<std::string> groups = {};  ///< the columns that its bars group by
  /// For each call such as `poly` or `scale`, the constants that the fitted table gave it.
  std::map<std::string, std::vector<double>> bases = {};
  std::set<std::string> logical =
      {};  ///< the formula's columns and conditions that are categories of FALSE and TRUE
  std::vector<diffs::Alias> aliases = {};
  /// For some columns, a sum over the fitted rows that tells whether another fit had the same.
  std::map<std::string, std::uint32_t> checksums = {};
  /// Whether the times are months or quarters. Each month then counts as a twelfth of a year's days.
  bool has_months = false;
  bool reads_fractions = false;            ///< as in `TableOptions`
  std::string dispersion = {}, zero = {};  ///< spelt like the formula
  std::string visits = {};                 ///< a column, in place of `time`
  // NOLINTEND(readability-redundant-member-init)
};

/// Of a column that holds only whole numbers.
struct WholeNumbers {
  double least = 0;
  double most = 0;
  double mean = 0;
};

struct RegressionData {
  diffs::Summaries summaries;  ///< with all that the formula says, so that any fit can take them
  Design design;
  Index dropped_rows = 0;                       ///< those with a missing value in a column that is used
  std::vector<std::string> incomplete_columns;  ///< where those values were missing
  std::vector<std::string> subgroups;           ///< for each domain, if there is such a column
  std::map<std::string, double>
      offsets;  ///< of the terms that vary by under a thousandth of their size: the least value
  std::optional<WholeNumbers> whole_response;
  Notes notes = {};                  ///< on what was assumed  NOLINT(readability-redundant-member-init)
  bool has_pooled_products = false;  ///< some domains have been through `diffs::with_pooled_products`
  /// Of a part that was read with weights: its sums without them, and the domains in which one row has nearly
  /// all.
  std::optional<diffs::Summaries> unweighted = std::nullopt;
  // NOLINTBEGIN(readability-redundant-member-init)
  std::set<std::string> dominated = {};
  /// If it is kept: the rows that this rank has read, and for each its place among all of those.
  diffs::ModelFrame frame = {};
  std::vector<Index> row_of = {};
  // NOLINTEND(readability-redundant-member-init)
  Index read_rows = 0;  ///< on this rank
};

/// The columns that a formula names. A fault in it is an InvalidArgument that gives its place.
struct FormulaColumns {
  std::vector<std::string> values;
  std::vector<std::string> labels;  ///< those that it groups by, or takes as factors
  bool has_effects = true;          ///< whether it has a bar
};

HETRA_API FormulaColumns formula_columns(const std::string& formula, const std::string& dispersion = "",
                                         const std::string& zero = "");

/// Streams the files into summaries. They may order their columns differently and share domains.
/// A column of words is a category. Its first level, in the declared order or else sorted, is the reference
/// and gets no term, except for the first category of a model without an intercept. Collective: all ranks
/// give the same list and each reads its share of it, after which the summaries are shared out.
HETRA_API RegressionData read_regression(const Context& context, std::span<const std::string> paths,
                                         const RegressionColumns& columns, const TableOptions& options = {});

enum class FrameHolds {
  WholeTable,  ///< it is read on this rank alone
  RanksShare,  ///< collective: the table is all ranks' frames together, and the summaries are shared out
};

/// The same for rows in memory.
HETRA_API RegressionData read_regression(const Context& context, const Frame& frame,
                                         const RegressionColumns& columns, const TableOptions& options = {},
                                         FrameHolds holds = FrameHolds::WholeTable);

/// The same for the rest of a table, on this rank alone.
HETRA_API RegressionData read_regression(const Context& context, TableReader& reader,
                                         const RegressionColumns& columns);

/// `Summaries::drop_aliased`, which the design keeps a record of. A term that only its huge offset makes look
/// like a multiple of another is a DataError, which can happen only where the model has no intercept to
/// centre it on. Collective.
HETRA_API std::vector<std::string> drop_aliased(const Context& context, RegressionData& data);

/// A model with the design that applies it to a table.
struct RegressionModel {
  Design design;
  diffs::Model model;
};

/// Collective. Takes `subgroups`, which name each domain's, unless no rank has any. Otherwise it searches, by
/// pairs if there are such options.
HETRA_API diffs::Fit fit_summaries(const Context& context, const diffs::Summaries& summaries,
                                   std::span<const std::string> subgroups,
                                   const diffs::MixtureOptions& options,
                                   const std::optional<diffs::PairwiseOptions>& pairwise = std::nullopt);

struct HETRA_API RegressionFit {
  RegressionData data;
  std::vector<std::string> dropped_terms;  ///< as aliased
  diffs::Fit fit;

  /// Of this rank's domains.
  [[nodiscard]] RegressionModel model() const;
};

/// Collective. Reads the table, drops the aliased terms and fits the model, whatever its formula and family.
HETRA_API RegressionFit fit_regression(const Context& context, std::span<const std::string> paths,
                                       const RegressionColumns& columns,
                                       const diffs::MixtureOptions& options = {},
                                       const TableOptions& reading = {});
HETRA_API RegressionFit fit_regression(const Context& context, const Frame& frame,
                                       const RegressionColumns& columns,
                                       const diffs::MixtureOptions& options = {},
                                       const TableOptions& reading = {});

/// The design as a model of this fit needs it: with the fit's aliases and means, and without the time unless
/// predictions need that.
HETRA_API Design design_for(Design design, const diffs::Fit& fit);

HETRA_API RegressionModel load_regression(const std::string& path);
/// Whether a domain of this name is needed.
using DomainFilter = std::function<bool(std::string_view name)>;
/// The same with only the domains that pass the filter, and perhaps a few more. The others are neither parsed
/// nor checked, which is many times as fast. `choose` makes the filter once the design is known.
HETRA_API RegressionModel load_regression_for(const std::string& path,
                                              const std::function<DomainFilter(const Design&)>& choose);
HETRA_API void save_regression(const RegressionModel& stored, const std::string& path);

/// The same for the contents of such a file. `source` names them in messages.
HETRA_API RegressionModel regression_from_bytes(std::string_view bytes,
                                                std::string_view source = "the bytes");
HETRA_API std::string to_bytes(const RegressionModel& stored);

/// Calibrates a predictor of any model with the table's rows. The result says what was dropped and assumed.
HETRA_API RegressionData calibrate(const Context& context, TableReader reader, const Design& design,
                                   diffs::Predictor& predictor);

/// The domains that the table's remaining rows name, or none if there are more rows than `most_rows`.
HETRA_API std::optional<std::set<std::string>> domains_in(TableReader& reader, const Design& design,
                                                          Index most_rows);

/// Calls `emit` for each row of the table, with no prediction if it lacks a value. Where the fitted rows give
/// no estimate, as for a pair of levels that none of them had, the prediction is NaN. Without `by_domain` the
/// domain column is not read. A category that the fit never saw is a DataError. Returns the notes on
/// what was assumed.
HETRA_API Notes predict_table(TableReader reader, const Design& design, diffs::Predictor& predictor,
                              bool by_domain,
                              const std::function<void(const std::optional<diffs::Prediction>&)>& emit);

}  // namespace hetra::io
