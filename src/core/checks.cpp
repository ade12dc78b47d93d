#include "core/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <type_traits>
#include <unordered_set>

#include "core/job.hpp"
#include "core/staging.hpp"
#include "hetra/spelling.hpp"

namespace hetra {
namespace {

// Leaves room to sum the squares of very many such values.
template <class T>
constexpr double kLargest = std::is_same_v<T, double> ? 1e140 : 1e15;

template <class T>
[[noreturn]] void reject(T value, Index row, Index column, std::string_view what,
                         std::span<const std::string> columns) {
  const std::string name = columns.empty() ? std::to_string(column + 1) : "'" + columns[column] + "'";
  throw DataError(fmt::format("{}: row {}, column {} is {}; values must be finite and within {}", what,
                              row + 1, name, value, kLargest<T>));
}

template <class T>
void require_bounded_on_host(BasicMatrixView<T> values, std::string_view what,
                             std::span<const std::string> columns, MissingCells missing) {
  require_shape(values);
  require(values.location == Location::Host, "this call needs its rows in host memory");
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.columns; ++j) {
      if (std::abs(values(i, j)) <= kLargest<T>) continue;
      if (missing == MissingCells::Refused || !std::isnan(values(i, j)))
        reject(values(i, j), i, j, what, columns);
    }
  }
}

}  // namespace

template <class T>
void require_bounded(const Job& job, BasicMatrixView<T> values, std::string_view what,
                     std::span<const std::string> columns, MissingCells missing) {
  require_shape(values);
  if (values.rows == 0 || values.columns == 0) return;
  backend::Backend& home = job.home(values.location);
  require_within(home, values);
  const backend::Chunks chunks = chunks_of(values.rows);
  std::vector<Index> found(chunks.size() * values.columns);
  const Output<Index> out(home, found);
  home.run_grid(backend::FindInvalid<T>{Source<T>(values).cells,
                                        chunks,
                                        kLargest<T>,
                                        missing == MissingCells::Allowed,
                                        {out.data(), chunks.size(), values.columns}},
                chunks.size(), values.columns);
  out.fetch();
  // As unsigned, -1 comes last.
  const auto first = std::min_element(found.begin(), found.end(), std::less<std::uint64_t>());
  if (*first < 0) return;
  const Index column = (first - found.begin()) % values.columns;
  T value{};
  home.download(&value, values.slice(*first, 1).data + column * values.column_stride, sizeof(T));
  reject(value, *first, column, what, columns);
}

template void require_bounded(const Job&, MatrixView, std::string_view, std::span<const std::string>,
                              MissingCells);
template void require_bounded(const Job&, FloatMatrixView, std::string_view, std::span<const std::string>,
                              MissingCells);

template <class T>
void require_finite(BasicMatrixView<T> values, std::string_view what, std::span<const std::string> columns) {
  require_bounded_on_host(values, what, columns, MissingCells::Refused);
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

void require_names(std::span<const std::string> columns, Index width) {
  require(std::ssize(columns) == width, "a table needs one name for each column");
  require_distinct(columns, "column");
  if (columns.empty()) throw DataError("the table has no columns to use");
}

void require_valid(TableView table, MissingCells missing) {
  require_shape(table.values);
  require_names(table.columns, table.values.columns);
  if (table.values.rows == 0) throw DataError("the table has no rows");
  require_bounded_on_host(table.values, "the table", table.columns, missing);
}

void require_memory(double bytes, std::string_view purpose, std::size_t available, std::string_view remedy) {
  if (bytes <= static_cast<double>(available)) return;
  throw DataError(fmt::format(
      "{} would take {} of memory, and there is {}; {}, or {}", purpose, memory_text(bytes),
      memory_text(static_cast<double>(available)), remedy,
      available < machine_memory() ? "raise " + spelt("memory") : "give the process more memory"));
}

}  // namespace hetra
