// Which unknowns meet once the leading term is eliminated. Two random effects meet only if a chain of rows
// joins them, so nested factors fall into many small components, and crossed ones into one large.
#pragma once

#include "hetra/communicator.hpp"
#include "shared/row_tasks.hpp"

namespace hetra::diffs {

using backend::Place;

/// Effects or coefficients of which each row meets those of one level, or of none.
struct SparseTerm {
  Index levels = 0;
  Index width = 1;
  bool is_random = true;
  std::vector<Index> level_of;  ///< for each sorted row; dropped once the unknowns are numbered
  std::vector<Index> places;    ///< each level's first unknown
};

/// The length of the list in which a typical item lies: the sum of the squared lengths, over their sum.
Index typical_length(std::span<const Index> starts);

/// The lists of `backend::MixedRows` and `backend::Equations`.
struct Sparsity {
  struct Lists {
    std::vector<Index> starts{0};
    std::vector<Place> items;
  };

  /// Collective. Numbers the terms' unknowns, of which the random come first. `starts` bound the rows of the
  /// leading levels. A serial row also meets its predecessor's unknowns. A dense block past the limit is a
  /// DataError.
  Sparsity(Communicator& ranks, std::span<SparseTerm> terms, std::span<const Index> starts, bool is_serial);

  Index random = 0, fixed = 0;
  Index entries = 0;  ///< of a row
  std::vector<Place> coupling_of, level_of_coupling;
  Lists couplings, couplings_of, entries_of, entries_of_coupling;
  std::vector<Index> bounds{0}, row_starts;
  std::vector<Place> component_of;
  Index cells = 0;
};

}  // namespace hetra::diffs
