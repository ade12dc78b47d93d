#include <fmt/core.h>

#include <cmath>

#include "io/numbers.hpp"
#include "io/row_source.hpp"

namespace hetra::io {
namespace {

bool has_rows(const Frame::Text& text, Index rows) { return std::ssize(text.codes) == rows; }

template <class T>
bool has_rows(BasicMatrixView<T> view, Index rows) {
  return view.rows == rows && view.columns == 1 && view.location == Location::Host &&
         (rows == 0 || view.data != nullptr);
}

class FrameRows final : public RowSource {
 public:
  FrameRows(const Frame& frame, Index first, Index end)
      : frame_(frame), row_(first - 1), end_(std::min(end, frame.rows)), texts_(frame.columns.size()) {
    if (first < 0) throw InvalidArgument("a frame's rows start at 0");
    line_word = "row";
    for (const Frame::Column& column : frame.columns) {
      columns.push_back(column.name);
      if (!std::visit([&](const auto& cells) { return has_rows(cells, frame.rows); }, column.cells))
        throw InvalidArgument(
            fmt::format("the column '{}' needs one cell for each row, in host memory", column.name));
    }
  }

  bool next() override { return ++row_ < end_; }
  [[nodiscard]] Index line() const override { return row_ + 1; }

  [[nodiscard]] std::string_view cell(Index column) const override {
    if (const auto* text = std::get_if<Frame::Text>(&frame_.columns[column].cells)) {
      return text->codes[row_] < 0 ? std::string_view() : text->levels.at(text->codes[row_]);
    }
    return texts_[column] = std::isnan(value(column)) ? "" : fmt::format("{}", value(column));
  }

  [[nodiscard]] double number(Index column) const override {
    if (std::holds_alternative<Frame::Text>(frame_.columns[column].cells))
      return number_or_nan(cell(column), '.');
    return std::isinf(value(column)) ? NAN : value(column);
  }

 private:
  [[nodiscard]] double value(Index column) const {
    const auto& cells = frame_.columns[column].cells;
    const auto* wide = std::get_if<MatrixView>(&cells);
    return wide != nullptr ? (*wide)(row_, 0) : std::get<FloatMatrixView>(cells)(row_, 0);
  }

  const Frame& frame_;
  Index row_, end_;
  mutable std::vector<std::string> texts_;
};

}  // namespace

std::unique_ptr<RowSource> frame_rows(const Frame& frame, Index first, Index end) {
  return std::make_unique<FrameRows>(frame, first, end);
}

}  // namespace hetra::io
