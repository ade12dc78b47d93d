// What Device::Auto decides from: a job's size, and the speeds of this machine's own CPU and GPU.
#pragma once

#include <string>

#include "backend.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

/// Work that runs at a rate of its own. On a GPU the first is on the tensor cores and the last but one is
/// bound by shared memory, so no one rate could price them all.
enum class WorkKind {
  KernelSums,
  Distances,
  Maps,
  Factorization,
  Grams,
  DomainGls,
  Pairs,
  DomainTasks,
  RowTasks
};

/// Rough counts.
struct Work {
  WorkKind kind = WorkKind::KernelSums;
  double operations = 0;   ///< multiply-adds, by the functions below
  double bytes = 0;        ///< that would cross to a GPU and back
  double round_trips = 1;  ///< times that the host would wait for one
};

/// Of one kernel value or density. The exponential is worth about 20.
constexpr Index kernel_operations(Index columns) { return columns + 20; }
/// Of one row's expansion in a mixed model, with its exponential, logarithm and traffic.
constexpr Index kRowOperations = 100;
/// Of one domain's GLS, or of one pair's distance.
constexpr Index solve_operations(Index terms) { return (terms + 3) * (terms + 3) * (terms + 3) / 2; }
/// Of one pass over one domain: the whitening of its q x c reduced form, and the products of the columns.
constexpr Index pass_operations(Index p, Index q) { return (q + 2) * (p + q + 3) * (p + 2 * q + 3); }

/// The time that the work's copies and waits would take on a GPU; 0 on the host.
double seconds_in_transit(backend::Backend& backend, const Work& work, const std::string& settings);

/// The time that its arithmetic would take. Both come from trials of a few milliseconds, which a process
/// makes once for each kind of work and hardware. `settings` names whatever else the speeds depend on.
double seconds_at_work(backend::Backend& backend, const Work& work, const std::string& settings);

}  // namespace hetra
