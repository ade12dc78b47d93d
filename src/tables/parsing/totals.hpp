// Finds rows of totals and subtotals, which would be fitted as if they were data.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hetra/matrix.hpp"

namespace hetra::io {

class TypedSource;

enum class TotalLabel {
  None,
  Weak,      ///< such as All or Mean, which is often a level
  Compound,  ///< such as North Total
  Plain,     ///< Total or Subtotal, in one of some languages
};

TotalLabel total_label(std::string_view cell);

/// A label alone proves little: Total is also a company, and a kind of operation. Its rows count as totals if
/// most of them add up the rows beside them, or leave cells blank that those have. A label that stands only
/// once needs less. Each finding is a DataError.
class TotalsWatch {
 public:
  /// For each batch.
  void inspect(const TypedSource& source, Index rows);
  void finish() const;

 private:
  struct Sighting {
    Index rows = 0;
    std::string complaint;  ///< if it should be the only one
  };

  std::map<std::pair<Index, std::string>, Sighting> seen_;  ///< by the column and the label
  bool is_first_batch_ = true;
};

}  // namespace hetra::io
