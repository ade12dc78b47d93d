#pragma once

#include "backend.hpp"
#include "hetra/subspace.hpp"

namespace hetra::learnware {

/// `project` and `reconstruct`, on a back end that is already chosen and with arguments already checked.
Matrix project(backend::Backend& backend, const Subspace& subspace, TableView table);
Matrix reconstruct(backend::Backend& backend, const Subspace& subspace, MatrixView coordinates,
                   std::span<const std::string> columns);

/// Whether any of these columns says something about the coordinates.
bool can_project(const Subspace& subspace, std::span<const std::string> columns);

/// A subspace's fields are public, so its sizes are checked before use.
void require_valid(const Subspace& subspace);

}  // namespace hetra::learnware
