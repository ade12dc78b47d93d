#include <cmath>
#include <limits>
#include <string_view>
#include <unordered_map>

#include "core/checks.hpp"
#include "hetra/table.hpp"
#include "support/names.hpp"

namespace hetra {
std::vector<Index> match_categories(std::span<const std::string> columns,
                                    std::span<const std::string> categories) {
  std::vector<Index> places(columns.size(), -1);
  if (categories.empty()) return places;
  std::unordered_map<std::string, Index> place_of;
  for (Index c = 0; c < std::ssize(categories); ++c) place_of.try_emplace(folded(categories[c]), c);
  for (std::size_t j = 0; j < columns.size(); ++j) {
    // Both the name and the level may hold the sign too.
    for (auto end = columns[j].find('='); end != std::string::npos; end = columns[j].find('=', end + 1)) {
      const auto found = place_of.find(folded(columns[j].substr(0, end)));
      if (found != place_of.end()) places[j] = found->second;
    }
  }
  return places;
}

std::vector<Index> match_columns(std::span<const std::string> wanted,
                                 std::span<const std::string> available) {
  std::unordered_map<std::string_view, Index> exact;
  for (Index j = 0; j < std::ssize(available); ++j) exact.try_emplace(available[j], j);
  std::vector<Index> places(wanted.size(), -1);
  std::vector<bool> claimed(available.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto found = exact.find(wanted[i]);
    if (found == exact.end()) continue;
    places[i] = found->second;
    claimed[found->second] = true;
  }

  std::unordered_multimap<std::string, Index> unclaimed;
  for (Index j = 0; j < std::ssize(available); ++j) {
    if (!claimed[j]) unclaimed.emplace(folded(available[j]), j);
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (places[i] >= 0 || unclaimed.count(folded(wanted[i])) != 1) continue;
    places[i] = unclaimed.extract(folded(wanted[i])).mapped();
  }
  return places;
}

std::vector<std::string> source_columns(std::span<const std::string> columns,
                                        std::span<const std::string> categories) {
  const auto category = match_categories(columns, categories);
  std::vector<bool> is_listed(categories.size());
  std::vector<std::string> sources;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (category[j] < 0) {
      sources.push_back(columns[j]);
    } else if (!is_listed[category[j]]) {
      sources.push_back(categories[category[j]]);
      is_listed[category[j]] = true;
    }
  }
  return sources;
}

Matrix align_columns(TableView table, std::span<const std::string> columns) {
  const auto places = match_columns(columns, table.columns);
  const auto category = match_categories(columns, table.categories);
  // Any of a category's columns shows whether its cell is missing.
  std::vector<Index> witnesses(table.categories.size(), -1);
  const auto own = match_categories(table.columns, table.categories);
  for (Index j = 0; j < std::ssize(own); ++j) {
    if (own[j] >= 0) witnesses[own[j]] = j;
  }
  Matrix aligned(table.values.rows, std::ssize(columns));
  for (Index i = 0; i < aligned.rows(); ++i) {
    for (Index j = 0; j < aligned.columns(); ++j) {
      if (places[j] >= 0) {
        aligned(i, j) = table.values(i, places[j]);
      } else if (category[j] < 0 ||
                 (witnesses[category[j]] >= 0 && std::isnan(table.values(i, witnesses[category[j]])))) {
        aligned(i, j) = std::numeric_limits<double>::quiet_NaN();
      }
    }
  }
  return aligned;
}

Matrix filled_with_means(TableView table) {
  require_valid(table, MissingCells::Allowed);
  Matrix filled(table.values);
  for (Index j = 0; j < filled.columns(); ++j) {
    double mean = 0;
    double count = 0;
    for (Index i = 0; i < filled.rows(); ++i) {
      if (!std::isnan(filled(i, j))) mean += (filled(i, j) - mean) / ++count;
    }
    for (Index i = 0; i < filled.rows(); ++i) {
      if (std::isnan(filled(i, j))) filled(i, j) = mean;
    }
  }
  return filled;
}

}  // namespace hetra
