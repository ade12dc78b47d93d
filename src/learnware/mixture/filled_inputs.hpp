// Whether a table has enough of a model's inputs. The others are filled in, and the part of an answer that
// rests on those is a guess:
//   guessed = sum_{j lacked} reliance_j (1 - R_j^2),
// where R_j^2 is the share of input j's variance that the table's own columns explain, among the learnware's
// rows.
#pragma once

#include "hetra/market.hpp"

namespace hetra::learnware {

/// Why the learnware cannot serve a table of these columns, as a clause; empty if it can.
std::string lack_of_inputs(const Learnware& learnware, const Spec& user_spec);

}  // namespace hetra::learnware
