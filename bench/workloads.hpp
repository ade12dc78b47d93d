// The reference workloads of torch_baselines.py, on the operations that the library calls.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backend.hpp"

namespace hetra::bench {

/// By their names in torch_baselines.py.
using Sizes = std::map<std::string, backend::Index>;

/// Inputs in a back end's memory, and what to do with them.
struct Prepared {
  std::function<void()> step;
  /// The largest error after one step, as a share of the largest right value.
  std::function<double()> error;
  double tolerance = 0;
  /// The least that any method of this kind has to do, and to read or write.
  double multiply_adds = 0;
  double bytes = 0;
};

struct Workload {
  std::string name;  ///< WORKLOAD/DTYPE, and in a sweep /SIZE:VALUE
  Sizes sizes;
  Prepared (*prepare)(backend::Backend&, const Sizes&);
};

/// The reference shapes, and then the sweep around them. A GPU gets larger sizes.
std::vector<Workload> workloads(bool on_host);

}  // namespace hetra::bench
