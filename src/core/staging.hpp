// Between the caller's memory and a back end's. Contiguous data that are there already are used in place.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "buffer.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

/// A caller's view in either precision, to be read as T.
template <class T = double>
struct Source {
  backend::Picked<T> cells;
  Index rows, columns;
  Location location;

  template <class Stored>
  explicit Source(BasicMatrixView<Stored> view)
      : cells{nullptr, view.row_stride, view.column_stride},
        rows(view.rows),
        columns(view.columns),
        location(view.location) {
    if constexpr (std::is_same_v<Stored, T>) {
      cells.data = view.data;
    } else {
      cells.narrow = view.data;
    }
  }

  [[nodiscard]] Source slice(Index first_row, Index count) const {
    Source part = *this;
    part.rows = count;
    if (cells.data != nullptr) part.cells.data += first_row * cells.row_stride;
    if (cells.narrow != nullptr) part.cells.narrow += first_row * cells.row_stride;
    return part;
  }

  [[nodiscard]] backend::Picked<T> picked(const Index* row_numbers,
                                          const Index* column_numbers = nullptr) const {
    return {cells.data, cells.row_stride, cells.column_stride, row_numbers, column_numbers, cells.narrow};
  }
};

/// Chunks short enough for the cache, unless that would leave the host very many results to combine.
inline backend::Chunks chunks_of(Index rows, Index least_length = 256) {
  return {rows, std::max(least_length, backend::ceil_div(rows, 4096))};
}

/// A view's values in the back end's memory, row-major and contiguous. The view's data must outlive it, and
/// be on the host or in that memory.
template <class T = double>
class Input {
 public:
  /// With `chosen`, only those rows, in that order. With an `origin`, each row less that.
  Input(backend::Backend& backend, const Source<T>& source, std::span<const Index> chosen = {},
        std::span<const T> origin = {})
      : rows_{source.cells.data, chosen.empty() ? source.rows : std::ssize(chosen), source.columns} {
    const Index size = rows_.count * rows_.width;
    const bool is_there = backend.on_host() || source.location == Location::Device;
    const bool is_packed = chosen.empty() && origin.empty() && rows_.data != nullptr &&
                           source.cells.column_stride == 1 && source.cells.row_stride == source.columns;
    if (size == 0 || (is_there && is_packed)) return;
    const auto copying = [&](const Index* numbers, const T* subtracted, T* packed) {
      return backend::CopyCells<T>{source.picked(chosen.empty() ? nullptr : numbers),
                                   {packed, rows_.count, rows_.width},
                                   origin.empty() ? nullptr : subtracted};
    };
    if (is_there) {
      const backend::Buffer<Index> numbers(backend, chosen);
      const backend::Buffer<T> subtracted(backend, origin);
      backend.run_grid(copying(numbers.data(), subtracted.data(), copy_.emplace(backend, size).data()),
                       rows_.count, rows_.width);
    } else if (is_packed) {
      copy_.emplace(backend, std::span(rows_.data, size));
    } else {
      std::vector<T> packed(size);
      const auto copy = copying(chosen.data(), origin.data(), packed.data());
      for (Index i = 0; i < rows_.count; ++i) {
        for (Index j = 0; j < rows_.width; ++j) copy(i, j);
      }
      copy_.emplace(backend, packed);
    }
    rows_.data = copy_->data();
  }

  Input(backend::Backend& backend, BasicMatrixView<T> view, std::span<const Index> chosen = {})
      : Input(backend, Source<T>(view), chosen) {}

  Input(backend::Backend& backend, std::span<const T> values, Location location = Location::Host)
      : Input(backend, BasicMatrixView<T>::row_major(values.data(), std::ssize(values), 1, location)) {}

  [[nodiscard]] backend::Rows<const T> rows() const { return rows_; }
  [[nodiscard]] const T* data() const { return rows_.data; }

 private:
  backend::Rows<const T> rows_;
  std::optional<backend::Buffer<T>> copy_;
};

/// Where an operation writes values that belong in host memory. They are there after `fetch`.
template <class T = double>
class Output {
 public:
  Output(backend::Memory& memory, std::span<T> host) : host_(host.data()) {
    if (!memory.on_host()) buffer_.emplace(memory, std::ssize(host));
  }

  Output(backend::Memory& memory, Matrix& host)
      : Output(memory, std::span(host.data(), host.rows() * host.columns())) {}

  [[nodiscard]] T* data() const { return buffer_ ? buffer_->data() : host_; }

  void fetch() const {
    if (buffer_) buffer_->download(host_);
  }

 private:
  T* host_;
  std::optional<backend::Buffer<T>> buffer_;
};

/// Works through `count` rows in parts of at most `most`. stage(first, count) brings a part to the back end,
/// start(part, first) queues the work on it, and finish() waits for the results. On a GPU the next part
/// travels in between, so two are there at once.
template <class Stage, class Start, class Finish>
void in_parts(const backend::Memory& memory, Index count, Index most, const Stage& stage, const Start& start,
              const Finish& finish) {
  std::optional<decltype(stage(0, 0))> next;
  for (Index first = 0; first < count; first += most) {
    const auto part = next ? std::move(*next) : stage(first, std::min(most, count - first));
    next.reset();
    start(part, first);
    if (!memory.on_host() && first + most < count)
      next = stage(first + most, std::min(most, count - first - most));
    finish();
  }
}

}  // namespace hetra
