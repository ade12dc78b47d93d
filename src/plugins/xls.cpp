// Workbooks of Excel 95 to 2003, which libxls reads.
#include <cstring>
#include <memory>

#include "plugins/sheet.hpp"
// Last, since it would put the system's headers into its own namespace.
#include <xls.h>

namespace hetra::modules {
namespace {

using Cell = xls::xlsCell;

void check(xls::xls_error_t status) {
  if (status == xls::LIBXLS_ERROR_MALLOC) throw std::bad_alloc();
  if (status == xls::LIBXLS_ERROR_UNSUPPORTED_ENCRYPTION) throw DataError("it has a password");
  if (status != xls::LIBXLS_OK)
    throw DataError(fmt::format("it is damaged, has a password or is another kind of document ({})",
                                xls::xls_getError(status)));
}

/// By its code in [MS-XLS] 2.5.10.
std::string error_text(double code) {
  static const std::map<double, const char*> known{{0, "#NULL!"}, {7, "#DIV/0!"}, {15, "#VALUE!"},
                                                   {23, "#REF!"}, {29, "#NAME?"}, {36, "#NUM!"},
                                                   {42, "#N/A"}};
  return known.contains(code) ? known.at(code) : "#ERROR!";
}

bool is_formula(const Cell& cell) {
  return cell.id == XLS_RECORD_FORMULA || cell.id == XLS_RECORD_FORMULA_ALT;
}

/// libxls marks a formula's result that is no number by `l`, and a truth value or an error by a word in
/// `str`.
std::string cell_text(const Cell& cell, const NumberFormats& formats) {
  if (cell.id == XLS_RECORD_BLANK) return "";
  if (cell.id == XLS_RECORD_NUMBER || cell.id == XLS_RECORD_RK || (is_formula(cell) && cell.l == 0))
    return formats.text(cell.d, cell.xf);
  const std::string_view text = cell.str != nullptr ? cell.str : "";
  const bool may_be_coded = cell.id == XLS_RECORD_BOOLERR || is_formula(cell);
  if (may_be_coded && text == "bool") return cell.d != 0 ? "TRUE" : "FALSE";
  return may_be_coded && text == "error" ? error_text(cell.d) : text_cell(text);
}

NumberFormats formats_of(const xls::xlsWorkBook& book, const io::TableOptions& options) {
  NumberFormats formats(book.is1904 != 0, options.decimal_mark);
  for (const auto& format : std::span(book.formats.format, book.formats.count))
    formats.add_code(format.index, format.value != nullptr ? format.value : "");
  for (const auto& style : std::span(book.xfs.xf, book.xfs.count)) formats.add_style(style.format);
  return formats;
}

std::string read(const TableFile& file) {
  xls::xls_error_t status = xls::LIBXLS_OK;
  const std::unique_ptr<xls::xlsWorkBook, decltype(&xls::xls_close_WB)> book(
      xls::xls_open_file(file.path.c_str(), "UTF-8", &status), xls::xls_close_WB);
  check(book || status != xls::LIBXLS_OK ? status : xls::LIBXLS_ERROR_OPEN);
  std::vector<SheetName> names;
  // Both are 0 for a visible worksheet. libxls has each under the other's name.
  for (const auto& sheet : std::span(book->sheets.sheet, book->sheets.count))
    names.push_back(
        {sheet.name != nullptr ? sheet.name : "", (sheet.type & 3) == 0 && (sheet.visibility & 3) == 0});
  const std::unique_ptr<xls::xlsWorkSheet, decltype(&xls::xls_close_WS)> chosen(
      xls::xls_getWorkSheet(book.get(), static_cast<int>(chosen_sheet(names, file.options))),
      xls::xls_close_WS);
  check(xls::xls_parseWorkSheet(chosen.get()));

  const NumberFormats formats = formats_of(*book, file.options);
  Sheet sheet;
  for (const auto& row : std::span(chosen->rows.row, chosen->rows.lastrow + 1)) {
    for (const Cell& cell : std::span(row.cells.cell, row.cells.count)) {
      using enum Sheet::Origin;
      const std::string text = cell_text(cell, formats);
      // The placeholder is the empty text.
      sheet.add({cell.row, cell.col}, text,
                !is_formula(cell) ? Constant
                : text.empty()    ? MaybePlaceholder
                                  : Formula);
      if (cell.rowspan > 1) sheet.merge_down({cell.row, cell.col}, cell.row + cell.rowspan - 1);
    }
  }
  return sheet.text();
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::ReadSheet* const hetra_module = hetra::modules::read;
