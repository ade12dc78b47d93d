#pragma once

#include "core/checks.hpp"
#include "core/job.hpp"
#include "core/staging.hpp"

namespace hetra {

/// A caller's rows, which go to a GPU as they are if they fit. It then checks, sorts and scales them too.
template <class T>
class SentRows {
 public:
  SentRows(const Job& job, BasicMatrixView<T> rows) : view_(rows) {
    require_shape(rows);
    if (job.backend().on_host() || rows.location != Location::Host || rows.rows == 0 ||
        rows.rows > job.rows_at_once(2 * rows.columns * Index{sizeof(double)}))
      return;
    // Columns that follow one another need not be turned into rows first.
    if (rows.row_stride == 1 && rows.column_stride == rows.rows) {
      view_.data = copy_.emplace(job.backend(), std::span(rows.data, rows.rows * rows.columns)).data();
      view_.location = Location::Device;
    } else {
      view_ = BasicMatrixView<T>::row_major(copy_.emplace(job.backend(), rows).data(), rows.rows,
                                            rows.columns, Location::Device);
    }
  }

  [[nodiscard]] BasicMatrixView<T> view() const { return view_; }

 private:
  BasicMatrixView<T> view_;
  std::optional<Input<T>> copy_;
};

}  // namespace hetra
