// Keeping a reduced set's points away from single rows. A point's cell is the rows that have no nearer one.
#pragma once

#include <vector>

#include "learnware/spec/scaled_rows.hpp"

namespace hetra::learnware {

/// Collective. The rows must outlive it.
class PrivacyGuard {
 public:
  PrivacyGuard(const ScaledRows& rows, Index min_support)
      : rows_(rows), ranks_(rows.job().ranks()), min_support_(min_support) {}

  /// Takes away the points whose cells are too small, and splits wide cells until there are `size` points
  /// again or none can be split. Returns whether anything changed.
  bool reseat(Matrix& points, Index size) const;
  /// Makes the points pass the audit, taking some away if nothing else will do. With a minimum support of 1
  /// it only audits them.
  Audit enforce(Matrix& points) const;

 private:
  struct Cells;
  struct Closeness;

  [[nodiscard]] Cells cells(const Matrix& points) const;
  bool drop_unsupported(Matrix& points) const;
  void split(Matrix& points, Index point, const Cells& found) const;
  [[nodiscard]] std::vector<Closeness> closeness(const Matrix& points) const;
  void push_from_rows(Matrix& points, const std::vector<Closeness>& found, bool give_up) const;

  const ScaledRows& rows_;
  Communicator& ranks_;
  Index min_support_;
};

}  // namespace hetra::learnware
