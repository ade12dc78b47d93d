#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "files/limits.hpp"
#include "files/numbers.hpp"
#include "files/utf8.hpp"
#include "hetra/spelling.hpp"
#include "support/names.hpp"
#include "tables/sources/decoder.hpp"
#include "tables/sources/layout.hpp"
#include "tables/sources/source.hpp"
#include "tables/sources/text_pieces.hpp"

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

/// A batch is the rows that end in one piece of the file.
class DelimitedSource final : public BatchSource {
 public:
  DelimitedSource(InputFile& file, std::string_view start, const std::string& encoding)
      : file_(file), encoding_(encoding) {
    if (!encoding.empty()) decoder_.emplace(encoding);
    start = decoded(start);
    if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
    if (start.find('\0') != std::string_view::npos) file_.fail("this is " + not_utf8());
    read_header(start, detect_layout(start));
  }

  DelimitedSource(InputFile sheet, const TableOptions& options)
      : sheet_(std::move(sheet)), sheet_options_(&options), file_(*sheet_) {
    line_word = "row";
    const std::string_view start = file_.next_piece();
    read_header(start, sheet_layout(start));
  }

  Index next() override {
    if (!advance()) return 0;
    const Index width = std::ssize(columns);
    first_ = record_;
    if (const Index cells = cells_of(first_); cells != width)
      file_.fail(fmt::format("{} {} has {} cell{}, but the header has {}", line_word, line(0), cells,
                             cells == 1 ? "" : "s", width));
    // A ragged row starts the next batch, so that the faults above it come first.
    while (record_ + 1 < records_->size() && cells_of(record_ + 1) == width) ++record_;
    return record_ + 1 - first_;
  }

  [[nodiscard]] Index line(Index row) const override {
    return pieces_->lines_above() + records_->line(first_ + row);
  }
  [[nodiscard]] std::string_view cell(Index row, Index column) const override {
    const std::string_view text = records_->cell(first_ + row, column);
    const bool is_fraction =
        sheet_ && sheet_options_->reads_fractions && text.ends_with('%') && !is_quoted(row, column);
    return is_fraction ? fraction_of(text, column) : text;
  }
  [[nodiscard]] bool is_text(Index /*column*/) const override { return true; }
  [[nodiscard]] bool is_quoted(Index row, Index column) const override {
    return records_->is_quoted(first_ + row, column);
  }

  void numbers(Index column, Index first, std::span<double> out) const override {
    if (out.size() > 1) is_wanted_[column] = 1;
    for (Index i = 0; i < std::ssize(out); ++i) {
      const double converted = records_->number(first_ + first + i, column);
      out[i] = std::isnan(converted) ? value_or_nan(cell(first + i, column), decimal.mark) : converted;
    }
  }

  [[nodiscard]] SpeltLabels labels(Index column, Index first, Index count) const override {
    return labels_of(*this, column, first, count);
  }

  bool work_ahead(int threads) override {
    // A few more than the threads, so that none waits while this one uses a batch.
    pieces_->work_ahead(threads);
    return true;
  }

 private:
  [[nodiscard]] Index open_line() const { return pieces_->lines_above() + records_->open_line(); }

  std::string_view fraction_of(std::string_view percent, Index column) const {
    std::string& text = fractions_[column] = percent.substr(0, percent.size() - 1);
    std::ranges::replace(text, ',', '.');
    text = fmt::format("{}", number_in(text + "e-2"));
    std::ranges::replace(text, '.', decimal.mark);
    return text;
  }

  [[nodiscard]] std::vector<std::string> record_text(Index record) const {
    require_few_columns(records_->filled(record));
    std::vector<std::string> cells(records_->filled(record));
    for (Index c = 0; c < std::ssize(cells); ++c) cells[c] = records_->cell(record, c);
    return cells;
  }

  void read_header(std::string_view start, const Layout& layout) {
    decimal = layout.decimal;
    quotes_numbers = layout.quotes_numbers;
    pieces_ =
        std::make_unique<TextPieces>(layout.delimiter, start, [this] { return decoded(file_.next_piece()); });
    records_ = &pieces_->records();
    for (Index skipped = 0; skipped <= layout.title_records; ++skipped) {
      if (!advance())
        file_.fail(sheet_ ? "the sheet is empty; choose another with " + spelt("sheet")
                          : "the file is empty");
      if (skipped + 1 >= layout.title_records)
        columns =
            under_headings(record_text(record_), layout.has_headings ? columns : std::vector<std::string>());
    }
    if (layout.has_row_names) columns.emplace(columns.begin());
    if (record_ + 1 < records_->size() && !has_number(*records_, record_ + 1)) {
      second_header = record_text(record_ + 1);
      second_header_line = pieces_->lines_above() + records_->line(record_ + 1);
    }
    is_wanted_.resize(columns.size());
    fractions_.resize(sheet_ ? columns.size() : 0);
    if (!std::all_of(columns.begin(), columns.end(), is_utf8)) file_.fail("the header is " + not_utf8());
    if (is_data(columns, decimal.mark))
      file_.fail("the first row has only numbers; a header with the columns' names is needed");
  }

  /// Empty cells past the header's do not count.
  [[nodiscard]] Index cells_of(Index record) const {
    return std::max(std::min(records_->cells(record), std::ssize(columns)), records_->filled(record));
  }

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
    const Index first_line = record_ >= records_->size() ? open_line() : 0;
    for (Index pieces = 0; record_ >= records_->size() && !at_end_; ++pieces) {
      if (open_line() - first_line > kMostEmptyRows || pieces > kMostEmptyPieces)
        file_.fail(
            fmt::format("it has a run of over {} empty rows, or 256 MiB of them, before line {}; delete them",
                        kMostEmptyRows, open_line()));
      at_end_ = !pieces_->advance(is_wanted_, decimal.mark);
      records_ = &pieces_->records();
      require_few_columns(records_->open_cells());
      if (records_->open_bytes() > kMostRowBytes) {
        file_.fail(
            fmt::format("the row on line {} is longer than {} MiB; close its quote, or shorten its cells",
                        open_line(), kMostRowBytes >> 20));
      }
      if (at_end_ && !records_->finish())
        file_.fail(fmt::format("the quote on line {} is never closed", open_line()));
      record_ = 0;
    }
    return record_ < records_->size();
  }

  std::optional<InputFile> sheet_;
  const TableOptions* sheet_options_ = nullptr;
  mutable std::vector<std::string> fractions_;  ///< the last cell of each of a sheet's columns
  InputFile& file_;
  std::string encoding_;
  std::optional<Decoder> decoder_;
  std::unique_ptr<TextPieces> pieces_;
  Records* records_ = nullptr;           ///< the current piece's
  mutable std::vector<char> is_wanted_;  ///< whether each column has been read as numbers
  Index first_ = 0, record_ = -1;        ///< the batch's first and last records
  bool at_end_ = false;
};

}  // namespace

std::unique_ptr<BatchSource> delimited_source(InputFile& file, std::string_view start,
                                              const std::string& encoding) {
  return std::make_unique<DelimitedSource>(file, start, encoding);
}

std::unique_ptr<BatchSource> sheet_source(const std::string& name, std::string_view text,
                                          const TableOptions& options) {
  return std::make_unique<DelimitedSource>(InputFile::of_text(name, text), options);
}

}  // namespace hetra::io
