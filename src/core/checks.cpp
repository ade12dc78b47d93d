#include "core/checks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <type_traits>
#include <unordered_set>

#include "core/job.hpp"

namespace hetra {
namespace {

template <class T>
void require_bounded(BasicMatrixView<T> values, std::string_view what, std::span<const std::string> columns,
                     MissingCells missing) {
  constexpr double kLargest = std::is_same_v<T, double> ? 1e140 : 1e15;
  require(values.rows >= 0 && values.columns >= 0 &&
              (values.data != nullptr || values.rows == 0 || values.columns == 0),
          "a view has a negative extent or no data");
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.columns; ++j) {
      if (std::abs(values(i, j)) <= kLargest) continue;
      if (missing == MissingCells::Allowed && std::isnan(values(i, j))) continue;
      const std::string column = columns.empty() ? std::to_string(j + 1) : "'" + columns[j] + "'";
      throw DataError(fmt::format("{}: row {}, column {} is {}; values must be finite and within {}", what,
                                  i + 1, column, values(i, j), kLargest));
    }
  }
}

}  // namespace

template <class T>
void require_finite(BasicMatrixView<T> values, std::string_view what, std::span<const std::string> columns) {
  require_bounded(values, what, columns, MissingCells::Refused);
}

template void require_finite(MatrixView, std::string_view, std::span<const std::string>);
template void require_finite(FloatMatrixView, std::string_view, std::span<const std::string>);

void require_distinct(std::span<const std::string> names, std::string_view what) {
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      throw InvalidArgument(fmt::format("the {} '{}' is given twice", what, name));
  }
}

void require_valid(TableView table, MissingCells missing) {
  require(std::ssize(table.columns) == table.values.columns, "a table needs one name for each column");
  require_distinct(table.columns, "column");
  if (table.columns.empty()) throw DataError("the table has no columns to use");
  if (table.values.rows == 0) throw DataError("the table has no rows");
  require_bounded(table.values, "the table", table.columns, missing);
}

void require_memory(double bytes, std::string_view purpose) {
  const double installed = size_product(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE));
  if (bytes <= installed) return;
  constexpr double kGibibyte = 1 << 30;
  throw DataError(fmt::format("{} would take {:.0f} GiB of memory, and this machine has {:.0f} GiB", purpose,
                              bytes / kGibibyte, installed / kGibibyte));
}

}  // namespace hetra
