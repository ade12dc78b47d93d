// What the readers refuse. docs/reference/tables.md and docs/reference/files.md list these.
#pragma once

#include <cstddef>

namespace hetra::io {

/// Of a table's row, and so of a cell.
constexpr std::size_t kMostRowBytes = std::size_t{16} << 20;
constexpr std::size_t kMostColumns = 100'000;
/// In one run. A spreadsheet may export a million, and a small gzip file can hold billions. The second limit
/// is for long ones, in pieces of 256 KiB.
constexpr std::ptrdiff_t kMostEmptyRows = 2'000'000;
constexpr std::ptrdiff_t kMostEmptyPieces = 1024;
/// Of a category. Each level is a column or a term, and a domain's summary grows with the square of those.
constexpr std::size_t kMostLevels = 200;
/// Of a global category that a fit stores sparsely. Its time is cubic in them.
constexpr std::size_t kMostSparseLevels = 10'000;
constexpr std::size_t kMostNesting = 64;
/// Of one JSON object, whose keys are kept in order and searched one by one.
constexpr std::size_t kMostKeys = 10'000;

}  // namespace hetra::io
