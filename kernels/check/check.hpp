// Compares a back end's answers on small inputs with those of the reference.
#pragma once

#include <string>
#include <vector>

#include "backend.hpp"

namespace hetra::backend::check {

struct Outcome {
  std::string name;
  double error = 0;  ///< the largest, relative to the largest known answer; infinite if there was no answer
  double tolerance = 0;
  double seconds = 0;   ///< of the back end, with the copies
  std::string failure;  ///< empty if it passed
};

/// Every operation, at sizes that reach each of a GPU's kernels.
std::vector<Outcome> check_all(Backend& backend);

/// From now on, each kernel is checked before the process first relies on it, and a wrong answer is a
/// GpuFault. This already checks one, so it throws if the GPU cannot run this build at all.
void guard(Backend& gpu);

}  // namespace hetra::backend::check
