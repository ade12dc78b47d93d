#include <unordered_map>

#include "frontends/c/handles.hpp"

using namespace hetra;
using namespace hetra::c;

namespace {

/// The name of a column of so many cells, if the table can take it.
template <typename Cell>
std::string new_column(const hetra_table* table, const char* column, const Cell* cells, Index count) {
  if (!present(table, "the table")->paths.empty())
    throw InvalidArgument("a table in files takes no more columns");
  if (count != table->frame.rows) throw InvalidArgument("a column needs one cell for each row");
  if (count > 0) present(cells, "the cells");
  return present(column, "the column");
}

}  // namespace

hetra_status hetra_table_open(const char* const* paths, int64_t count, hetra_table** table) {
  return created(table, [&] {
    if (count < 1) throw InvalidArgument("there must be at least one table");
    return hetra_table{strings(paths, count, "the paths")};
  });
}

hetra_status hetra_table_create(hetra_view rows, const char* const* columns, hetra_table** table) {
  return created(table, [&] {
    hetra_table made{.frame = {rows.rows}, .numbers = host_copy(rows)};
    const auto names = strings(columns, rows.columns, "the columns");
    for (Index j = 0; j < rows.columns; ++j) {
      const double* first = rows.rows > 0 ? made.numbers.data() + j : nullptr;
      made.frame.columns.push_back({names[j], MatrixView{first, rows.rows, 1, rows.columns}});
    }
    return made;
  });
}

hetra_status hetra_table_add_text(hetra_table* table, const char* column, const char* const* cells,
                                  int64_t count) {
  return guarded([&] {
    const std::string name = new_column(table, column, cells, count);
    std::vector<std::string> levels;
    std::vector<Index> codes;
    std::unordered_map<std::string, Index> code_of;
    for (const std::string& cell : strings(cells, count, "the cells")) {
      const auto [entry, is_new] = code_of.try_emplace(cell, std::ssize(levels));
      if (is_new) levels.push_back(cell);
      codes.push_back(entry->second);
    }
    table->frame.columns.push_back(
        {name, io::Frame::Text{table->codes.emplace_back(std::move(codes)), std::move(levels)}});
  });
}

hetra_status hetra_table_add_numbers(hetra_table* table, const char* column, const double* cells,
                                     int64_t count) {
  return guarded([&] {
    const std::string name = new_column(table, column, cells, count);
    table->frame.columns.push_back({name, MatrixView::row_major(cells, count, 1)});
  });
}

hetra_status hetra_table_add_category(hetra_table* table, const char* column, const int* cells, int64_t count,
                                      const char* const* levels, int64_t level_count) {
  return guarded([&] {
    const std::string name = new_column(table, column, cells, count);
    io::Frame::Text text{
        .levels = strings(levels, level_count, "the levels"), .is_exact = true, .is_category = true};
    std::vector<Index>& codes = table->codes.emplace_back(count);
    std::transform(cells, cells + count, codes.begin(), [](int cell) { return std::max(cell, -1); });
    text.codes = codes;
    table->frame.columns.push_back({name, std::move(text)});
  });
}

void hetra_table_destroy(hetra_table* table) { delete table; }
