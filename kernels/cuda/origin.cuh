#pragma once

#include "buffer.hpp"
#include "cuda/for_each.cuh"
#include "shared/gaussian.hpp"

namespace hetra::backend::cuda {

template <class T>
Buffer<T> origin_of(Device& device, Rows<const T> points) {
  Buffer<T> origin(device, points.width);
  T* out = origin.data();
  for_each_index(device, points.width, [=] __device__(Index k) { out[k] = expansion_origin(points, k); });
  return origin;
}

}  // namespace hetra::backend::cuda
