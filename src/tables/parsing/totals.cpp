#include "tables/parsing/totals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "hetra/spelling.hpp"
#include "support/names.hpp"
#include "tables/parsing/typed_source.hpp"

namespace hetra::io {
namespace {

constexpr auto kTotalWords = std::to_array<std::string_view>({"total",         "totals",
                                                              "subtotal",      "subtotals",
                                                              "sub-total",     "sub total",
                                                              "grand total",   "sum",
                                                              "gesamt",        "insgesamt",
                                                              "summe",         "gesamtsumme",
                                                              "zwischensumme", "gesamtergebnis",
                                                              "sous-total",    "total général",
                                                              "totaux",        "total general",
                                                              "total geral",   "totale",
                                                              "totaal",        "totalt",
                                                              "summa",         "razem",
                                                              "Итого",         "итого",
                                                              "Всего",         "合计",
                                                              "总计",          "小计",
                                                              "合計",          "総計",
                                                              "小計",          "합계"});
constexpr auto kWeakWords =
    std::to_array<std::string_view>({"all", "(all)", "overall", "mean", "average", "avg", "alle",
                                     "mittelwert", "durchschnitt", "ensemble", "moyenne"});
constexpr std::size_t kLongestLabel = 80;
// Labels are sought in every column of text, and in so many others, where they stand in place of a year or an
// id.
constexpr Index kLeadingColumns = 2;
constexpr Index kMostAddedColumns = 50;

bool is_among(std::string_view cell, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word.size() == cell.size() && (cell[0] | ' ') == (word[0] | ' ') &&
           lower_case(std::string(cell)) == lower_case(std::string(word));
  });
}

/// The North of North Total and of Total North. Empty for any other cell.
std::string_view group_in(std::string_view cell) {
  const std::size_t first = cell.find(' ');
  if (first == std::string_view::npos) return {};
  if (is_among(cell.substr(0, first), kTotalWords)) return cell.substr(first + 1);
  const std::string_view last = cell.substr(cell.rfind(' ') + 1);
  return is_among(last, kTotalWords) || last == "Ergebnis" ? cell.substr(0, cell.rfind(' ')) : "";
}

struct Hit {
  Index row, column;
  TotalLabel label;
};

/// One for each row that has a label.
std::vector<Hit> hits_in(const TypedSource& source, Index rows) {
  const BatchSource& raw = source.raw();
  std::vector<Hit> hits;
  for (Index c = 0; c < std::ssize(raw.columns); ++c) {
    if ((c >= kLeadingColumns && source.has_values(c)) || !raw.may_label_totals(c)) continue;
    for (Index row = 0; row < rows; ++row) {
      if (const TotalLabel label = total_label(raw.cell(row, c)); label != TotalLabel::None)
        hits.push_back({row, c, label});
    }
  }
  std::ranges::stable_sort(hits, {},
                           [](const Hit& hit) { return std::pair(hit.row, -static_cast<int>(hit.label)); });
  const auto share_a_row = [](const Hit& one, const Hit& other) { return one.row == other.row; };
  hits.erase(std::unique(hits.begin(), hits.end(), share_a_row), hits.end());
  return hits;
}

/// Some rows' values in one column.
struct Block {
  void add(double value) {
    if (std::isnan(value)) return;
    ++count;
    addends += static_cast<double>(value != 0);
    sum += value;
    least = std::min(least, value);
    most = std::max(most, value);
  }

  /// Whether this is their sum or their mean, up to rounding.
  [[nodiscard]] bool gives(double value) const {
    return addends >= 2 && value != 0 &&
           (std::abs(value - sum) <= 0.002 * std::abs(sum) ||
            std::abs(value - sum / count) < 0.005 * (most - least));
  }

  double count = 0, addends = 0, sum = 0, least = HUGE_VAL, most = -HUGE_VAL;
};

/// The rows before each hit, those after the last, and then all of these.
std::vector<Block> blocks_between(std::span<const double> values, std::span<const Hit> hits) {
  std::vector<Block> blocks(hits.size() + 2);
  std::size_t passed = 0;
  for (Index row = 0; row < std::ssize(values); ++row) {
    if (passed < hits.size() && hits[passed].row == row) {
      ++passed;
    } else {
      blocks[passed].add(values[row]);
      blocks.back().add(values[row]);
    }
  }
  return blocks;
}

