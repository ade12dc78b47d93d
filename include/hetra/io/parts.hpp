// A part is a site's or a month's rows as each domain's sums, with the design that made them. A fit of
// several parts is the fit of all their rows. In memory a part is what `read_regression` gives with
// `keeps_references`. With further grouping factors its "domains" are cells, as `diffs::from_cells` takes
// them.
#pragma once

#include "hetra/io/regression.hpp"

namespace hetra::io {

/// Throws an InvalidArgument unless the columns describe the part's model.
HETRA_API void require_same_model(const RegressionColumns& columns, const Design& design);
/// The columns that read more rows for a part of this design, without any subgroups.
HETRA_API RegressionColumns columns_for(const Design& design);

/// Adds the second part to the first. They must be of one model, but may have other domains and levels.
/// `source` names the second in messages.
HETRA_API void pool(const Context& context, RegressionData& pooled, RegressionData part,
                    const std::string& source);

/// Makes the part what a fit takes: it leaves the reference levels out, and joins cells into their domains.
HETRA_API void prepare_fit(const Context& context, RegressionData& part);

/// Throws a DataError if pooled parts have one id or level in two spellings, unless the options keep those
/// apart.
HETRA_API void require_one_spelling(const RegressionData& pooled, const TableOptions& options);

struct Withheld {
  Index domains = 0;
  Index rows = 0;
  std::set<std::string> pooled_terms;  ///< as `diffs::with_pooled_products` takes them
  bool are_cells = false;
};

/// Removes the domains of fewer rows than the least or with one row of nearly all the weight, and the levels
/// that only they have. Where a sum would still rest on fewer rows, a domain's thirds go, or the global
/// terms' products are pooled. If that does not help, it is a DataError that names the column.
HETRA_API Withheld withhold_small_domains(RegressionData& part, Index least_rows);

/// Whether it is a regular file that starts as a part does.
HETRA_API bool is_part(const std::string& path);
HETRA_API RegressionData load_part(const std::string& path);
HETRA_API void save_part(const RegressionData& part, const std::string& path);

}  // namespace hetra::io
