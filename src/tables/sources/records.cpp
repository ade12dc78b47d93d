#include "tables/sources/records.hpp"

#include <algorithm>

#include "files/leading_number.hpp"

namespace hetra::io {
namespace {

bool is_blank(char byte) { return byte == ' ' || byte == '\t'; }
bool is_line_break(char byte) { return byte == '\n' || byte == '\r'; }

}  // namespace

void Records::convert(std::span<const char> is_wanted, char decimal_mark) {
  is_wanted_.assign(is_wanted.begin(), is_wanted.end());
  decimal_mark_ = decimal_mark;
  if (decimal_mark == delimiter_) is_wanted_.clear();
}

void Records::parse(std::string_view piece) {
  drop_finished();
  if (piece.empty()) return;
  open_bytes_ += piece.size();
  text_ += piece;
  if (ending_ == '\r' && piece.front() == '\n') ++start_;
  split();
}

bool Records::finish() {
  if (ending_ == 0) {
    text_ += '\n';
    split();
  }
  return ending_ != 0;
}

void Records::drop_finished() {
  records_.clear();
  cells_.erase(cells_.begin(), cells_.begin() + open_.first_cell);
  open_.first_cell = 0;
  const std::size_t dropped = cells_.empty() ? start_ : cells_.front().start;
  text_.erase(0, dropped);
  for (Cell& cell : cells_) cell.start -= static_cast<std::uint32_t>(dropped);
  searched_ = std::max(searched_, start_) - dropped;
  start_ -= dropped;
}

void Records::split() {
  const std::string_view text = text_;
  std::size_t start = start_;
  // Each is sought again only when it has been passed, so a text that lacks one is searched for it once.
  std::size_t feed = text.find('\n', searched_), carriage_return = text.find('\r', searched_);
  while (start < text.size()) {
    if (feed < start) feed = text.find('\n', start);
    if (carriage_return < start) carriage_return = text.find('\r', start);
    const std::string_view line = text.substr(0, std::min(feed, carriage_return));
    // A number at the very end may go on in the next piece.
    if (line.size() < text.size()) start = add_numbers(line, start);
    std::size_t end = line.size();
    if (start <= line.size()) {
      start = skip_blanks(start);
      end = text_[start] == '"' ? add_quoted(line, start) : add_bare(line, start);
      if (end == text.size()) break;
    }
    start = end + 1;
    if (text[end] == delimiter_) continue;
    end_record();
    if (text.substr(end).starts_with("\r\n")) ++start;
  }
  start_ = start;
  ending_ = start == text.size() && is_line_break(text.back()) ? text.back() : '\0';
}

inline std::size_t Records::add_numbers(std::string_view line, std::size_t start) {
  const char delimiter = delimiter_;
  Index column = open_.cells;
  for (; column < std::ssize(is_wanted_) && is_wanted_[column] != 0 && start < line.size(); ++column) {
    const auto [value, size] = leading_number({line.data() + start, line.size() - start}, decimal_mark_);
    if (std::isnan(value) || (start + size < line.size() && line[start + size] != delimiter)) break;
    cells_.push_back({value, static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(size), 0});
    start += size + 1;
  }
  if (column > open_.cells) open_.filled = open_.cells = column;
  return start;
}

inline std::size_t Records::add_bare(std::string_view line, std::size_t start) {
  const std::size_t end = std::min(line.find(delimiter_, std::max(start, searched_)), line.size());
  if (end == text_.size()) return searched_ = end;
  add_cell({line.data() + start, end - start}, false);
  return end;
}

inline std::size_t Records::add_quoted(std::string_view line, std::size_t opening) {
  const std::string_view text = text_;
  const std::size_t start = opening + 1;
  for (std::size_t from = std::max(start, searched_);;) {
    const std::size_t quote = std::min(text.find('"', from), text.size());
    const std::size_t end = quote < text.size() ? skip_blanks(quote + 1) : quote;
    if (end == text.size()) {
      searched_ = quote;
      return end;
    }
    if (text[end] == delimiter_ || is_line_break(text[end])) {
      const bool is_verbatim = from == start && quote < line.size();
      add_cell(is_verbatim ? text.substr(start, quote - start) : unescape(start, quote), true);
      return end;
    }
    from = text[quote + 1] == '"' ? quote + 2 : end;
  }
}

std::string_view Records::unescape(std::size_t start, std::size_t end) {
  char* const cell = text_.data() + start;
  line_ += std::count(cell, cell + (end - start), '\n');
  std::size_t size = 0;
  for (std::size_t read = 0; read < end - start; ++read) {
    if (cell[read] == '"' && cell[read + 1] == '"') ++read;
    cell[size++] = cell[read];
  }
  return {cell, size};
}

inline std::size_t Records::skip_blanks(std::size_t place) const {
  // The string's closing null stops this.
  while (is_blank(text_[place]) && text_[place] != delimiter_) ++place;
  return place;
}

[[gnu::always_inline]] inline void Records::add_cell(std::string_view cell, bool is_quoted) {
  while (!cell.empty() && is_blank(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
  cells_.push_back({NAN, static_cast<std::uint32_t>(cell.data() - text_.data()),
                    static_cast<std::uint32_t>(cell.size()), is_quoted ? 1U : 0U});
  ++open_.cells;
  if (!cell.empty()) open_.filled = open_.cells;
}

void Records::end_record() {
  if (open_.filled > 0) records_.push_back(open_);
  open_ = {.first_cell = open_.first_cell + open_.cells, .line = ++line_};
  open_bytes_ = 0;
}

}  // namespace hetra::io
