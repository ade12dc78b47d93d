// Between the caller's memory and a back end's. Contiguous data that are there already are used in place.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "buffer.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

template <class T>
backend::Picked<T> picked(BasicMatrixView<T> view, const Index* rows = nullptr,
                          const Index* columns = nullptr) {
  return {view.data, view.row_stride, view.column_stride, rows, columns};
}

/// Chunks short enough for the cache, unless that would leave the host very many results to combine.
inline backend::Chunks chunks_of(Index rows, Index least_length = 256) {
  return {rows, std::max(least_length, backend::ceil_div(rows, 4096))};
}

/// A view's values in the back end's memory, row-major and contiguous. The view's data must outlive it, and
/// be on the host or in that memory.
template <class T = double>
class Input {
 public:
  /// With `chosen`, only those rows, in that order.
  Input(backend::Backend& backend, BasicMatrixView<T> view, std::span<const Index> chosen = {})
      : rows_{view.data, chosen.empty() ? view.rows : std::ssize(chosen), view.columns} {
    const Index size = rows_.count * rows_.width;
    const bool is_there = backend.on_host() || view.location == Location::Device;
    const bool is_packed = chosen.empty() && view.column_stride == 1 && view.row_stride == view.columns;
    if (size == 0 || (is_there && is_packed)) return;
    if (is_there) {
      const backend::Buffer<Index> numbers(backend, chosen);
      T* packed = copy_.emplace(backend, size).data();
      backend.run_grid(
          backend::CopyCells<T>{picked(view, numbers.data()), {packed, rows_.count, rows_.width}},
          rows_.count, rows_.width);
    } else if (is_packed) {
      copy_.emplace(backend, std::span(view.data, size));
    } else {
      std::vector<T> packed(size);
      const auto source = picked(view, chosen.empty() ? nullptr : chosen.data());
      for (Index i = 0; i < rows_.count; ++i) {
        for (Index j = 0; j < rows_.width; ++j) packed[i * rows_.width + j] = source(i, j);
      }
      copy_.emplace(backend, packed);
    }
    rows_.data = copy_->data();
  }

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

}  // namespace hetra
