// What Device::Auto decides from: a job's size, and the speeds of this machine's own CPU and GPU.
#pragma once

#include <string>

#include "backend.hpp"

namespace hetra {

/// Rough counts.
struct Work {
  double operations = 0;   ///< the back end's multiply-adds
  double bytes = 0;        ///< that would cross to a GPU and back
  double round_trips = 1;  ///< times that the host would wait for one
};

struct Speeds {
  double operations = 0;  ///< in a second
  double bytes = 0;       ///< copied in a second; infinite on the host
  double round_trip = 0;  ///< in seconds

  [[nodiscard]] double seconds_for(const Work& work) const {
    return work.operations / operations + work.bytes / bytes + work.round_trips * round_trip;
  }
};

/// From kernel sums and copies of a few milliseconds. A process measures once for each kind of hardware and
/// `settings`, which names whatever else the speeds depend on.
Speeds speeds_of(backend::Backend& backend, const std::string& settings);

}  // namespace hetra
