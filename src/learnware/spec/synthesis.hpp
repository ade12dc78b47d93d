// Made-up rows that are distributed like a table's, under differential privacy. Three queries read the table,
// each with noise: its count, each column's histogram, and a sum of random Fourier features (as in DP-MERF,
// by Harder, Adamczewski and Park, 2021). Rows are drawn column by column from the histograms, and then
// weighted to match the features, which brings back some of the dependence between columns. Whatever is made
// of them is private too.
#pragma once

#include "hetra/spec.hpp"

namespace hetra::learnware {

struct Synthetic {
  Table table;     ///< all on the first rank
  Index rows = 0;  ///< the noisy count
  std::vector<std::string> partial_categories;
};

/// Collective.
Synthetic synthesise(const Context& context, TableView table, const SpecOptions& options);

}  // namespace hetra::learnware
