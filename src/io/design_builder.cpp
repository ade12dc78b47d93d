#include "io/design_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "io/numbers.hpp"
#include "io/row_encoder.hpp"

namespace hetra::io {
namespace {

// Each level is a term, and each domain's summary grows with the square of the terms.
constexpr std::size_t kMostLevels = 200;

diffs::Terms terms_of(const Design& design, bool with_references) {
  diffs::Terms terms;
  if (design.intercept != Intercept::None)
    (design.intercept == Intercept::Global ? terms.global : terms.varying).emplace_back(kInterceptName);
  bool has_constant = design.intercept != Intercept::None;
  for (const auto& variable : design.variables) {
    auto& list = variable.varying ? terms.varying : terms.global;
    if (variable.levels.empty()) {
      list.push_back(variable.column);
      continue;
    }
    for (std::size_t k = has_constant && !with_references ? 1 : 0; k < variable.levels.size(); ++k) {
      list.push_back(level_term(variable.column, variable.levels[k]));
    }
    has_constant = true;
  }
  return terms;
}

}  // namespace

DesignBuilder::DesignBuilder(const TableReader& first, const RegressionColumns& columns)
    : design_{first.columns()[first.find(columns.domain)],
              first.columns()[first.find(columns.response)],
              columns.intercept,
              {}} {
  auto categorical = first.select(columns.categorical);
  std::vector<Index> used;
  // Varying columns come first, so that without an intercept it is one of theirs that keeps all its levels.
  for (const bool varying : {true, false}) {
    for (const Index column : first.select(varying ? columns.varying : columns.global)) {
      const std::string& name = first.columns()[column];
      if (name == design_.response)
        throw InvalidArgument(fmt::format("the response '{}' cannot also be a term", name));
      if (std::count(used.begin(), used.end(), column) > 0)
        throw InvalidArgument(fmt::format("the term '{}' is given twice", name));
      used.push_back(column);
      design_.variables.push_back({name, varying, {}});
      declared_.push_back(std::erase(categorical, column) > 0);
    }
  }
  if (!categorical.empty()) {
    throw InvalidArgument(fmt::format("the categorical column '{}' is neither global nor varying",
                                      first.columns()[categorical[0]]));
  }
}

void DesignBuilder::decide_kinds(const TableReader& reader, std::span<const Index> columns) {
  first_line_ = reader.line();
  for (Index v = 0; v < std::ssize(columns); ++v) {
    if (declared_[v] || (!reader.try_number(columns[v]) && has_letter(reader.text(columns[v]))))
      add_level(reader, v, columns[v]);
  }
}

void DesignBuilder::add_level(const TableReader& reader, Index variable, Index column) {
  auto& levels = design_.variables[variable].levels;
  if (!declared_[variable] && reader.try_number(column))
    reader.reject(column, number_among_words(reader.text(column), levels[0], first_line_));
  if (levels.size() == kMostLevels)
    reader.reject(column, fmt::format("a category may have at most {} levels", kMostLevels));
  levels.emplace_back(reader.text(column));
}

diffs::Terms DesignBuilder::all_terms() const { return terms_of(design_, true); }

diffs::Terms DesignBuilder::final_terms() {
  for (auto& variable : design_.variables) {
    std::sort(variable.levels.begin(), variable.levels.end(), [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
  }
  diffs::Terms terms = terms_of(design_, false);
  if (terms.varying.empty())
    throw DataError("the varying categories have one level each, so no varying term is left");
  return terms;
}

}  // namespace hetra::io
