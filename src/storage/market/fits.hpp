// Subspaces kept in a market file. Each is found by what it was learnt from, so none can be stale.
#pragma once

#include <span>
#include <string>

#include "hetra/subspace.hpp"
#include "storage/json.hpp"
#include "storage/market/database.hpp"

namespace hetra::io {

Json subspace_json(const learnware::Subspace& subspace);
learnware::Subspace read_subspace(const Json& json);

/// A digest of the specifications, whatever their order.
std::string content_key(std::span<const learnware::Learnware> learnwares);

/// A row of the table `fits`.
struct KeptFit {
  std::string content, settings, fit;
};

/// Adds a subspace that it had to learn to `learnt`, and also to a market in memory.
learnware::Subspace cached_subspace(const Context& context, Database& database,
                                    std::span<const learnware::Learnware> learnwares,
                                    const learnware::SubspaceOptions& options, std::vector<KeptFit>& learnt);

/// A search must not fail, or wait long, because the market is read-only or busy.
void try_to_keep(const std::string& market, std::span<const KeptFit> fits) noexcept;

}  // namespace hetra::io
