#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/names.hpp"
#include "io/decoder.hpp"
#include "io/layout.hpp"
#include "io/limits.hpp"
#include "io/numbers.hpp"
#include "io/records.hpp"
#include "io/row_source.hpp"
#include "io/utf8.hpp"

namespace hetra::io {
namespace {

/// Rising numbers can be names: pandas' 0, 1, 2, or wavelengths. Any other row of numbers is data.
bool is_data(const std::vector<std::string>& header, char decimal_mark) {
  std::vector<double> numbers;
  for (const std::string& name : header) {
    const auto number = parse_number(name, decimal_mark);
    if (!number) return false;
    numbers.push_back(*number);
  }
  const auto is_whole = [](double number) { return number == std::floor(number); };
  return std::adjacent_find(numbers.begin(), numbers.end(), std::greater_equal()) != numbers.end() ||
         !std::all_of(numbers.begin(), numbers.end(), is_whole);
}

bool announces_total(std::string_view cell) {
  if (cell.ends_with(':')) cell.remove_suffix(1);
  if (cell.size() > 11 || (!cell.ends_with('l') && !cell.ends_with('L') && !cell.ends_with('s')))
    return false;
  const std::string word = lower_case(std::string(cell));
  return word == "total" || word == "totals" || word == "grand total";
}

class DelimitedRows final : public RowSource {
 public:
  DelimitedRows(InputFile& file, std::string_view start, const std::string& encoding)
      : file_(file), encoding_(encoding) {
    if (start.starts_with("PK\x03\x04"))
      file_.fail("this is a workbook or an archive; save the table as CSV");
    if (!encoding.empty()) decoder_.emplace(encoding);
    start = decoded(start);
    if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
    if (start.find('\0') != std::string_view::npos) file_.fail(fmt::format("this is {}", kNotUtf8));
    const Layout layout = detect_layout(start);
    decimal_mark = layout.decimal_mark;
    records_ = std::make_unique<Records>(layout.delimiter);
    records_->parse(start);
    for (Index skipped = 0; skipped <= layout.title_records; ++skipped) {
      if (!advance()) file_.fail("the file is empty");
    }
    require_few_columns(records_->filled(record_));
    if (layout.has_row_names) columns.emplace_back();
    for (Index c = 0; c < records_->filled(record_); ++c) columns.emplace_back(records_->cell(record_, c));
    if (!std::all_of(columns.begin(), columns.end(), is_utf8))
      file_.fail(fmt::format("the header is {}", kNotUtf8));
    if (is_data(columns, decimal_mark))
      file_.fail("the first row has only numbers; a header with the columns' names is needed");
  }

  bool next() override {
    if (!advance()) {
      if (totals_ == 1 && total_line_ > 0) {
        file_.fail(fmt::format(
            "line {}, the last, looks like a row of totals; delete it, or move it up if it is data",
            total_line_));
      }
      return false;
    }
    const Index width = std::ssize(columns);
    const Index cells = records_->cells(record_) < width ? records_->cells(record_)
                                                         : std::max(width, records_->filled(record_));
    if (cells != width)
      file_.fail(fmt::format("line {} has {} cell{}, but the header has {}", line(), cells,
                             cells == 1 ? "" : "s", width));
    total_line_ = announces_total(cell(0)) ? line() : 0;
    totals_ += static_cast<Index>(total_line_ > 0);
    return true;
  }

  [[nodiscard]] Index line() const override { return records_->line(record_); }
  [[nodiscard]] std::string_view cell(Index column) const override { return records_->cell(record_, column); }
  [[nodiscard]] double number(Index column) const override {
    return number_or_nan(cell(column), decimal_mark);
  }

 private:
  std::string_view decoded(std::string_view piece) {
    const auto text = decoder_ ? decoder_->decode(piece) : piece;
    if (!text) file_.fail(fmt::format("the text is not {} throughout", encoding_));
    return *text;
  }

  void require_few_columns(Index cells) const {
    if (cells > static_cast<Index>(kMostColumns))
      file_.fail(fmt::format("a row has more than {} cells; keep fewer columns, or transpose the table",
                             kMostColumns));
  }

  bool advance() {
    ++record_;
    while (record_ >= records_->size() && !at_end_) {
      const std::string_view piece = file_.next_piece();
      at_end_ = piece.empty();
      records_->parse(decoded(piece));
      require_few_columns(records_->open_cells());
      if (records_->open_bytes() > kMostRowBytes) {
        file_.fail(
            fmt::format("the row on line {} is longer than {} MiB; close its quote, or shorten its cells",
                        records_->open_line(), kMostRowBytes >> 20));
      }
      if (at_end_ && !records_->finish())
        file_.fail(fmt::format("the quote on line {} is never closed", records_->open_line()));
      record_ = 0;
    }
    return record_ < records_->size();
  }

  InputFile& file_;
  std::string encoding_;
  std::optional<Decoder> decoder_;
  std::unique_ptr<Records> records_;
  Index record_ = -1;
  bool at_end_ = false;
  Index totals_ = 0, total_line_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> delimited_rows(InputFile& file, std::string_view start,
                                          const std::string& encoding) {
  return std::make_unique<DelimitedRows>(file, start, encoding);
}

}  // namespace hetra::io
