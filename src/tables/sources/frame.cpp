#include <fmt/core.h>

#include <cmath>

#include "files/numbers.hpp"
#include "tables/sources/source.hpp"

namespace hetra::io {
namespace {

bool has_rows(const Frame::Text& text, Index rows) { return std::ssize(text.codes) == rows; }

template <class T>
bool has_rows(BasicMatrixView<T> view, Index rows) {
  return view.rows == rows && view.columns == 1 && view.location == Location::Host &&
         (rows == 0 || view.data != nullptr);
}

template <class T>
void copy_finite(BasicMatrixView<T> column, Index first, std::span<double> out) {
  const T* cells = column.slice(first, std::ssize(out)).data;
  for (Index i = 0; i < std::ssize(out); ++i) {
    const double value = cells[i * column.row_stride];
    // This turns an infinity into NaN without a branch, and leaves any other value as it is.
    out[i] = value + 0 * value;
  }
}

class FrameSource final : public BatchSource {
 public:
  FrameSource(const Frame& frame, Index first, Index end)
      : frame_(frame), first_(first), end_(std::min(end, frame.rows)), texts_(frame.columns.size()) {
    if (first < 0) throw InvalidArgument("a frame's rows start at 0");
    line_word = "row";
    for (const Frame::Column& column : frame.columns) {
      columns.push_back(column.name);
      if (!std::visit([&](const auto& cells) { return has_rows(cells, frame.rows); }, column.cells))
        throw InvalidArgument(
            fmt::format("the column '{}' needs one cell for each row, in host memory", column.name));
    }
  }

  Index next() override {
    // The columns lie apart, so many that are not read must not make the batches short.
    constexpr Index kLeastRows = 256;
    first_ += count_;
    count_ = std::clamp<Index>(end_ - first_, 0, std::max(kLeastRows, rows_of_batch(std::ssize(columns))));
    for (const Frame::Column& column : frame_.columns) {
      const auto* text = std::get_if<Frame::Text>(&column.cells);
      if (text != nullptr && count_ > 0 &&
          std::ranges::max(text->codes.subspan(first_, count_)) >= std::ssize(text->levels))
        throw InvalidArgument(fmt::format("the column '{}' has a code past its levels", column.name));
    }
    return count_;
  }

  [[nodiscard]] Index line(Index row) const override { return first_ + row + 1; }

  [[nodiscard]] std::string_view cell(Index row, Index column) const override {
    const auto& cells = frame_.columns[column].cells;
    row += first_;
    if (const auto* text = std::get_if<Frame::Text>(&cells))
      return text->codes[row] < 0 ? std::string_view() : text->levels[text->codes[row]];
    const auto* wide = std::get_if<MatrixView>(&cells);
    const double value = wide != nullptr ? (*wide)(row, 0) : std::get<FloatMatrixView>(cells)(row, 0);
    return texts_[column] = std::isnan(value) ? "" : fmt::format("{}", value);
  }

  void numbers(Index column, Index first, std::span<double> out) const override {
    const auto& cells = frame_.columns[column].cells;
    if (const auto* wide = std::get_if<MatrixView>(&cells)) return copy_finite(*wide, first_ + first, out);
    if (const auto* narrow = std::get_if<FloatMatrixView>(&cells))
      return copy_finite(*narrow, first_ + first, out);
    for (Index i = 0; i < std::ssize(out); ++i) out[i] = value_or_nan(cell(first + i, column), '.');
  }

  [[nodiscard]] const double* doubles(Index column) const override {
    const auto* view = std::get_if<MatrixView>(&frame_.columns[column].cells);
    return view != nullptr && view->row_stride == 1 ? view->data + first_ : nullptr;
  }

  [[nodiscard]] Labels labels(Index column, Index first, Index count) const override {
    return labels_of(*this, column, first, count);
  }

 private:
  const Frame& frame_;
  Index first_, count_ = 0;  ///< of the batch
  Index end_;
  mutable std::vector<std::string> texts_;
};

}  // namespace

std::unique_ptr<BatchSource> frame_source(const Frame& frame, Index first, Index end) {
  return std::make_unique<FrameSource>(frame, first, end);
}

}  // namespace hetra::io
