// Many fits of one design: to each of many responses, or to the replicates of a parametric bootstrap.
//
// The calls are collective. Every rank gives all rows, fits its share of the responses, and gets all results.
// No result depends on the other responses, the threads, the ranks or the memory budget.
#pragma once

#include <functional>
#include <variant>

#include "hetra/prediction.hpp"

namespace hetra::diffs {

/// Consecutive responses, a column each. NaN is a blank, whose row that response leaves out.
struct ResponseBlock {
  std::variant<MatrixView, FloatMatrixView> cells;
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave it out.
  /// Why some of the columns, by their places here, cannot be fitted.
  std::map<Index, std::string> faults = {};
  // NOLINTEND(readability-redundant-member-init)
};

struct HETRA_API Responses {
  Index rows = 0;
  Index count = 0;
  Location location = Location::Host;
  /// A block on the host must last until the next call, and one on the GPU until the call after that. A
  /// rank asks only for the responses that `Communicator::share_of` gives it.
  std::function<ResponseBlock(Index first, Index count)> read;
  /// For each of the model's rows, its row in the blocks; empty if they are the same.
  std::vector<Index> row_of = {};  // NOLINT(readability-redundant-member-init): as above

  /// These read the matrix where it lies.
  static Responses of(MatrixView matrix);
  static Responses of(FloatMatrixView matrix);
};

/// What a model estimates besides its fixed coefficients.
struct Parameter {
  enum class Kind {
    Variance,
    Correlation,
    Other,  ///< such as a family's dispersion, or a coefficient of the zeros
  };

  Kind kind = Kind::Other;
  std::string
      name;  ///< such as "var_Days|Subject", "cor_Days.(Intercept)|Subject", "var_Residual", "dispersion"
  // NOLINTBEGIN(readability-redundant-member-init): as above
  std::string factor = {};  ///< "Residual" for the noise
  std::string term = {}, other_term = {};
  // NOLINTEND(readability-redundant-member-init)
};

struct ResponseFit {
  Index rows = 0;
  double log_likelihood = NAN;  ///< the one that was maximised; NaN if there are no estimates
  Index nodes = 1;              ///< of the quadrature
  bool converged = false;
  /// Whether the back end fitted it in a batch. The others have been fitted one at a time, to the same
  /// result.
  bool is_batched = false;
  /// Why it has no estimates or has not converged, or else empty.
  std::string reason = {};  // NOLINT(readability-redundant-member-init): as above
};

struct ResponseFits {
  std::vector<std::string> terms;  ///< the intercept, the other varying terms, and the global ones
  std::vector<Parameter> parameters;
  std::vector<ResponseFit> models;
  /// Response by response, one for each term. One that its response's rows do not determine is NaN.
  std::vector<Coefficient> coefficients;
  std::vector<double> p_values,
      adjusted_p_values;             ///< likewise; each term's are adjusted across the responses
  Matrix values;                     ///< of the parameters, with a row for each response
  std::vector<std::string> aliased;  ///< the terms that were dropped for all responses
  Report report;
};

/// Fits the model without subgroups to each response, in the place of the last column of the frame's rows.
/// One that cannot be fitted gets a reason, and does not stop the others.
HETRA_API ResponseFits fit_each(const Context& context, ModelFrame frame, const Responses& responses,
                                const MixtureOptions& options = {},
                                Adjustment adjustment = Adjustment::FalseDiscovery);

struct HETRA_API BootstrapOptions {
  Index replicates = 1000;
  std::uint64_t seed = 0;

  void validate() const;
};

struct Bootstrap {
  /// With 95%. The bounds are NaN where the fit has no estimate.
  struct Interval {
    std::string name;  ///< of a term, or of a `Parameter`
    double estimate = NAN, lower = NAN, upper = NAN;
  };

  Index replicates = 0;
  Index failed = 0;  ///< those without estimates, which are left out
  std::vector<Interval> intervals;
  Matrix estimates;  ///< a row for each replicate, and a column for each interval
  Report report;
};

/// Draws responses from the fit as `Simulator` does, and fits each with the same `options`, subgroups and
/// form of covariance. The intervals are the replicates' percentiles, which for a variance are corrected for
/// bias. For the coefficients of a Gaussian response, or of subgroups that a search found, they are those of
/// the t statistic. `model` is that of the fit, and both have all ranks' domains. A fit that is overdispersed
/// or has not converged is a DataError.
HETRA_API Bootstrap bootstrap(const Context& context, ModelFrame frame, const Fit& fit, const Model& model,
                              const MixtureOptions& options, const BootstrapOptions& drawing = {});

struct BootstrapTest {
  Index replicates = 0;
  Index failed = 0;
  double p_value = NAN;
  Report report;
};

/// A model with its rows, and what was stored of its fit to them.
struct FittedFrame {
  ModelFrame frame;
  const Model& model;
};

/// The chance of as high a likelihood ratio, in responses that are drawn from the smaller model. Unlike the
/// chi-square's p value, it holds for a variance and for few levels. Rows to which a model was not fitted are
/// a DataError.
HETRA_API BootstrapTest bootstrap_test(const Context& context, FittedFrame smaller, FittedFrame larger,
                                       const BootstrapOptions& drawing = {});

/// Collective. All ranks' rows, one rank after another.
HETRA_API ModelFrame gather(const Context& context, ModelFrame own);

}  // namespace hetra::diffs
