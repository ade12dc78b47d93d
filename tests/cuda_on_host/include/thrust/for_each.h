#pragma once

#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

namespace thrust {

template <class Integer, class Body>
void for_each_n(cuda::Policy policy, counting_iterator<Integer> numbers, Integer count, const Body& body) {
  const cudaError_t status = launch_on(policy.stream, [=, device = emulator::use_context()] {
    emulator::run_items(device, count, [&](Integer i) { emulator::run_watched(body, numbers.first + i); });
  });
  if (status != cudaSuccess) throw system_error(status, std::generic_category());
}

}  // namespace thrust
