// Which learnwares a reuse combines. A search sees only specifications, so the recommended models are first
// compared with one another and with some witnesses (agreement.hpp). A dissenter is left out, and a witness
// takes its place. Labelled rows have the last word on that, and admit more of the shortlist to a blend.
#pragma once

#include "learnware/reuse/router.hpp"

namespace hetra::learnware {

/// Makes the task use those learnwares. It is a DataError if models contradict each other, and neither a
/// majority nor labels tell which are right.
std::vector<Reuse::LeftOut> choose_learnwares(ReuseTask& task);

}  // namespace hetra::learnware
