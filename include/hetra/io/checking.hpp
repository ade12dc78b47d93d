// Whether a fitted model suits a table: its residuals, and responses drawn from it.
#pragma once

#include "hetra/io/regression.hpp"
#include "hetra/io/table_writer.hpp"

namespace hetra::io {

struct ResidualOptions {
  Index replicates = 250;  ///< behind the simulated residuals; with 0 they are NaN
  std::uint64_t seed = 0;
  Index stride = 1;  ///< one row in so many is looked at
};

struct TableColumns {
  std::vector<OutputColumn> columns;  ///< with NaN where a row lacks a value
  Notes notes;
};

/// The columns prediction, residual, pearson and simulated, as `diffs::Residual` and `diffs::Simulator` have
/// them. The last does not depend on the predictor's level, since its replicates have new effects.
HETRA_API TableColumns residuals_of(const Context& context, TableReader reader, const Design& design,
                                    diffs::Predictor& predictor, const ResidualOptions& options = {});

struct ReplicateOptions {
  Index replicates = 1;
  std::uint64_t seed = 0;
  bool keeps_effects = false;  ///< as for `diffs::Simulator`
};

/// The columns sim_1, sim_2, ..., in the form of the fitted response. For `cbind` they are the successes.
HETRA_API TableColumns simulate_table(const Context& context, TableReader reader,
                                      const RegressionModel& stored, const ReplicateOptions& options = {});

}  // namespace hetra::io
