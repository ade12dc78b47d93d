#pragma once

#include "buffer.hpp"
#include "cuda/for_each.cuh"
#include "shared/gaussian.hpp"

namespace hetra::backend::cuda {

/// With zeros out to a multiple of `step`.
template <class T>
Buffer<T> origin_of(Device& device, Rows<const T> points, Index step = 1) {
  Buffer<T> origin(device, round_up(points.width, step));
  T* out = origin.data();
  for_each_index(device, origin.size(),
                 [=] __device__(Index k) { out[k] = k < points.width ? expansion_origin(points, k) : 0; });
  return origin;
}

}  // namespace hetra::backend::cuda
