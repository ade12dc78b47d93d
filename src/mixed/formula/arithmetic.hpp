// The values of a formula's expressions.
#pragma once

#include <optional>

#include "hetra/communicator.hpp"
#include "hetra/io/regression.hpp"
#include "mixed/formula/syntax.hpp"
#include "mixed/formula/terms.hpp"

namespace hetra::io {

/// Whether it is a function of one number, such as log.
bool is_elementary(std::string_view function);
std::string elementary_names();

struct Polynomial {
  Index degree = 1;
  bool is_raw = false;
};

/// The arguments of a call of poly after the first; none if they are wrong.
std::optional<Polynomial> polynomial_of(const Expression& call);

using Bases = std::map<std::string, std::vector<double>>;

/// Evaluates expressions on some rows. A missing value, which is NaN, stays missing. Any other result that is
/// not finite is a DataError.
class Arithmetic {
 public:
  /// `cells` has the design's variables. With `ranks`, the rows of all of them give the bases that are
  /// lacking.
  Arithmetic(const Design& design, std::span<const Cells> cells, Index rows, Bases& bases,
             Communicator* ranks)
      : design_(design), cells_(cells), rows_(rows), bases_(bases), ranks_(ranks) {}

  [[nodiscard]] std::vector<double> values(const Expression& expression);
  /// A column for each power. Unless they are raw, the fitted rows make them orthonormal, as in R.
  [[nodiscard]] std::vector<std::vector<double>> powers(const Expression& call);

 private:
  [[nodiscard]] double total(double own) const;
  /// The three-term recurrence of orthonormal polynomials. That of degree 1 also gives the mean and the
  /// deviation.
  const std::vector<double>& basis(const Expression& call, const std::vector<double>& x, Index degree);
  [[noreturn]] void reject(const Expression& expression, Index row) const;

  const Design& design_;
  std::span<const Cells> cells_;
  Index rows_;
  Bases& bases_;
  Communicator* ranks_;
};

}  // namespace hetra::io
