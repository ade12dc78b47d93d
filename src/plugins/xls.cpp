#include <freexl.h>

#include <memory>

#include "plugins/sheet.hpp"

namespace hetra::modules {
namespace {

void check(int status) {
  if (status == FREEXL_INSUFFICIENT_MEMORY) throw std::bad_alloc();
  if (status != FREEXL_OK)
    throw DataError(fmt::format(
        "it is damaged, has a password or is another kind of document (FreeXL's error {})", status));
}

std::string cell_text(const FreeXL_CellValue& cell, const io::TableOptions& options) {
  if (cell.type == FREEXL_CELL_NULL) return "";
  if (cell.type == FREEXL_CELL_INT) return std::to_string(cell.value.int_value);
  if (cell.type == FREEXL_CELL_DOUBLE) return number_cell(cell.value.double_value, options);
  return text_cell(cell.value.text_value != nullptr ? cell.value.text_value : "");
}

std::string read(const TableFile& file) {
  const void* book = nullptr;
  const int status = freexl_open(file.path.c_str(), &book);
  const std::unique_ptr<const void, decltype(&freexl_close)> owner(book, freexl_close);
  check(status);
  unsigned protection = 0;
  unsigned sheets = 0;
  check(freexl_get_info(book, FREEXL_BIFF_PASSWORD, &protection));
  if (protection == FREEXL_BIFF_OBFUSCATED) throw DataError("it has a password");
  check(freexl_get_info(book, FREEXL_BIFF_SHEET_COUNT, &sheets));
  std::vector<std::string> names;
  for (unsigned k = 0; k < sheets; ++k) {
    const char* name = nullptr;
    check(freexl_get_worksheet_name(book, k, &name));
    names.emplace_back(name != nullptr ? name : "");
  }
  check(freexl_select_active_worksheet(book, chosen_sheet(names, file.options)));
  unsigned rows = 0;
  unsigned short columns = 0;
  check(freexl_worksheet_dimensions(book, &rows, &columns));
  return sheet_text(static_cast<int>(rows), columns, [&](int row, int column) {
    FreeXL_CellValue cell{};
    check(freexl_get_cell_value(book, row, column, &cell));
    return cell_text(cell, file.options);
  });
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::ReadSheet* const hetra_module = hetra::modules::read;
