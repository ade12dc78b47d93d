// The failures after which the CPU may still do the work. To callers they are the errors that they derive
// from.
#pragma once

#include "hetra/error.hpp"

namespace hetra::backend {

/// A GPU is there, but it gave a wrong answer, has no code in this build, or failed in some other way.
class GpuFault : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// The GPU could not supply the memory that it was asked for.
class GpuFull : public GpuFault {
 public:
  using GpuFault::GpuFault;
};

/// The work does not fit the budget for the GPU's memory.
class OverGpuBudget : public DataError {
 public:
  using DataError::DataError;
};

}  // namespace hetra::backend
