#pragma once

#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

namespace thrust {

/// Runs backwards, so that a body which relies on the order of its calls fails.
template <class Integer, class Body>
void for_each_n(cuda::Policy policy, counting_iterator<Integer> numbers, Integer count, const Body& body) {
  const cudaError_t status = launch_on(policy.stream, [=] {
    for (Integer i = count; i > 0; --i) body(numbers.first + i - 1);
  });
  if (status != cudaSuccess) throw system_error(status, std::generic_category());
}

}  // namespace thrust
