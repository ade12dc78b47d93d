// Ridge regression on random Fourier features, tuned so that its errors do not tell who was in the table.
//
// With centred features P and targets Y (a value, or a 0/1 column for each class),
//   W = (P'P + lambda I)^-1 P'(Y + s E),     h_i = p_i' (P'P + lambda I)^-1 p_i,
// and row i, had it been left out, would have had the scores f_i - (y_i + s e_i - f_i) h_i / (1 - h_i). So
// one fit gives each row's error both as a member and as a stranger, and with them a membership test. Of the
// kernel widths and penalties that pass it, the one that predicts best is taken. A small class can fail at
// any penalty; the least noise s E that passes is then added to the targets.
#pragma once

#include <span>

#include "hetra/svm.hpp"

namespace hetra::learnware {

/// Fills in the machine's gamma, frequencies and decisions. The rows are scaled and complete. The targets are
/// standardised values or, if the machine has classes, places among those.
void fit_guarded_ridge(const Context& context, const Matrix& rows, std::span<const double> targets,
                       const SvmOptions& options, SvmParameters& svm);

}  // namespace hetra::learnware
