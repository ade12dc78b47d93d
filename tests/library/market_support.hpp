#pragma once

#include "support.hpp"

namespace hetra::test {

using Names = std::vector<std::string>;
using Learnwares = std::vector<learnware::Learnware>;

/// Rows with unit noise about each of these tasks' centres, in the columns c0, c1, ...
inline Table task_rows(const std::vector<Index>& tasks, Index each, Index width, std::uint64_t seed) {
  Table table = named(normal_matrix(std::ssize(tasks) * each, width, 1000 + seed));
  for (Index t = 0; t < std::ssize(tasks); ++t) {
    const Matrix centre = normal_matrix(1, width, tasks[t], 0, 5);
    for (Index i = t * each; i < (t + 1) * each; ++i) {
      for (Index j = 0; j < width; ++j) table.values(i, j) += centre(0, j);
    }
  }
  return table;
}

inline Table only(const Table& table, const Names& columns) {
  return {columns, align_columns(table, columns)};
}

/// A model of the first column alone.
template <class Function>
std::shared_ptr<learnware::Callback> row_by_row(const Names& classes, Function function) {
  return std::make_shared<learnware::Callback>([=](MatrixView rows) {
    learnware::Answers answers{classes};
    for (Index i = 0; i < rows.rows; ++i) answers.values.push_back(function(rows(i, 0)));
    return answers;
  });
}

inline learnware::Spec quick_spec(const Table& table, Index size = 20) {
  return learnware::create_spec(Context({.threads = 1}), table, {.size = size, .steps = 10, .exact_rows = 2})
      .spec;
}

inline learnware::Learnware learnware_of(const Table& table,
                                         std::shared_ptr<const learnware::Model> model = echo(0)) {
  return {"", quick_spec(table), std::move(model)};
}

}  // namespace hetra::test
