#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "files/numbers.hpp"
#include "tables/parsing/totals.hpp"
#include "tables/sources/prefetch_task.hpp"
#include "tables/sources/source.hpp"

namespace hetra::io {
namespace {

bool has_rows(const Frame::Text& text, Index rows) {
  return std::ssize(text.codes) == rows && (text.values.empty() || text.values.size() == text.levels.size());
}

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
      : frame_(frame), first_(first), end_(std::min(end, frame.rows)) {
    if (first < 0) throw InvalidArgument("a frame's rows start at 0");
    read_header();
  }

  FrameSource(OwnedFrame first, std::function<OwnedFrame()> next)
      : owned_(std::move(first)), next_frame_(std::move(next)), frame_(owned_), end_(frame_.rows) {
    read_header();
  }

  Index next() override {
    if (next_frame_ && first_ + count_ == end_) {
      earlier_rows_ += end_;
      take_frame();
      first_ = count_ = 0;
      end_ = owned_.rows;
    }
    first_ += count_;
    count_ = std::clamp<Index>(end_ - first_, 0, batch_rows());
    for (const Frame::Column& column : frame_.columns) {
      const auto* text = std::get_if<Frame::Text>(&column.cells);
      if (text != nullptr && count_ > 0 &&
          std::ranges::max(text->codes.subspan(first_, count_)) >= std::ssize(text->levels))
        throw InvalidArgument(fmt::format("the column '{}' has a code past its levels", column.name));
    }
    return count_;
  }

  bool work_ahead(int threads) override {
    threads_ = threads;
    return next_frame_ != nullptr;
  }

  [[nodiscard]] Index line(Index row) const override { return earlier_rows_ + first_ + row + 1; }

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
    const auto& text = std::get<Frame::Text>(cells);
    for (Index i = 0; i < std::ssize(out); ++i) {
      const Index code = text.codes[first_ + first + i];
      out[i] = code < 0              ? NAN
               : text.values.empty() ? value_or_nan(text.levels[code], decimal.mark)
                                     : text.values[code];
    }
  }

  [[nodiscard]] const double* doubles(Index column) const override {
    const auto* view = std::get_if<MatrixView>(&frame_.columns[column].cells);
    return view != nullptr && view->row_stride == 1 ? view->data + first_ : nullptr;
  }

  [[nodiscard]] SpeltLabels labels(Index column, Index first, Index count) const override {
    const Frame::Text* text = text_of(column);
    if (text == nullptr) return labels_of(*this, column, first, count);
    // By their codes, which spares hashing each cell. The first place is for a missing one.
    SpeltLabels labels{std::vector<Index>(count)};
    const auto codes = text->codes.subspan(first_ + first, count);
    std::vector<Index>& known = label_of_[column];
    known.resize(text->levels.size() + 1, -1);
    const auto label_of = [&](Index code) -> Index& { return known[std::max<Index>(0, code + 1)]; };
    for (Index i = 0; i < count; ++i) {
      Index& label = label_of(codes[i]);
      if (label < 0) {
        label = std::ssize(labels.levels);
        labels.levels.emplace_back(cell(first + i, column));
      }
      labels.codes[i] = label;
    }
    for (const Index code : codes) label_of(code) = -1;
    labels.are_quoted.assign(labels.levels.size(), text->is_exact);
    return labels;
  }

  [[nodiscard]] bool is_text(Index column) const override { return text_of(column) != nullptr; }
  [[nodiscard]] bool is_quoted(Index /*row*/, Index column) const override {
    return is_text(column) && text_of(column)->is_exact;
  }
  [[nodiscard]] bool is_category(Index column) const override {
    return is_text(column) && text_of(column)->is_category;
  }
  [[nodiscard]] bool is_coded(Index column) const override {
    return is_text(column) && !text_of(column)->values.empty();
  }
  [[nodiscard]] bool is_unordered(Index column) const override {
    return is_text(column) && text_of(column)->is_unordered;
  }
  [[nodiscard]] std::vector<std::string> declared_levels(Index column) const override {
    return is_category(column) ? text_of(column)->levels : std::vector<std::string>();
  }
  [[nodiscard]] std::string_view unreadable(Index column) const override {
    return frame_.columns[column].unreadable;
  }
  [[nodiscard]] const std::map<double, std::string>* doubtful_codes(Index column) const override {
    const auto& codes = frame_.columns[column].doubtful_codes;
    return codes.empty() ? nullptr : &codes;
  }
  [[nodiscard]] bool may_label_totals(Index column) const override {
    const auto [entry, is_new] = labels_totals_.try_emplace(column, false);
    if (is_new && is_text(column)) {
      entry->second = std::ranges::any_of(text_of(column)->levels, [](const std::string& level) {
        return total_label(level) != TotalLabel::None;
      });
    }
    return entry->second;
  }

 private:
  [[nodiscard]] Index batch_rows() const {
    // The columns lie apart, so many that are not read must not make the batches short.
    constexpr Index kLeastRows = 256;
    // Every batch has its own work on each label in it. So once the first has shown what the columns hold,
    // they grow to have a label many times, up to 64 MiB.
    constexpr Index kRowsOfLabel = 16;
    constexpr Index kMostGrowth = 64;
    const Index usual = rows_of_batch(std::ssize(columns));
    Index rows = std::max(kLeastRows, usual);
    for (Index column = 0; count_ > 0 && column < std::ssize(columns); ++column) {
      if (is_text(column))
        rows =
            std::max(rows, std::min(kRowsOfLabel * std::ssize(text_of(column)->levels), kMostGrowth * usual));
    }
    return rows;
  }

  void take_frame() {
    if (decoding_) decoding_->finish();
    owned_ = decoding_ ? std::move(decoded_) : next_frame_();
    decoding_.reset();
    labels_totals_.clear();
    if (threads_ > 1 && owned_.rows > 0) decoding_.emplace([this] { decoded_ = next_frame_(); }, threads_);
  }

  void read_header() {
    line_word = "row";
    declared_rows = end_ - first_;
    texts_.resize(frame_.columns.size());
    label_of_.resize(frame_.columns.size());
    for (const Frame::Column& column : frame_.columns) {
      columns.push_back(column.name);
      if (!std::visit([&](const auto& cells) { return has_rows(cells, frame_.rows); }, column.cells))
        throw InvalidArgument(
            fmt::format("the column '{}' needs one cell for each row, in host memory", column.name));
    }
  }

  [[nodiscard]] const Frame::Text* text_of(Index column) const {
    return std::get_if<Frame::Text>(&frame_.columns[column].cells);
  }

  OwnedFrame owned_;
  std::function<OwnedFrame()> next_frame_;
  const Frame& frame_;
  Index earlier_rows_ = 0;       ///< of the frames before this
  Index first_ = 0, count_ = 0;  ///< of the batch
  Index end_;
  mutable std::vector<std::string> texts_;
  mutable std::vector<std::vector<Index>> label_of_;  ///< each column's codes; all -1 between calls
  mutable std::map<Index, bool> labels_totals_;       ///< by column, of this frame
  int threads_ = 1;
  OwnedFrame decoded_;  ///< the next
  std::optional<PrefetchTask> decoding_;
};

}  // namespace

std::unique_ptr<BatchSource> frame_source(const Frame& frame, Index first, Index end) {
  return std::make_unique<FrameSource>(frame, first, end);
}

std::unique_ptr<BatchSource> frames_source(OwnedFrame first, std::function<OwnedFrame()> next) {
  return std::make_unique<FrameSource>(std::move(first), std::move(next));
}

}  // namespace hetra::io
