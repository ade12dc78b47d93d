// For a fit's test of itself, the rows of some domains are also summed in folds. That needs no second pass
// over the rows, and bounded memory.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>

#include "hetra/communicator.hpp"
#include "hetra/diffs.hpp"
#include "mixed/crossproducts/segment_grams.hpp"

namespace hetra::diffs {

/// Rows that are grouped by domain: domains[s] has the rows order[offsets[s]] to order[offsets[s + 1] - 1],
/// or without an order the rows [offsets[s], offsets[s + 1]).
struct Segments {
  std::span<const Index> order;
  std::span<const Index> offsets;
  std::span<const std::string> domains;

  [[nodiscard]] Index row(Index at) const { return order.empty() ? at : order[at]; }
};

/// A domain takes part if the hash of its name starts with enough zeros, and that number rises whenever there
/// are too many. So the choice depends on neither the order of the rows nor the ranks.
class Folds {
 public:
  /// Thirds of a domain's rows. The last is a thirtieth of them, and belongs to the first third.
  static constexpr Index kCount = 4;
  static constexpr Index kThirds = 3;
  static constexpr Index kFew = 3;

  struct Domain {
    std::array<Index, kCount> rows{};
    Matrix grams;  ///< a row for each fold
  };

  /// Equal rows share a fold, unless all of each domain's rows are at hand. A response of few values needs
  /// them dealt apart.
  enum class Repeats { Together, Apart };
  /// Gives the rows to sum, from their places among the segments' rows.
  using Rows = std::function<RowSource(std::span<const Index> places)>;

  /// A row's fold follows from its `values`, so that neither its place nor its device can matter. `backend`
  /// makes the sums.
  void add(const Job& job, backend::Backend& backend, const Source<>& values, const Segments& segments,
           const Rows& rows, Repeats repeats);
  /// Adds a domain's thirds, if it is among those that take part.
  void add(const std::string& name, std::span<const DomainSums::Part> thirds, Index width);
  /// Empty if it takes no part.
  [[nodiscard]] std::vector<DomainSums::Part> thirds_of(const std::string& name) const;
  /// Drops domains until Gram matrices of this width are within the limits.
  void make_room(Index width);
  /// Collective. Gives each domain to its owner.
  void share_out(Communicator& ranks, Index width);
  /// Collective. Leaves the domains that one rank would have taken, of ranks that share none.
  void agree(Communicator& ranks, Index width);

  std::map<std::string, Domain> domains;

 private:
  [[nodiscard]] bool takes(const std::string& name) const;
  void require_zeros(int zeros);

  int zeros_ = 0;
};

}  // namespace hetra::diffs
