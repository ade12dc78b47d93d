// A few numbers on a column, by which it can be recognised under another name.
#pragma once

#include <cmath>
#include <map>

#include "hetra/io/batch.hpp"
#include "hetra/spec.hpp"

namespace hetra::jobs {

struct ColumnSketch {
  std::string name;
  double mean = NAN, deviation = NAN;    ///< of a column of numbers
  std::map<std::string, double> levels;  ///< of a category, with their shares of the rows
};

using Sketches = std::vector<ColumnSketch>;

/// One for each of its source columns.
Sketches sketches_of(const learnware::Spec& spec);

/// Sketches some columns from the first rows of a table. It never fails on a cell.
class Sketcher {
 public:
  /// A column of numbers is sketched by its levels only if it `is_category`.
  void watch(std::string name, Index place, bool is_category);
  void add(const io::Batch& batch);
  [[nodiscard]] Sketches sketches() const;

 private:
  struct Column {
    std::string name;
    Index place = 0;
    bool is_category = false;
    std::vector<double> numbers;
    std::map<std::string, double> counts;
    double words = 0;
  };

  std::vector<Column> columns_;
  Index rows_ = 0;
};

}  // namespace hetra::jobs
