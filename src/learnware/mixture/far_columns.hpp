// Columns of a user's that are unlike every learnware's, as they are in another unit or with other names for
// their levels. One such column among ten hardly moves the distance between rows, yet it can spoil every
// answer.
#pragma once

#include <string>
#include <vector>

#include "hetra/spec.hpp"

namespace hetra::learnware {

struct FarColumn {
  std::string name;
  std::string finding;  ///< a clause that starts with the name
};

/// `responsibilities` is the user's points x `specs`, and zero for those that are not recommended.
/// `tolerance` multiplies how far a column must be, if it is above 1.
std::vector<FarColumn> far_columns(std::span<const Spec* const> specs, const Spec& user_spec,
                                   const Matrix& responsibilities, double tolerance);

}  // namespace hetra::learnware