/// For each hit, whether it sums up the rows above it, those below it, or all, in half of the columns that
/// vary there.
std::vector<bool> add_up(const TypedSource& source, Index rows, std::span<const Hit> hits) {
  std::vector<std::array<int, 3>> balances(hits.size()), matches(hits.size());
  std::vector<double> values(rows);
  for (Index c = 0, added = 0; c < std::ssize(source.raw().columns) && added < kMostAddedColumns; ++c) {
    if (!source.has_values(c)) continue;
    ++added;
    source.numbers(c, 0, values);
    const auto blocks = blocks_between(values, hits);
    for (std::size_t h = 0; h < hits.size(); ++h) {
      const double value = values[hits[h].row];
      const std::array sides{blocks[h], blocks[h + 1], blocks.back()};
      for (std::size_t k = 0; k < sides.size() && !std::isnan(value); ++k) {
        const bool is_match = sides.at(k).gives(value);
        matches[h].at(k) += static_cast<int>(is_match);
        balances[h].at(k) += is_match ? 1 : -static_cast<int>(sides.at(k).least < sides.at(k).most);
      }
    }
  }
  std::vector<bool> found(hits.size());
  for (std::size_t h = 0; h < hits.size(); ++h) {
    for (std::size_t k = 0; k < 3; ++k)
      found[h] = found[h] || (matches[h].at(k) > 0 && balances[h].at(k) >= 0);
  }
  return found;
}

/// Whether the row names its neighbour's group, or lacks a label that its neighbour has.
bool closes_group(const TypedSource& source, Index rows, const Hit& hit) {
  if (hit.label == TotalLabel::Weak || rows < 2) return false;
  const BatchSource& raw = source.raw();
  const Index neighbour = hit.row > 0 ? hit.row - 1 : 1;
  const std::string group(group_in(raw.cell(hit.row, hit.column)));
  if (!group.empty() && group == raw.cell(neighbour, hit.column)) return true;
  for (Index c = 0; c < std::ssize(raw.columns) && hit.label == TotalLabel::Plain; ++c) {
    if (!source.has_values(c) && raw.cell(hit.row, c).empty() && !raw.cell(neighbour, c).empty()) return true;
  }
  return false;
}

std::string complaint_about(const TypedSource& source, const Hit& hit) {
  return source.complaint_at(
      hit.row, hit.column,
      fmt::format("'{}' looks like a row of totals; delete such rows, or give {} if they are data",
                  source.raw().cell(hit.row, hit.column), spelt("keep-totals", "true")));
}

}  // namespace

TotalLabel total_label(std::string_view cell) {
  if (cell.ends_with(':')) cell.remove_suffix(1);
  if (cell.size() < 3 || cell.size() > kLongestLabel) return TotalLabel::None;
  if (!is_digit(cell.back())) {
    if (is_among(cell, kTotalWords)) return TotalLabel::Plain;
    if (is_among(cell, kWeakWords)) return TotalLabel::Weak;
  }
  if (!group_in(cell).empty()) return TotalLabel::Compound;
  return cell.size() > 4 && cell[3] == ' ' && is_among(cell.substr(0, 3), kWeakWords) ? TotalLabel::Weak
                                                                                      : TotalLabel::None;
}

void TotalsWatch::inspect(const TypedSource& source, Index rows) {
  const bool is_first_batch = std::exchange(is_first_batch_, false);
  const auto hits = hits_in(source, rows);
  if (hits.empty()) return;
  const auto are_sums = add_up(source, rows, hits);
  // For each column and kind of label: the rows with evidence less those without, and the first with.
  std::map<std::pair<Index, TotalLabel>, std::pair<Index, const Hit*>> votes;
  for (std::size_t h = 0; h < hits.size(); ++h) {
    const Hit& hit = hits[h];
    const bool has_evidence = are_sums[h] || closes_group(source, rows, hit);
    auto& [balance, first] = votes[{hit.column, hit.label}];
    balance += has_evidence ? 1 : -1;
    if (has_evidence && first == nullptr) first = &hit;
    if (hit.label == TotalLabel::Compound) continue;
    Sighting& sighting = seen_[{hit.column, lower_case(std::string(source.raw().cell(hit.row, hit.column)))}];
    // In a later batch, the rows that a grand total adds up are gone.
    const bool may_be_last = !is_first_batch && hit.row == rows - 1;
    if (++sighting.rows == 1 && (hit.label == TotalLabel::Plain || may_be_last))
      sighting.complaint = complaint_about(source, hit);
  }
  for (const auto& [kind, vote] : votes) {
    // One of a few rows could add up by chance, which a long table gets many tries at.
    if (vote.first > (is_first_batch || kind.second == TotalLabel::Compound ? 0 : 2))
      throw DataError(complaint_about(source, *vote.second));
  }
}

void TotalsWatch::finish() const {
  for (const auto& [label, sighting] : seen_) {
    if (sighting.rows == 1 && !sighting.complaint.empty()) throw DataError(sighting.complaint);
  }
}

}  // namespace hetra::io
