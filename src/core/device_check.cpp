#include <algorithm>
#include <cmath>

#include "check/check.hpp"
#include "core/context_state.hpp"
#include "faults.hpp"
#include "hetra/check.hpp"

namespace hetra {
namespace {

DeviceCheck check_backend(backend::Backend& backend) {
  DeviceCheck result{backend.on_host() ? "cpu" : "cuda", backend.hardware(), backend.details()};
  for (auto& [name, error, tolerance, seconds, failure] : backend::check::check_all(backend))
    result.operations.push_back({std::move(name), error, tolerance, seconds, std::move(failure)});
  return result;
}

}  // namespace

bool DeviceCheck::ok() const {
  return std::ranges::all_of(operations,
                             [](const Operation& operation) { return operation.failure.empty(); });
}

DeviceCheck check_device(const Context& context, Device device) {
  const ContextState& state = state_of(context);
  if (device == Device::Cpu) return check_backend(*state.cpu);
  try {
    // Opened anew, because the context keeps no GPU that has failed its first check.
    return check_backend(*state.open_gpu());
  } catch (const backend::GpuFault& error) {
    return {"cuda", "a GPU that cannot be started", {}, {{"start", HUGE_VAL, 0, 0, error.what()}}};
  } catch (const DeviceError& error) {
    if (device == Device::Cuda) throw DeviceError(std::string("CUDA is not available: ") + error.what());
  }
  return check_backend(*state.cpu);
}

}  // namespace hetra
