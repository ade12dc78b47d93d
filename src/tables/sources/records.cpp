#include "tables/sources/records.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace hetra::io {

Records::Records(char delimiter) {
  csv_init(&parser_, CSV_REPALL_NL);
  csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
  csv_set_blk_size(&parser_, 1 << 16);
}

Records::~Records() { csv_free(&parser_); }

void Records::parse(std::string_view piece) {
  // Only the cells of the unfinished record stay.
  cells_.erase(cells_.begin(), cells_.begin() + open_.first_cell);
  const std::size_t kept = cells_.empty() ? text_.size() : cells_.front().start;
  text_.erase(0, kept);
  for (Cell& cell : cells_) cell.start -= kept;
  open_.first_cell = 0;
  records_.clear();
  open_bytes_ += piece.size();

  // Whole lines without a quote need no state machine, and are split in a third of the time.
  const std::size_t first = piece.find('\n');
  if (first != std::string_view::npos && csv_get_delim(&parser_) != ' ') {
    const std::string_view lines = piece.substr(first + 1, piece.rfind('\n') - first);
    parse_quoted(piece.substr(0, first));
    const std::size_t ended = ended_;
    parse_quoted("\n");
    piece.remove_prefix(first + 1);
    if (ended_ > ended && lines.find('"') == std::string_view::npos) {
      parse_plain(lines);
      piece.remove_prefix(lines.size());
    }
  }
  parse_quoted(piece);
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

void Records::parse_plain(std::string_view lines) {
  const auto delimiter = static_cast<char>(csv_get_delim(&parser_));
  const char* text = text_.append(lines).data();
  for (std::size_t start = text_.size() - lines.size(); start < text_.size();) {
    std::size_t end = start;
    while (text[end] != delimiter && text[end] != '\n' && text[end] != '\r') ++end;
    if (text[end] == delimiter || end > start || open_.cells > 0) add_cell(start, end);
    if (text[end] != delimiter) end_record(text[end]);
    start = end + 1;
  }
}

bool Records::finish() {
  csv_set_opts(&parser_, CSV_STRICT | CSV_STRICT_FINI);
  return csv_fini(&parser_, on_cell, on_record, this) == 0;
}

void Records::add_cell(std::size_t start, std::size_t end) {
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\t'; };
  while (start < end && is_blank(text_[start])) ++start;
  while (start < end && is_blank(text_[end - 1])) --end;
  cells_.emplace_back() = {start, static_cast<std::uint32_t>(end - start), std::exchange(is_quoted_, false)};
  ++open_.cells;
  if (start < end) open_.filled = open_.cells;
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
  records.add_cell(records.text_.size() - size, records.text_.size());
}

void Records::on_record(int terminator, void* self) { static_cast<Records*>(self)->end_record(terminator); }

}  // namespace hetra::io
