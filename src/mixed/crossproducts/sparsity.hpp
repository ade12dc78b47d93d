// Which unknowns meet once the leading term is eliminated. Two random effects meet only if a chain of rows
// joins them, so nested factors fall into many small components, and crossed ones into one large. For the
// Krylov solver that is cut into its levels, which are numbered term by term.
#pragma once

#include "buffer.hpp"
#include "hetra/communicator.hpp"
#include "hetra/diffs.hpp"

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
  Sparsity(Communicator& ranks, std::span<SparseTerm> terms, std::span<const Index> starts, bool is_serial,
           Solver solver);

  Index random = 0, fixed = 0;
  Index entries = 0;  ///< of a row
  std::vector<Place> coupling_of, level_of_coupling;
  Lists couplings, couplings_of, entries_of, entries_of_coupling;
  std::vector<Index> bounds{0}, row_starts;
  std::vector<Place> component_of;
  Index cells = 0;
  bool is_cut = false;
  Lists neighbours;  ///< only if it is cut
};

class ResidentLists {
 public:
  ResidentLists(backend::Backend& backend, const Sparsity::Lists& lists)
      : starts_(backend, lists.starts), items_(backend, lists.items), length_(typical_length(lists.starts)) {}

  [[nodiscard]] backend::Lists view() const { return {starts_.data(), items_.data(), length_}; }
  [[nodiscard]] Index size() const { return starts_.size() - 1; }

 private:
  backend::Buffer<Index> starts_;
  backend::Buffer<Place> items_;
  Index length_;
};

}  // namespace hetra::diffs
