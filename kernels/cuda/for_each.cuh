#pragma once

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

#include "cuda/device.hpp"

namespace hetra::backend::cuda {

/// Queues body(0) ... body(count - 1) on the device's stream, for work that needs no cooperation.
template <class Body>
void for_each_index(Device& device, Index count, const Body& body) {
  try {
    thrust::for_each_n(thrust::cuda::par_nosync.on(device.stream()), thrust::counting_iterator<Index>(0),
                       count, body);
  } catch (const thrust::system_error& error) {
    check(static_cast<cudaError_t>(error.code().value()), "launching a kernel");
  }
}

}  // namespace hetra::backend::cuda
