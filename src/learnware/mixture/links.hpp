// Completing one learnware's points with the columns of others.
#pragma once

#include "learnware/mixture/landscape.hpp"

namespace hetra::learnware {

/// The donors that each point keeps. All other links are dropped.
constexpr Index kCopies = 8;

/// A member's points in all the user's columns, each `kCopies` times in a row.
Matrix linked_copies(backend::Backend& backend, const Landscape& landscape, Index member);

}  // namespace hetra::learnware
