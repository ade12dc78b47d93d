#pragma once

#include "learnware/spec/scaled_rows.hpp"

namespace hetra::learnware {

struct Neighbours {
  Matrix rows;
  std::vector<double> distances;  ///< squared; infinite where there is no such row
  std::vector<Index> copies;      ///< rows that equal the probe
};

/// Whether a row that equals a probe may be its neighbour.
enum class Copies { Count, Skip };

/// Each probe's nearest row on any rank; of equals, the first in the rows' order. Collective.
Neighbours find_neighbours(const ScaledRows& rows, const Matrix& probes, Copies copies);

}  // namespace hetra::learnware
