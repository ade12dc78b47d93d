// A design's terms, from its formula or else from its list of variables.
#pragma once

#include <unordered_map>

#include "mixed/formula/arithmetic.hpp"
#include "mixed/formula/categories.hpp"
#include "mixed/formula/formula.hpp"

namespace hetra::io {

/// The variables of some rows, followed by the columns that a formula computes from them.
struct TermValues {
  std::vector<Cells> cells;
  std::vector<std::vector<double>> computed;
  std::vector<double> offsets;  ///< empty without one
};

/// The design must outlive it.
class ModelTerms {
 public:
  /// A term of the formula, or a variable.
  struct Group {
    std::string name;
    std::vector<std::string> terms;
    Index block = 0;  ///< of varying terms
    /// Its atoms, and those of them that R takes for plain numbers. Without a formula an atom is a variable.
    Formula::Product atoms, numbers;
    bool is_constant = false;  ///< whether its terms add up to the intercept
  };

  /// All terms, with what they ask of a fit.
  struct Layout {
    diffs::Terms terms;
    diffs::Structure structure;
    std::vector<diffs::Factor> factors;  ///< the further ones, without their levels and values
  };

  /// `with_references` gives every level a term, in every product.
  explicit ModelTerms(const Design& design, bool with_references = false);

  [[nodiscard]] const Design& design() const { return design_; }
  /// Without a formula it has only the domain's grouping, and the response if that is a variable.
  [[nodiscard]] const Formula& formula() const { return formula_; }
  /// Those with a coefficient, which for a varying term is its subgroup's.
  [[nodiscard]] const std::vector<Group>& fixed() const { return fixed_; }
  [[nodiscard]] Layout layout() const;

  /// For `evaluate_terms` on a `TermValues`' cells.
  [[nodiscard]] std::vector<Term> factors_of(std::span<const std::string> terms) const;
  [[nodiscard]] std::vector<Term> factors_of(const diffs::Terms& terms) const;
  /// `variables` are the design's, or at least those that are no outcomes, and the arithmetic must have them.
  [[nodiscard]] TermValues evaluate(std::span<const Cells> variables, Arithmetic& arithmetic) const;

  /// Those that the group's terms, or the offsets, are computed from.
  [[nodiscard]] std::set<Index> variables_of(const Group& group) const;
  [[nodiscard]] std::set<Index> offset_variables() const;
  /// Of a variable that is a category or logical, in the order that the formula gives them.
  [[nodiscard]] std::vector<std::string> levels_of(Index variable) const;
  /// The cell of a factor's category, and the factor's value at each level. A number has none.
  [[nodiscard]] std::pair<Index, std::vector<double>> coding_of(const Factor& factor) const;

 private:
  /// What a column or a call of the formula became.
  struct Atom {
    std::string name;
    Index cell = 0;  ///< of its first column, or of its levels' numbers
    Index columns = 1;
    std::vector<std::string> levels;  ///< by those numbers; empty unless it is a category
    std::vector<Index> order;         ///< of the levels, from the reference on
    /// In place of the levels' own columns, with their values by the levels' numbers.
    std::vector<ContrastColumn> contrasts;
    Index first_contrast = 0;
  };

  struct Choice {
    std::string name;
    Factor factor;
  };

  void from_variables();
  void from_formula();
  /// `next` is the first cell that is free.
  [[nodiscard]] Atom atom_of(const Expression& expression, Index& next) const;
  [[nodiscard]] std::vector<Choice> choices_of(const Atom& atom, bool has_reference) const;
  void add_groups(const Formula::Terms& terms, Index block, std::vector<Group>& groups);
  void add_term(Group& group, std::string name, Term factors);

  const Design& design_;
  bool with_references_;
  Formula formula_;
  std::vector<Atom> atoms_;
  std::vector<Group> fixed_;
  std::vector<std::vector<Group>> random_;  ///< for each grouping
  std::vector<Group> dispersion_, zero_;
  std::unordered_map<std::string, Term> known_;
};

/// Which of a group's terms a row has, where each has a level of the same categories and the same numbers.
class SparseCoder {
 public:
  explicit SparseCoder(std::span<const Term> terms);
  [[nodiscard]] static bool suits(std::span<const Term> terms);

  [[nodiscard]] bool has_values() const { return !numbers_.empty(); }
  /// The row's term, or -1, and its value.
  [[nodiscard]] std::pair<Index, double> entry(std::span<const Cells> cells, Index row) const;

 private:
  std::vector<Index> categories_, numbers_;
  std::map<std::vector<Index>, Index> term_of_;
};

/// Whether a row, of whose terms `value_of` gives the values, is one in which the alias holds.
template <class Values>
bool holds(const diffs::Alias& alias, const Values& value_of) {
  double miss = value_of(alias.term);
  double size = std::abs(miss);
  for (const auto& [term, weight] : alias.weights) {
    miss -= weight * value_of(term);
    size += std::abs(weight * value_of(term));
  }
  return std::abs(miss) <= alias.tolerance + 1e-9 * size;
}

/// The design's formula, with its columns told from the constants of the same names.
Formula formula_of(const Design& design);

/// The name of a level of a grouping, from those of its columns.
std::string combined_name(std::span<const std::string_view> parts);

/// Its inverse, for so many parts. A name of another number of them is a DataError.
std::vector<std::string> parts_of_name(std::string_view name, std::size_t count);

/// Whether a part has sums for each cell, which is a combination of all grouping columns' levels, and not for
/// each domain.
bool has_cells(const Design& design);

/// With a term for every level, as a part has them. For cells, the terms of every factor count as varying.
diffs::Terms all_terms(const Design& design);

}  // namespace hetra::io
