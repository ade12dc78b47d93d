// What the bindings share. python/hetra/ has the API that users see.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "hetra/context.hpp"
#include "hetra/io/table_reader.hpp"

namespace hetra::python {

namespace nb = nanobind;

using Names = std::vector<std::string>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
template <class T>
using Array = nb::ndarray<const T, nb::ndim<2>>;
using Codes = nb::ndarray<const Index, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// A file, or columns that Python owns.
struct AnyTable {
  std::optional<std::string> path;
  io::Frame frame;
  std::vector<nb::ndarray<nb::ro>> owners;

  [[nodiscard]] io::TableReader open() const {
    return path ? io::TableReader(*path) : io::TableReader(frame);
  }
};

/// From DLPack's code for a device.
Location location_of(int device);

template <class T>
BasicMatrixView<T> view_of(const Array<T>& array) {
  return {array.data(),
          static_cast<Index>(array.shape(0)),
          static_cast<Index>(array.shape(1)),
          array.stride(0),
          array.stride(1),
          location_of(array.device_type())};
}

/// Becomes a NumPy array that owns the values. It may be called without the GIL.
nb::ndarray<nb::numpy, double> to_numpy(Matrix matrix);

void bind_diffs(nb::module_& module);
void bind_learnware(nb::module_& module);

}  // namespace hetra::python
