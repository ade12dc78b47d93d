#pragma once

#include "mixed/formula/model_terms.hpp"

namespace hetra::io {

/// NaN where a value is missing.
struct Response {
  std::vector<double>
      values;  ///< for a binomial response, the share of successes; for an ordinal one, its place
  std::vector<double> trials;  ///< empty without cbind
  std::vector<double> weights;
};

/// Of a design whose response is among its variables. Values that the family cannot have are a DataError.
Response response_of(const ModelTerms& terms, std::span<const Cells> variables, Arithmetic& arithmetic,
                     diffs::Distribution family);

/// Those of a response that is a category, from the failure or the lowest on; otherwise none.
std::vector<std::string> response_levels(const ModelTerms& terms);

/// The weights' column, which is the design's last variable. A negative weight is a DataError.
std::vector<double> weights_of(const Design& design, Cells cells);

/// Says which word counts as a success, unless the words themselves do.
void note_success(const ModelTerms& terms, Notes& notes);

}  // namespace hetra::io
