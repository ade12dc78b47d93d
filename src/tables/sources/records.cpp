#include "tables/sources/records.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "files/leading_number.hpp"

namespace hetra::io {

Records::Records(char delimiter) {
  csv_init(&parser_, CSV_REPALL_NL);
  csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
  csv_set_blk_size(&parser_, 1 << 16);
}

Records::~Records() { csv_free(&parser_); }

void Records::convert(std::span<const char> is_wanted, char decimal_mark) {
  is_wanted_.assign(is_wanted.begin(), is_wanted.end());
  decimal_mark_ = decimal_mark;
  if (decimal_mark == static_cast<char>(csv_get_delim(&parser_))) is_wanted_.clear();
}

void Records::parse(std::string_view piece) {
  // Only the cells of the unfinished record stay.
  cells_.erase(cells_.begin(), cells_.begin() + open_.first_cell);
  const std::size_t kept = cells_.empty() ? text_.size() : cells_.front().start;
  text_.erase(0, kept);
  for (Cell& cell : cells_) cell.start -= static_cast<std::uint32_t>(kept);
  open_.first_cell = 0;
  records_.clear();
  open_bytes_ += piece.size();

  const std::size_t copy = text_.size();
  text_ += piece;
  for (std::size_t start = 0; start < piece.size();) {
    const std::size_t end = std::min(piece.find('\n', start), piece.size());
    const bool is_whole = end < piece.size();
    if (!is_whole || !is_closed_ || !parse_plain(std::string_view(text_).substr(copy + start, end - start))) {
      parse_quoted(piece.substr(start, end - start));
      const std::size_t ended = ended_;
      if (is_whole) parse_quoted("\n");
      is_closed_ = ended_ > ended;
    }
    start = end + 1;
  }
}

void Records::parse_quoted(std::string_view text) {
  // libcsv does not tell its callback whether a cell had quotes, but its state after each quote does.
  while (!text.empty()) {
    const std::size_t size = std::min(text.find('"'), text.size() - 1) + 1;
    // Outside strict mode, only a failed allocation stops it.
    if (csv_parse(&parser_, text.data(), size, on_cell, on_record, this) != size) throw std::bad_alloc();
    is_quoted_ = parser_.quoted != 0;
    text.remove_prefix(size);
  }
}

bool Records::parse_plain(std::string_view line) {
  constexpr std::size_t kNone = std::string_view::npos;
  const auto delimiter = static_cast<char>(csv_get_delim(&parser_));
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (delimiter == ' ' || line.find('\r') != kNone) return false;
  std::size_t quote = line.find('"');
  for (std::size_t start = 0; !line.empty() && (start = add_numbers(line, start)) <= line.size();) {
    const std::size_t closing = quote == start ? line.find('"', start + 1) : start;
    const std::size_t end = std::min(line.find(delimiter, closing), line.size());
    if (quote >= end) {
      add_cell({line.data() + start, end - start}, false);
    } else if (quote == start && closing + 1 == end) {
      add_cell(line.substr(start + 1, closing - start - 1), true);
      quote = line.find('"', end);
    } else {
      cells_.resize(open_.first_cell);
      open_.cells = open_.filled = 0;
      return false;
    }
    start = end + 1;
  }
  end_record('\n');
  return true;
}

std::size_t Records::add_numbers(std::string_view line, std::size_t start) {
  const auto delimiter = static_cast<char>(csv_get_delim(&parser_));
  const std::size_t offset = line.data() - text_.data();
  Index column = open_.cells;
  for (; column < std::ssize(is_wanted_) && is_wanted_[column] != 0 && start < line.size(); ++column) {
    const auto [value, size] = leading_number({line.data() + start, line.size() - start}, decimal_mark_);
    if (std::isnan(value) || (start + size < line.size() && line[start + size] != delimiter)) break;
    cells_.push_back(
        {value, static_cast<std::uint32_t>(offset + start), static_cast<std::uint32_t>(size), 0});
    start += size + 1;
  }
  if (column > open_.cells) open_.filled = open_.cells = column;
  return start;
}

bool Records::finish() {
  csv_set_opts(&parser_, CSV_STRICT | CSV_STRICT_FINI);
  return csv_fini(&parser_, on_cell, on_record, this) == 0;
}

[[gnu::always_inline]] inline void Records::add_cell(std::string_view cell, bool is_quoted) {
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\t'; };
  while (!cell.empty() && is_blank(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
  cells_.push_back({NAN, static_cast<std::uint32_t>(cell.data() - text_.data()),
                    static_cast<std::uint32_t>(cell.size()), is_quoted ? 1U : 0U});
  ++open_.cells;
  if (!cell.empty()) open_.filled = open_.cells;
}

void Records::end_record(int terminator) {
  const bool ends_crlf = terminator == '\n' && last_terminator_ == '\r' && open_.cells == 0;
  if (open_.filled > 0) records_.push_back(open_);
  line_ += ends_crlf ? 0 : 1;
  last_terminator_ = terminator;
  open_ = {.first_cell = open_.first_cell + open_.cells, .line = line_};
  open_bytes_ = 0;
  ++ended_;
}

void Records::on_cell(void* data, std::size_t size, void* self) {
  auto& records = *static_cast<Records*>(self);
  const std::string_view cell(static_cast<const char*>(data), size);
  records.text_ += cell;
  records.line_ += std::count(cell.begin(), cell.end(), '\n');
  records.add_cell(std::string_view(records.text_).substr(records.text_.size() - size),
                   std::exchange(records.is_quoted_, false));
}

void Records::on_record(int terminator, void* self) { static_cast<Records*>(self)->end_record(terminator); }

}  // namespace hetra::io
