#pragma once

#include <cmath>
#include <span>
#include <string>
#include <string_view>

#include "backend.hpp"
#include "hetra/table.hpp"
#include "support/memory.hpp"

namespace hetra {

/// Throws an InvalidArgument unless the condition holds.
inline void require(bool condition, std::string_view message) {
  if (!condition) throw InvalidArgument(std::string(message));
}

inline bool is_positive(double value) { return value > 0 && std::isfinite(value); }
inline bool is_nonnegative(double value) { return value >= 0 && std::isfinite(value); }

template <class T>
void require_shape(BasicMatrixView<T> values) {
  require(values.rows >= 0 && values.columns >= 0 &&
              (values.data != nullptr || values.rows == 0 || values.columns == 0),
          "a view has a negative extent or no data");
}

enum class MissingCells { Refused, Allowed };

/// Throws an InvalidArgument if a view that is not empty is known to begin or end outside this memory.
template <class T>
void require_within(const backend::Memory& memory, BasicMatrixView<T> values) {
  const Index down = (values.rows - 1) * values.row_stride;
  const Index across = (values.columns - 1) * values.column_stride;
  memory.require_own(values.data + std::min<Index>(down, 0) + std::min<Index>(across, 0));
  memory.require_own(values.data + std::max<Index>(down, 0) + std::max<Index>(across, 0));
}

class Job;

/// `require_finite` for a view in either memory.
template <class T>
void require_bounded(const Job& job, BasicMatrixView<T> values, std::string_view what,
                     std::span<const std::string> columns = {}, MissingCells missing = MissingCells::Refused);

/// Throws a DataError that names the first entry which is not finite, or whose square could overflow a sum.
template <class T>
void require_finite(BasicMatrixView<T> values, std::string_view what,
                    std::span<const std::string> columns = {});

template <class T>
void require_finite(std::span<const T> values, std::string_view what) {
  require_finite(BasicMatrixView<T>::row_major(values.data(), std::ssize(values), 1), what);
}

void require_distinct(std::span<const std::string> names, std::string_view what);

/// At least one column, and a distinct name for each.
void require_names(std::span<const std::string> columns, Index width);

/// That, at least one row, and finite values.
void require_valid(TableView table, MissingCells missing = MissingCells::Refused);

/// Throws a DataError if there is less memory. The system would grant it, and kill the process later.
void require_memory(double bytes, std::string_view purpose, std::size_t available = machine_memory(),
                    std::string_view remedy = "make it smaller");

}  // namespace hetra
