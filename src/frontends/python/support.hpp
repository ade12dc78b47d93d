// What the bindings share. python/hetra/ has the API that users see.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "hetra/io/table_writer.hpp"
#include "hetra/spelling.hpp"
#include "jobs/input.hpp"
#include "jobs/result.hpp"

namespace hetra::python {

namespace nb = nanobind;

using Names = std::vector<std::string>;
using Given = std::vector<std::pair<std::string, std::string>>;
template <class T>
using Array = nb::ndarray<const T, nb::ndim<2>>;
using Codes = nb::ndarray<const Index, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// As an argument: "max_subgroups", or "method='pairwise'".
std::string as_keyword(std::string_view option, std::string_view value = {});

struct PythonSpelling : Spelling {
  PythonSpelling() : Spelling(as_keyword) {}
};

using WithGil = nb::call_guard<PythonSpelling>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release, PythonSpelling>;

/// Python's lists come entry by entry, so a name may hold a comma.
template <class Settings>
Settings settings_from(const Given& given) {
  return jobs::read_settings<Settings>({given, false});
}

/// A file, or columns that Python owns.
struct AnyTable {
  std::optional<std::string> path;
  io::OwnedFrame frame;
  std::vector<nb::ndarray<nb::ro>> owners;

  [[nodiscard]] jobs::Input input() const { return path ? jobs::Input{{*path}} : jobs::Input{{}, &frame}; }
};

/// For a table that may be None.
inline std::unique_ptr<jobs::Input> optional_input(const AnyTable* table) {
  return table != nullptr ? std::make_unique<jobs::Input>(table->input()) : nullptr;
}

inline nb::bytes as_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }
inline std::string_view viewed(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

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

/// The values, each column's name with any levels, and the rest of the result.
inline auto as_table(const std::vector<io::OutputColumn>& columns, jobs::Result result) {
  Matrix values(0, std::ssize(columns[0].values));
  std::vector<std::tuple<std::string, bool, Names>> names;
  for (const io::OutputColumn& column : columns) {
    values.append_row(column.values);
    names.emplace_back(column.name, column.type == io::OutputColumn::Type::Labels, column.levels);
  }
  return std::tuple(to_numpy(std::move(values)), std::move(names), std::move(result));
}

void bind_batches(nb::module_& module);
void bind_diffs(nb::module_& module);
void bind_learnware(nb::module_& module);

}  // namespace hetra::python
