#include "tables/features/feature_column.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "files/limits.hpp"
#include "files/numbers.hpp"
#include "hetra/spelling.hpp"
#include "support/identifiers.hpp"
#include "support/packet.hpp"
#include "tables/parsing/notation.hpp"
#include "tables/parsing/spellings.hpp"

namespace hetra::io {
namespace {

/// Both the category's name and the level may hold the sign too.
std::string level_of(const std::string& column, std::string_view category) {
  std::size_t start = 0;
  for (auto signs = std::ranges::count(category, '='); signs >= 0; --signs)
    start = column.find('=', start) + 1;
  return column.substr(start);
}

}  // namespace

void FeatureColumn::read(const Batch& batch, Index place, std::span<const Index> rows, double* out,
                         Index stride, std::size_t& done) {
  for (done = 0; done < rows.size() && first_line_ == 0; ++done)
    out[done * stride] = read_cell(batch, rows[done], place);
  if (!is_text_) {
    require_same_unit(batch, place);
    const auto numbers = batch.numbers(place);
    for (; done < rows.size(); ++done)
      out[done * stride] =
          std::isnan(numbers[rows[done]]) ? read_cell(batch, rows[done], place) : numbers[rows[done]];
    return;
  }
  // Each spelling is looked at once.
  const Labels labels = batch.labels(place);
  std::vector<double> levels(labels.levels.size(), -1);
  for (; done < rows.size(); ++done) {
    double& level = levels[labels.codes[rows[done]]];
    if (level >= 0) ++levels_[static_cast<Index>(level)].rows;
    if (level < 0) level = read_cell(batch, rows[done], place);
    out[done * stride] = level;
  }
}

double FeatureColumn::read_cell(const Batch& batch, Index row, Index place) try {
  if (batch.is_missing(row, place)) return std::numeric_limits<double>::quiet_NaN();
  if (is_lenient_ && !is_text_ && std::isnan(batch.number_or_nan(row, place))) return skip();
  if (first_line_ == 0) {
    first_line_ = batch.line(row);
    is_text_ = is_declared_ || (!options_->levels && batch.is_level(row, place));
    has_numbered_levels_ = is_declared_ || batch.is_category(place);
  }
  if (!is_text_) return batch.number(row, place);
  const std::string text(batch.text(row, place));
  if (!has_numbered_levels_ && !batch.is_category(place) && !std::isnan(batch.number_or_nan(row, place)))
    batch.reject(row, place, number_among_words(text, levels_[0].name, first_line_));
  const std::string name = options_->level_name(name_, text);
  // Where the levels are given, they have settled which spellings are one name.
  if (const auto known = options_->levels ? numbers_.end() : numbers_.find(key_of(name));
      known != numbers_.end() && levels_[known->second].name != name) {
    if (const std::string doubt = doubt_about(levels_[known->second].name, name, *reading_); !doubt.empty())
      batch.reject(row, place, doubt);
  }
  return static_cast<double>(count_level(name, 1));
} catch (const DataError&) {
  if (!is_lenient_) throw;
  return skip();
}

void FeatureColumn::require_same_unit(const Batch& batch, Index place) {
  const auto unit = batch.unit(place);
  if (!unit_) unit_ = unit;
  if (!unit_ || !unit) return;
  if (const std::string problem = unit_conflict(*unit_, *unit); !problem.empty())
    batch.reject(0, place, problem);
}

double FeatureColumn::skip() {
  ++skipped_;
  return std::numeric_limits<double>::quiet_NaN();
}

std::string FeatureColumn::key_of(const std::string& level) const {
  if (reading_->spellings == SpellingRule::Keep) return level;
  std::string key = name_key(level);
  return !options_->twin_levels.empty() && options_->twin_levels.contains(level_key(name_ + "=" + level))
             ? "=" + level
             : key;
}

void FeatureColumn::adopt_spellings(std::span<const std::string> known) {
  std::set<std::string> spellings;
  std::map<std::string, std::string> spelling_of;
  for (const std::string& column : known) {
    const std::string level = level_of(column, name_);
    spellings.insert(folded(level));
    spelling_of.try_emplace(key_of(level), level);
  }
  for (Level& level : levels_) {
    const auto found = spelling_of.find(key_of(level.name));
    if (found != spelling_of.end() && !spellings.contains(folded(level.name))) level.name = found->second;
  }
}

Index FeatureColumn::count_level(const std::string& name, Index rows) {
  const auto [entry, is_new] = numbers_.try_emplace(key_of(name), std::ssize(levels_));
  if (is_new) levels_.push_back({name, 0});
  Level& level = levels_[entry->second];
  level.name = std::min(level.name, name);
  level.rows += rows;
  return entry->second;
}

void FeatureColumn::judge_as_id(Communicator& ranks, const Matrix& cells, Index column) {
  if (!options_->leaves_out_ids || is_declared_) return;
  // Dates and amounts are no ids, and one fraction settles it.
  std::vector<double> numbers;
  for (Index i = 0; i < cells.rows() && !is_text_ && numbers.size() < kNumbersToJudge; ++i) {
    if (std::isnan(cells(i, column))) continue;
    numbers.push_back(unit_.value_or("").empty() ? cells(i, column) : 0.5);
    if (numbers.back() != std::floor(numbers.back())) break;
  }
  std::vector<std::string> names;
  Index rows = 0;
  for (const Level& level : levels_) {
    names.push_back(folded(level.name));
    rows += level.rows;
  }
  names = joined(ranks, names);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  rows = ranks.total(rows);
  numbers = joined(ranks, numbers);
  is_id_ = levels_look_like_ids(name_, names, rows) || numbers_look_like_ids(name_, std::move(numbers));
}

std::uint64_t FeatureColumn::hashed(double cell, std::uint64_t hash) const {
  std::string bytes;
  pack_all(bytes, hash, is_text_ || std::isnan(cell) ? 0 : cell + 0.0);
  if (is_text_ && !std::isnan(cell)) bytes += folded(levels_[static_cast<Index>(cell)].name);
  return stable_hash(bytes);
}

void FeatureColumn::recount(const Matrix& cells, Index column) {
  for (Level& level : levels_) level.rows = 0;
  for (Index i = 0; i < cells.rows() && is_text_; ++i) {
    if (!std::isnan(cells(i, column))) ++levels_[static_cast<Index>(cells(i, column))].rows;
  }
}

void FeatureColumn::merge(Communicator& ranks) {
  std::string own;
  pack_all(own, first_line_, is_text_, unit_.value_or(""));
  for (const Level& level : levels_) pack_all(own, level.name, level.rows);
  const auto everyones = ranks.all_gather(std::move(own));
  bool has_numbers = false;
  for (int r = 0; r < ranks.size(); ++r) {
    Unpacker from(everyones[r]);
    const auto line = from.take<Index>();
    const bool has_text = from.take<bool>();
    if (const auto unit = from.take<std::string>(); line > 0 && !has_text && unit_) {
      const std::string problem = unit_conflict(unit, *unit_);
      if (!problem.empty()) throw DataError(fmt::format("column '{}': {}", name_, problem));
    }
    first_line_ = std::max(first_line_, line);
    is_text_ = is_text_ || has_text;
    has_numbers = has_numbers || (line > 0 && !has_text);
    while (r != ranks.rank() && from.has_more()) {
      const auto level = from.take<std::string>();
      count_level(level, from.take<Index>());
    }
  }
  if (has_numbers && is_text_) throw DataError(files_disagree(name_, levels_[0].name));
}

void FeatureColumn::lay_out(Features& features, std::span<const std::string> known) {
  auto& names = features.table.columns;
  begin_ = end_ = std::ssize(names);
  if (skipped_ > 0) {
    features.notes.add(
        NoteKind::FilledCells,
        fmt::format("'{}' has text in place of a value in {} of its cells, which count as blank", name_,
                    skipped_));
  }
  if (first_line_ == 0 && !options_->keeps_empty_columns) {
    features.notes.add(NoteKind::DroppedColumn,
                       fmt::format("the column '{}' is empty, and is left out", name_));
    return;
  }
  if (is_id_) {
    features.notes.add(NoteKind::DroppedColumn,
                       fmt::format("the column '{}' looks like an id, and is left out; {} keeps it", name_,
                                   spelt(is_text_ ? "categorical" : "columns")));
    return;
  }
  if (!is_text_) names.push_back(name_);
  if (is_text_) features.table.categories.push_back(name_);
  adopt_spellings(known);
  const auto kept = kept_levels(known);
  for (const Index level : kept) {
    levels_[level].column = std::ssize(names);
    names.push_back(column_name(level));
  }
  // A category needs a column to tell a missing cell from another level.
  if (kept.empty() && options_->keeps_empty_columns && !known.empty()) names.push_back(known[0]);
  end_ = std::ssize(names);
  if (kept.size() < levels_.size() && !is_lenient_) {
    features.notes.add(NoteKind::DroppedLevels,
                       fmt::format("{} of the {} levels of '{}' are {}, and count as none of the others",
                                   levels_.size() - kept.size(), levels_.size(), name_,
                                   options_->levels ? "new to the learnwares" : "too rare for a column"));
  }
}

void FeatureColumn::write(double cell, std::span<double> row) const {
  if (!is_text_ || std::isnan(cell)) {
    std::fill(row.begin() + begin_, row.begin() + end_, cell);
  } else if (const Index column = levels_[static_cast<Index>(cell)].column; column >= 0) {
    row[column] = 1;
  }
}

std::vector<Index> FeatureColumn::kept_levels(std::span<const std::string> known) const {
  std::vector<Index> kept(levels_.size());
  std::iota(kept.begin(), kept.end(), 0);
  const auto by_name = [&](Index a, Index b) { return levels_[a].name < levels_[b].name; };
  if (options_->levels) {
    std::set<std::string> wanted;
    for (const std::string& name : known) wanted.insert(folded(name));
    std::erase_if(kept, [&](Index level) { return !wanted.contains(folded(column_name(level))); });
  } else {
    std::erase_if(kept, [&](Index level) { return levels_[level].rows < options_->least_level_rows; });
    std::sort(kept.begin(), kept.end(), by_name);
    std::stable_sort(kept.begin(), kept.end(),
                     [&](Index a, Index b) { return levels_[a].rows > levels_[b].rows; });
    kept.resize(std::min(kept.size(), kMostLevels));
  }
  std::sort(kept.begin(), kept.end(), by_name);
  return kept;
}

}  // namespace hetra::io
