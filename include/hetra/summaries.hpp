// What a fit reads: a model's terms and structure, and each domain's sums. diffs.hpp has the model and the
// fits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/family.hpp"
#include "hetra/matrix.hpp"

namespace hetra::diffs {

struct Terms {
  std::vector<std::string> global;   ///< the columns of X; may be empty
  std::vector<std::string> varying;  ///< the columns of Z. An intercept is a column of ones like any other.

  [[nodiscard]] Index size() const { return std::ssize(global) + std::ssize(varying); }
  /// Counting the global terms and then the varying.
  [[nodiscard]] const std::string& name(Index term) const {
    return term < std::ssize(global) ? global[term] : varying[term - std::ssize(global)];
  }
};

/// The form of the effects' covariance.
enum class Covariance {
  Auto,          ///< the best of the next three by BIC
  Isotropic,     ///< one variance for all varying terms
  Diagonal,      ///< one for each
  Unstructured,  ///< and correlations
  /// One variance once each column is divided by its root mean square. It stands for Isotropic when a search
  /// chooses the form, so that the columns' units cannot matter.
  ScaledIsotropic,
  Given,  ///< in a result, if the variances were not estimated
};

struct Plan;

/// What a model says beyond its terms.
struct HETRA_API Structure {
  Distribution family;
  Covariance covariance = Covariance::Auto;  ///< holds unless a fit's options ask for another
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out, even with -Wextra.
  /// Only the effects of varying terms with the same number are correlated. A term that is not here has 0.
  std::map<std::string, Index> blocks = {};
  /// The varying terms whose mean over the domains is zero, in a model without subgroups.
  std::set<std::string> zero_mean = {};
  /// Without them, the varying terms are fixed ones like the global, and the domains only group the noise.
  bool has_effects = true;
  /// The terms of `Nuisance`'s two predictors. A family that needs one has an intercept by default.
  std::vector<std::string> dispersion = {}, zero = {};
  std::vector<std::string> categories = {};  ///< of an ordinal response, which is a row's place among them
  /// With these the noise has an unstructured covariance, and a row's time is its place among them.
  std::vector<std::string> visits = {};
  // NOLINTEND(readability-redundant-member-init)

  [[nodiscard]] Plan plan(bool has_times, bool has_factors) const;
};

/// A term of this name must be a column of ones.
constexpr const char* kInterceptName = "(Intercept)";

/// A term that over the fitted rows is a sum of others. A row that breaks this has no estimate.
struct Alias {
  std::string term;
  std::map<std::string, double> weights;  ///< of the others
  double tolerance = 0;
};

struct RepeatedTime {
  std::string domain;
  double time = 0;
};

/// One domain's share of some summaries, which can be stored or sent in place of its rows.
struct DomainSums {
  struct Part {
    Index rows = 0;
    std::vector<double> gram;  ///< of the centred [X Z y], row by row, with the rows' weights
  };

  std::string name;
  Part all;
  /// None, or the three parts into which its rows were dealt for a fit's test on held-out rows.
  std::vector<Part> thirds;
  double log_weights = 0;  ///< the sum of the logarithms of its rows' weights
};

struct Observations;
struct Sums;

/// What a fit reads: each domain's row count and Gram matrix of [X Z y]. Rows may arrive in any order over
/// many calls. All are kept only if the model's `Plan` needs them, and otherwise a few to test forecasts.
/// Domains are numbered as they first appear.
class HETRA_API Summaries {
 public:
  explicit Summaries(Terms terms, Structure structure = {});
  Summaries(Summaries&&) noexcept;
  Summaries& operator=(Summaries&&) noexcept;
  ~Summaries();
  [[nodiscard]] Summaries copy() const;

  /// Adds rows [X Z y], with the name of each row's domain.
  void add(const Context& context, MatrixView rows, std::span<const std::string> domains);
  /// The same for rows in single precision. The sums are in double.
  void add(const Context& context, FloatMatrixView rows, std::span<const std::string> domains);
  /// Adds rows that are already grouped: domains[s] has rows [offsets[s], offsets[s + 1]).
  void add(const Context& context, MatrixView rows, std::span<const Index> offsets,
           std::span<const std::string> domains);
  /// Adds rows with all that a model may have of them. Each call must give the same factors, and times or
  /// none.
  void add(const Context& context, Observations rows);

  /// Adds rows that were summed elsewhere, in these terms and with that centring.
  void add(const DomainSums& sums, const Centring& centring);
  /// A centring that keeps the sums' digits and tells of no single row, since its origins are means.
  [[nodiscard]] Centring mean_centring() const;
  /// `centring` is the one above.
  [[nodiscard]] DomainSums sums_of(Index domain, const Centring& centring) const;

  /// Throws a DataError unless the context has the memory for so many domains. `add` checks this too.
  void require_room(const Context& context, Index domains) const;

  /// Changes the terms, matching them by name. A new term counts as zero in the rows so far, as the indicator
  /// of a newly seen category is.
  void set_terms(Terms terms);
  /// With the same family, and the same model of the noise.
  void set_structure(Structure structure);
  /// Collective. Gives each domain to one rank, and adds up its parts from all. Ranks need this between their
  /// last `add` and a fit, whose results for domains are then for the rank's own.
  void share_out(const Context& context);
  /// In place of that, where every rank has all rows: drops the other ranks' domains.
  void keep_own_share(const Context& context);
  /// Collective. Removes the terms that, over all rows, are zero or a combination of others, and returns
  /// their names. An intercept is kept before varying terms, those before global ones, and otherwise the
  /// earlier. One with a mean of zero always stays.
  std::vector<std::string> drop_aliased(const Context& context);
  /// Collective. The terms that `drop_aliased` would remove.
  [[nodiscard]] std::vector<Alias> aliases(const Context& context) const;
  /// Removes those.
  void drop(std::span<const Alias> aliases);

  [[nodiscard]] const Terms& terms() const;
  [[nodiscard]] const Structure& structure() const;
  [[nodiscard]] Index domains() const;
  [[nodiscard]] const std::vector<std::string>& names() const;
  [[nodiscard]] const std::vector<Index>& rows() const;
  [[nodiscard]] Index total_rows() const;
  /// A domain's square Gram matrix, row by row.
  [[nodiscard]] std::vector<double> gram(Index domain) const;
  [[nodiscard]] bool is_shared_out() const;
  /// For each domain, a number that rises in the order of first appearance, through one rank after another.
  [[nodiscard]] const std::vector<Index>& arrivals() const;
  /// The first of this rank's domains with two rows at one time, which a fit would refuse.
  [[nodiscard]] std::optional<RepeatedTime> repeated_time() const;
  /// For the library's own use.
  [[nodiscard]] const Sums& sums() const;
  explicit Summaries(Sums&& sums);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Summaries in which a domain keeps these global terms' products only with the varying terms and the
/// intercept. Their other products follow from all domains' total, and there are no thirds. REML gives the
/// same fit, since it needs no more. `estimate_domains` and the pairwise search do.
HETRA_API Summaries with_pooled_products(const Summaries& summaries,
                                         const std::set<std::string>& pooled_terms);

}  // namespace hetra::diffs
