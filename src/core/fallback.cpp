#include "core/fallback.hpp"

#include "core/context_state.hpp"
#include "faults.hpp"

namespace hetra {

Fallback::~Fallback() {
  if (has_taken_over_) state_of(context_).shortage.clear();
}

bool Fallback::takes_over() {
  ContextState& state = state_of(context_);
  if (has_taken_over_ || !state.may_leave_gpu) return false;
  try {
    throw;
  } catch (const backend::OverGpuBudget&) {
    state.shortage =
        "the work does not fit the GPU's budget of " + std::to_string(state.cuda->budget >> 10) + " KiB";
  } catch (const backend::GpuFull& error) {
    state.shortage = error.what();
  } catch (const backend::GpuFault& error) {
    state.give_up_gpu(error.what());
  } catch (const Error&) {
    return false;
  }
  return has_taken_over_ = true;
}

}  // namespace hetra
