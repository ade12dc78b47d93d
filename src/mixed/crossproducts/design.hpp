// Kept rows as the solver reads them: sorted by the levels of the leading random term, which is eliminated
// first. That is the term with the most effects, among those whose every level lies on one rank. Under serial
// correlation it is the domain, since whitening mixes a domain's rows.
#pragma once

#include "mixed/crossproducts/domain_set.hpp"
#include "mixed/crossproducts/sparsity.hpp"

namespace hetra::diffs {

/// The random terms are the domains and then the further factors. The dense columns are [X Z y], with the
/// leading term's before y if that is not the domain. The coefficients are numbered with the sparse ones
/// first, and then as the dense columns.
struct MixedDesign {
  struct Choices {
    bool with_factors = true;
    bool is_serial = false;
    /// The number of subgroups whose centres are sparse coefficients; 1 if they are those of Z.
    Index subgroups = 1;
    Solver solver = Solver::Auto;
  };

  /// Columns of a row's entries.
  struct Term {
    const Factor* factor;  ///< null for the columns of Z
    Index width;
    Index sparse;  ///< its place among the sparse terms, or -1 if it leads
    Index first_entry = 0;
  };

  /// Collective. `subgroup_of` is for the set's domains.
  MixedDesign(Communicator& ranks, const DomainSet& set, std::span<const Index> subgroup_of,
              const Choices& choices);

  [[nodiscard]] Index size() const { return starts.back(); }
  [[nodiscard]] Index levels() const { return std::ssize(starts) - 1; }
  [[nodiscard]] Index effects() const { return terms[leading].width; }
  [[nodiscard]] Index width() const { return sums->width() + (leading > 0 ? effects() : 0); }
  [[nodiscard]] Index coefficients() const { return sparsity->fixed + width() - 1; }
  [[nodiscard]] Index first_coefficient(Index term) const;
  /// Of a subgroup's coefficients, for the columns of X and then of Z.
  [[nodiscard]] std::vector<Index> places_of(Index subgroup) const;
  /// Those that the model does not hold at zero. One that the earlier explain gives way.
  [[nodiscard]] std::vector<Index> free_coefficients() const;

  const Sums* sums;
  Index subgroups;
  std::vector<Term> terms;  ///< the random ones, the sparse categories, and any centres
  Index random_terms = 1, leading = 0;
  Index first_domain = 0;             ///< this rank's, where the domains are numbered through all
  std::vector<Index> order, starts;   ///< the kept rows, and where each leading level's begin
  std::vector<Index> leading_levels;  ///< those that have rows here
  std::vector<SparseTerm> sparse;
  std::unique_ptr<Sparsity> sparsity;

 private:
  /// `domain_of` has each kept row's place in the set, or -1.
  void sort_rows(const std::vector<Index>& domain_of, Index own_domains, bool is_serial);
};

}  // namespace hetra::diffs
