// What the C functions share: statuses for exceptions, and conversions.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hetra/context.hpp"
#include "hetra/hetra.h"
#include "hetra/spelling.hpp"

/// The context starts on first use, so that the GPU is chosen once the stream and the ranks are known.
struct hetra_context {
  const hetra::Context& get() {
    if (!started_) {
      options_.on_fallback = [this](std::string_view cause) { fallback_ = cause; };
      started_.emplace(options_);
    }
    return *started_;
  }
  hetra::ContextOptions& change() {
    started_.reset();
    return options_;
  }
  hetra::Communicator& ranks() { return *options_.communicator; }
  [[nodiscard]] const std::string& fallback() const { return fallback_; }

  std::shared_ptr<const hetra_result> stored;  ///< of the last hetra_market_store

 private:
  hetra::ContextOptions options_{.communicator = std::make_shared<hetra::Communicator>()};
  std::optional<hetra::Context> started_;
  std::string fallback_;
};

namespace hetra::c {

/// Keeps the current exception's message, and returns its status.
HETRA_API hetra_status record_failure() noexcept;

inline std::string as_text(std::string_view option, std::string_view value) {
  return std::string(option).append(value.empty() ? "" : "=").append(value);
}

template <class Work>
hetra_status guarded(const Work& work) noexcept {
  const Spelling spelling(as_text);
  try {
    work();
    return HETRA_OK;
  } catch (...) {
    return record_failure();
  }
}

template <class T>
T* present(T* pointer, const char* what) {
  if (pointer == nullptr) throw InvalidArgument(std::string(what).append(" must not be NULL"));
  return pointer;
}

/// For a function whose result is the new handle that `make` returns by value.
template <class Handle, class Make>
hetra_status created(Handle** result, const Make& make) noexcept {
  return guarded([&] {
    *present(result, "the place for the result") = nullptr;
    *result = std::make_unique<Handle>(make()).release();
  });
}

inline MatrixView from_c(const hetra_view& view) {
  return {view.data,       view.rows,          view.columns,
          view.row_stride, view.column_stride, view.on_device != 0 ? Location::Device : Location::Host};
}

inline Matrix host_copy(const hetra_view& view) {
  if (view.rows < 0 || view.columns < 0) throw InvalidArgument("a view has a negative extent");
  if (view.rows > 0 && view.columns > 0) present(view.data, "a view's data");
  return Matrix(from_c(view));
}

inline hetra_view to_c(MatrixView view) {
  return {view.data, view.rows, view.columns, view.row_stride, view.column_stride, 0};
}

inline hetra_view to_c(const std::vector<double>& column) {
  return hetra_row_major(column.data(), std::ssize(column), 1);
}

inline std::vector<std::string> strings(const char* const* texts, Index count, const char* what) {
  std::vector<std::string> copies;
  copies.reserve(std::max<Index>(count, 0));
  for (Index i = 0; i < count; ++i) copies.emplace_back(present(present(texts, what)[i], what));
  return copies;
}

/// NULL past either end.
inline const char* text_at(const std::vector<std::string>& texts, Index place) {
  return place >= 0 && place < std::ssize(texts) ? texts[place].c_str() : nullptr;
}

}  // namespace hetra::c
