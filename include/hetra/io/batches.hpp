// Many fits of one design, from tables. hetra/batches.hpp has the fits.
#pragma once

#include "hetra/batches.hpp"
#include "hetra/io/regression.hpp"

namespace hetra::io {

struct EachOptions {
  /// With a formula. On its left side `y` stands for each response, as in `log(y + 1)` or `cbind(y, n - y)`.
  RegressionColumns columns;
  diffs::MixtureOptions mixture = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  diffs::Adjustment adjustment = diffs::Adjustment::FalseDiscovery;
};

struct EachFit {
  std::vector<std::string> responses;
  diffs::ResponseFits fits;
  Index dropped_rows = 0;                       ///< for all responses, since the design lacks a value there
  std::vector<std::string> incomplete_columns;  ///< where those values were missing
  Notes notes;                                  ///< on what was assumed
};

/// The places of the columns that these names or patterns choose. A pattern passes over those that the model
/// itself reads.
HETRA_API std::vector<Index> select_responses(const TableReader& table, std::span<const std::string> patterns,
                                              const RegressionColumns& columns);

/// Collective, and every rank gives the whole table, which is read more than once. The responses have a row
/// for each of its rows.
HETRA_API EachFit fit_each(const Context& context, TableReader& table, std::vector<std::string> names,
                           const diffs::Responses& responses, const EachOptions& options);

/// The same for responses among the columns of a `second` table, or of the first if that is null. Without
/// patterns they are all columns of the second that the first lacks. A column that both have must agree, so
/// that rows in another order are a DataError. Past 32 MiB, the responses wait in a temporary file.
HETRA_API EachFit fit_each(const Context& context, TableReader& table, TableReader* second,
                           std::span<const std::string> patterns, const EachOptions& options);

/// Collective, and every rank gives the whole table. `diffs::bootstrap_test` for two stored models of its
/// rows, in either order.
HETRA_API diffs::BootstrapTest bootstrap_test(const Context& context, TableReader& table,
                                              const RegressionModel& one, const RegressionModel& other,
                                              const diffs::BootstrapOptions& options = {});

}  // namespace hetra::io
