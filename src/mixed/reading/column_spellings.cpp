#include "mixed/reading/column_spellings.hpp"

#include "mixed/formula/model_terms.hpp"

namespace hetra::io {
namespace {

/// For the domain and then each further factor, the columns whose names it combines.
std::vector<std::vector<std::string>> groupings_of(const Design& design) {
  if (design.formula.empty()) return {{design.domain}};
  const Formula formula = formula_of(design);
  std::vector<std::vector<std::string>> all;
  for (const auto& grouping : formula.groupings) {
    auto& columns = all.emplace_back();
    for (const Index group : grouping) columns.push_back(formula.groups[group]);
  }
  return all;
}

}  // namespace

std::vector<std::string> named_columns(const Design& design, std::vector<std::string> groups) {
  for (const Design::Variable& variable : design.variables) {
    if (variable.column != design.time) groups.push_back(variable.column);
  }
  return groups;
}

void ColumnSpellings::know(const Design& design, const diffs::Model& model) {
  for (const Design::Variable& variable : design.variables) {
    for (const std::string& level : variable.levels) of(variable.column)->know(level);
  }
  const auto groupings = groupings_of(design);
  for (std::size_t k = 0; k < groupings.size() && k <= model.factors.size() && !groupings[k].empty(); ++k) {
    for (const std::string& name : k == 0 ? model.domains : model.factors[k - 1].levels) {
      const auto parts =
          groupings[k].size() == 1 ? std::vector{name} : parts_of_name(name, groupings[k].size());
      for (std::size_t j = 0; j < parts.size(); ++j) of(groupings[k][j])->know(parts[j]);
    }
  }
}

void ColumnSpellings::join(TableReader& reader, std::span<const std::string> columns) {
  for (const std::string& column : columns) reader.join_spellings(reader.find(column), of(column));
}

void ColumnSpellings::require_agreement(Communicator& ranks, std::span<const std::string> columns,
                                        const TableOptions& options) {
  for (const std::string& column : columns) require_one_spelling(ranks, of(column)->names(), column, options);
}

const std::shared_ptr<Spellings>& ColumnSpellings::of(const std::string& column) {
  auto& found = of_[column];
  if (!found) found = std::make_shared<Spellings>();
  return found;
}

}  // namespace hetra::io
