// The methods that the learnware tables compare. To add one, add a line to `contenders()`.
#pragma once

#include "learnware/protocol.hpp"

namespace hetra::experiments {

/// One split's markets, which all contenders share.
struct Arena {
  Arena(const Context& on, const Split& of);

  /// Ten k-means centres with their weights, under the scenario's kernel.
  [[nodiscard]] learnware::SpecOptions paper_spec_options() const;
  [[nodiscard]] learnware::SubspaceOptions subspace_options() const;
  [[nodiscard]] learnware::Recommendation recommend(const learnware::Subspace& in, const User& user) const;

  const Context& context;
  const Split& split;
  Learnwares paper_market;
  learnware::Subspace subspace;
  Places same_columns;  ///< the learnwares that have exactly the user's
};

/// A user's accuracy.
using Scorer = std::function<double(const User&)>;

struct Contender {
  std::string name;
  std::function<Scorer(const Arena&)> prepare;
};

std::vector<Contender> contenders();
/// What differential privacy costs. Its noise does not follow the seed.
std::vector<Contender> private_contenders();

/// It has no notion of a failed match, so it is forced.
Scorer papers_method(const Arena& arena, const learnware::Subspace& subspace);

}  // namespace hetra::experiments
