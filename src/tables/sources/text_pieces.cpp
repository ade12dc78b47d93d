#include "tables/sources/text_pieces.hpp"

namespace hetra::io {

TextPieces::TextPieces(char delimiter, std::string_view start, std::function<std::string_view()> read)
    : delimiter_(delimiter), read_(std::move(read)) {
  cut(start, *current_);
  current_->records = std::make_unique<Records>(delimiter);
  records().parse(current_->text);
}

void TextPieces::cut(std::string_view text, Piece& piece) {
  const std::size_t last = text.rfind('\n');
  const std::size_t size = last == std::string_view::npos ? text.size() : last + 1;
  piece.text.assign(unfinished_line_).append(text.substr(0, size));
  unfinished_line_ = text.substr(size);
}

void TextPieces::read_piece(std::span<const char> is_wanted, char decimal_mark) {
  Piece& piece = *coming_.emplace_back(spare_ ? std::move(spare_) : std::make_unique<Piece>());
  try {
    const std::string_view text = read_();
    piece.is_last = text.empty();
    cut(text, piece);
  } catch (...) {
    piece.failure = std::current_exception();
  }
  has_read_all_ = piece.is_last || piece.failure;
  if (!piece.records || !piece.records->is_closed()) piece.records = std::make_unique<Records>(delimiter_);
  piece.records->restart();
  piece.records->convert(is_wanted, decimal_mark);
  const auto prepare = [&piece] { piece.records->parse(piece.text); };
  piece.preparation = std::make_unique<PrefetchTask>(prepare, piece.failure ? 1 : threads_);
}

bool TextPieces::advance(std::span<const char> is_wanted, char decimal_mark) {
  const int ahead = threads_ > 1 ? std::min(2 * threads_ + 2, 32) : 0;
  while (!has_read_all_ && std::ssize(coming_) <= ahead) read_piece(is_wanted, decimal_mark);
  if (coming_.front()->failure) std::rethrow_exception(coming_.front()->failure);
  const bool is_last = coming_.front()->is_last;
  if (records().is_closed()) {
    PrefetchTask& next = *coming_.front()->preparation;
    for (std::size_t k = 0; k < coming_.size() && !next.is_done(); ++k) coming_[k]->preparation->help();
    next.finish();
    lines_above_ += records().open_line() - 1;
    std::swap(current_, coming_.front());
  } else {
    records().parse(coming_.front()->text);
  }
  spare_ = std::move(coming_.front());
  spare_->preparation.reset();
  coming_.pop_front();
  return !is_last;
}

}  // namespace hetra::io
