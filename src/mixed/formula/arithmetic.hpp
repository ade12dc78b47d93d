// The values of a formula's expressions.
#pragma once

#include "hetra/communicator.hpp"
#include "hetra/io/regression.hpp"
#include "mixed/formula/syntax.hpp"
#include "mixed/formula/terms.hpp"

namespace hetra::io {

/// Whether it is a function of one number, such as log.
bool is_elementary(std::string_view function);
std::string elementary_names();

/// A test of whether a value is among some constants: x == "a", x != "a", x %in% c(1, 2) or dummy(x, "a").
struct LevelTest {
  const Expression *value = nullptr, *levels = nullptr;  ///< null for any other expression
};
LevelTest level_test(const Expression& expression);

using Bases = std::map<std::string, std::vector<double>>;

/// Evaluates expressions on some rows. A missing value, which is NaN, stays missing. Any other result that is
/// not finite is a DataError.
class Arithmetic {
 public:
  /// `cells` has the design's variables. With `ranks`, the rows of all of them give the bases that are
  /// lacking. Rows from `strict_rows` on may have no finite result, and are then missing.
  Arithmetic(const Design& design, std::span<const Cells> cells, Index rows, Bases& bases,
             Communicator* ranks, Index strict_rows = std::numeric_limits<Index>::max())
      : design_(design),
        cells_(cells),
        rows_(rows),
        strict_rows_(strict_rows),
        bases_(bases),
        ranks_(ranks) {}

  /// From now on the rows of weight 0 may have no finite result too.
  void excuse(std::vector<double> weights) { weights_ = std::move(weights); }

  [[nodiscard]] std::vector<double> values(const Expression& expression);
  /// Of a call of a `Basis`.
  [[nodiscard]] std::vector<std::vector<double>> columns(const Expression& call);

 private:
  [[nodiscard]] std::vector<double> column(const Expression& name) const;
  [[nodiscard]] std::vector<double> are_among(const Expression& expression, const LevelTest& test);
  [[nodiscard]] double checked(double value, const Expression& expression, Index row) const;

  const Design& design_;
  std::span<const Cells> cells_;
  Index rows_, strict_rows_;
  std::vector<double> weights_;
  Bases& bases_;
  Communicator* ranks_;
};

}  // namespace hetra::io
