#pragma once

#include "learnware/protocol.hpp"

namespace hetra::experiments {

/// A developer's model with class probabilities: her own forest, or her SVM again with LIBSVM's Platt
/// scaling.
std::shared_ptr<const learnware::Model> with_probabilities(const Split& split, const Developer& developer);

}  // namespace hetra::experiments
