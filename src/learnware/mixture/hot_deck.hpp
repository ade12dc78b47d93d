// Hot-deck imputation, also called statistical matching: a learnware's points take the columns that it lacks
// from points of other learnwares, the donors. On the columns C that both know, point z takes donor point y,
// whose share is s, with a probability in proportion to the likelihood ratio against the background model:
//   s exp(-|z_C - y_C|^2) / prod_{j in C} q_j(z).
#pragma once

#include "learnware/mixture/metric.hpp"

namespace hetra::learnware {

/// D. Several imputations carry the doubt about a point's missing columns. The time grows in proportion.
constexpr Index kImputations = 8;

/// A member's points in all the user's columns, each `draws` times in a row.
Matrix hot_deck_imputations(backend::Backend& backend, const CommonMetric& metric, Index member, Index draws);

}  // namespace hetra::learnware
