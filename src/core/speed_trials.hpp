#pragma once

#include <functional>

#include "core/device_choice.hpp"

namespace hetra {

/// A sample of one kind of work, with its inputs in the back end's memory.
struct SpeedTrial {
  double operations = 0;
  std::function<void()> queue;
};

/// Its inputs and results take about so many doubles.
SpeedTrial speed_trial(backend::Backend& backend, WorkKind kind, Index cells);

}  // namespace hetra
