// The left side of a formula for many responses, in which one name stands for each of them.
#pragma once

#include "hetra/batches.hpp"
#include "mixed/formula/response.hpp"

namespace hetra::io {

/// The formula with a constant for its left side, which the design is read with.
std::string without_response(const std::string& formula);
/// The other columns that the left side names.
std::vector<std::string> columns_beside_response(const std::string& formula);

class LeftSide {
 public:
  /// Reads any other columns that it names from the start of the table, for the design's rows. With `cbind`
  /// it gives those rows their trials.
  LeftSide(const Context& context, TableReader& table, const RegressionColumns& columns,
           RegressionData& data);

  /// For the design's rows. Both it and the given ones must outlive the result.
  [[nodiscard]] diffs::Responses applied_to(const diffs::Responses& given);

 private:
  [[nodiscard]] Response value_at(Cells response);
  template <class View>
  void transform(View view, diffs::ResponseBlock& block);

  const Context& context_;
  const RegressionData& data_;
  diffs::Distribution family_;
  bool is_plain_ = true;
  Design design_;
  std::optional<ModelTerms> terms_;
  Index response_ = -1;  ///< among its variables
  std::vector<std::vector<double>> variables_;
  std::vector<double> trials_, block_;
};

}  // namespace hetra::io
