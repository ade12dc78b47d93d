// Does this machine's hardware give the right answers?
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "hetra/context.hpp"

namespace hetra {

struct HETRA_API DeviceCheck {
  struct Operation {
    std::string name;
    double error = 0;  ///< relative to the largest known answer; infinite if there was no answer
    double tolerance = 0;
    double seconds = 0;   ///< for all its sizes, with the copies and the loading of code
    std::string failure;  ///< empty if it passed
  };

  std::string backend;   ///< "cpu" or "cuda"
  std::string hardware;  ///< the instruction set, or the GPU's name
  /// Names and values, such as the driver's version.
  std::vector<std::pair<std::string, std::string>> details;
  std::vector<Operation> operations;

  [[nodiscard]] bool ok() const;
};

/// Runs every operation on small inputs, at sizes that reach each kernel, and compares with the definitions.
/// Device::Auto checks the GPU if there is one, and otherwise the CPU. A GPU that fails is in the result; one
/// that was asked for and is absent is a DeviceError. A context for Device::Cuda cannot be made on a GPU that
/// fails at once, so the device is named here.
HETRA_API DeviceCheck check_device(const Context& context, Device device = Device::Auto);

}  // namespace hetra
