// Keeping a reduced set's points away from single rows. A point's cell is the rows that have no nearer one.
#pragma once

#include <vector>

#include "core/job.hpp"
#include "hetra/spec.hpp"

namespace hetra::learnware {

class PrivacyGuard {
 public:
  /// `resident` is the same rows in the back end's memory. Both must outlive the guard.
  PrivacyGuard(backend::Backend& backend, const Matrix& rows, backend::Rows<const double> resident,
               Index min_support)
      : backend_(backend), rows_(rows), resident_(resident), min_support_(min_support) {}

  /// Takes away the points whose cells are too small, and splits wide cells until there are `size` points
  /// again or none can be split. Returns whether anything changed.
  bool reseat(Matrix& points, Index size) const;
  /// Makes the points pass the audit, taking some away if nothing else will do. With a minimum support of 1
  /// it only audits them.
  Audit enforce(Matrix& points) const;

 private:
  using Cells = std::vector<std::vector<Index>>;
  struct Closeness;

  [[nodiscard]] Cells cells(const Matrix& points) const;
  bool drop_unsupported(Matrix& points) const;
  bool split(Matrix& points, Index point, const std::vector<Index>& cell) const;
  [[nodiscard]] std::vector<Closeness> closeness(const Matrix& points) const;
  void push_from_rows(Matrix& points, const std::vector<Closeness>& found, bool give_up) const;

  backend::Backend& backend_;
  const Matrix& rows_;
  backend::Rows<const double> resident_;
  Index min_support_;
};

}  // namespace hetra::learnware
