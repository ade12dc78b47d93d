#include "tables/parsing/typed_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "files/numbers.hpp"
#include "files/utf8.hpp"
#include "hetra/spelling.hpp"
#include "plugins/tables.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

constexpr std::string_view kUncomputedFormula =
    "its formula was never computed; open the workbook in a spreadsheet program, have it recalculate, and "
    "save it";

}  // namespace

TypedSource::TypedSource(std::unique_ptr<BatchSource> source, std::string name, const TableOptions& options)
    : source_(std::move(source)),
      name_(std::move(name)),
      options_(options),
      unsettled_(source_->columns.size()) {
  if (options.decimal_mark != 0 && options.decimal_mark != '.' && options.decimal_mark != ',')
    throw InvalidArgument("the decimal mark is a point or a comma");
  if (options.decimal_mark != 0) source_->decimal = {options.decimal_mark, DecimalMark::Evidence::Given};
  columns_.assign(unsettled_.size(), {Notation(source_->decimal, options)});
  std::iota(unsettled_.begin(), unsettled_.end(), 0);
  for (const std::string& word : options.missing) {
    const auto number = parse_number(word, source_->decimal.mark);
    if (number || !std::isnan(number_in(word))) missing_numbers_.push_back(number.value_or(number_in(word)));
  }
}

Index TypedSource::next() {
  const Index rows = source_->next();
  if (rows > 0) std::erase_if(unsettled_, [&](Index column) { return infer(column, rows); });
  if (!options_.keeps_totals) rows > 0 ? totals_.inspect(*this, rows) : totals_.finish();
  return rows;
}

bool TypedSource::infer(Index column, Index rows) {
  Column& found = columns_[column];
  if (!source_->is_text(column)) {
    for (Index row = 0; row < rows && !found.has_values; ++row)
      found.has_values = !source_->cell(row, column).empty();
    return found.has_values;
  }
  const SpeltLabels labels = source_->labels(column, 0, rows);
  std::vector<std::string_view> cells;
  bool has_quoted_word = false;
  found.quotes_names = true;
  for (std::size_t k = 0; k < labels.levels.size(); ++k) {
    if (may_be_missing(labels.levels[k])) {
      has_quoted_word = has_quoted_word || (labels.are_quoted[k] && !labels.levels[k].empty());
    } else {
      cells.emplace_back(labels.levels[k]);
      found.quotes_names = found.quotes_names && labels.are_quoted[k];
    }
  }
  if (cells.empty()) {
    // A table that is sorted by region may start with nothing but "NA".
    found.has_text = found.has_text || (has_quoted_word && !source_->quotes_numbers);
    found.quotes_names = found.has_text;
    return false;
  }
  found.notation = Notation(cells, source_->decimal, options_);
  found.has_text = !found.notation.has_values() || source_->is_category(column);
  found.has_values = !found.has_text;
  return true;
}

bool TypedSource::may_be_missing(std::string_view cell) const {
  if (options_.missing.empty()) return spells_missing(cell);
  return cell.empty() || std::ranges::count(options_.missing, cell) > 0 ||
         (!missing_numbers_.empty() &&
          (std::ranges::count(missing_numbers_, number_or_nan(cell, source_->decimal.mark)) > 0 ||
           std::ranges::count(missing_numbers_, number_or_nan(cell, '.')) > 0));
}

Presence TypedSource::presence(std::string_view cell, bool is_quoted, Index column) const {
  if (!may_be_missing(cell)) return Presence::Value;
  const Column& found = columns_[column];
  if (cell.empty() || !options_.missing.empty() || found.has_values) return Presence::Missing;
  if (!is_quoted && found.quotes_names) return Presence::Missing;
  const bool is_name = is_quoted && found.has_text;
  // Quotes say little in a file that has them around everything, and "nan" is mostly a number gone astray.
  if (!is_name || source_->quotes_numbers || cell != "NA") {
    found.doubted = cell;
    found.is_doubted_quoted = is_name;
  }
  return is_name ? Presence::Value : Presence::Doubtful;
}

Presence TypedSource::presence(Index row, Index column) const {
  require_readable(row, column);
  const std::string_view cell = source_->cell(row, column);
  if (cell == modules::kUncomputed && !may_be_missing(cell)) reject(row, column, kUncomputedFormula);
  return presence(cell, source_->is_quoted(row, column), column);
}

void TypedSource::numbers(Index column, Index first, std::span<double> out) const {
  const Notation& notation = columns_[column].notation;
  const bool is_text = source_->is_text(column) && !source_->is_coded(column);
  if (is_text && !notation.takes_plain_numbers()) {
    // Dates and amounts repeat, and are slow to read.
    const SpeltLabels labels = source_->labels(column, first, std::ssize(out));
    std::vector<double> values;
    values.reserve(labels.levels.size());
    for (const std::string& level : labels.levels)
      values.push_back(may_be_missing(level) ? NAN : notation.value(level));
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = values[labels.codes[i]];
    return;
  }
  source_->numbers(column, first, out);
  for (Index i = 0; is_text && notation.has_values() && i < std::ssize(out); ++i) {
    if (!std::isnan(out[i])) continue;
    const std::string_view cell = source_->cell(first + i, column);
    if (!may_be_missing(cell)) out[i] = notation.value(cell);
  }
  for (const double missing : missing_numbers_) std::ranges::replace(out, missing, NAN);
  if (const auto* codes = source_->doubtful_codes(column))
    std::ranges::replace_if(
        out, [&](double value) { return !std::isnan(value) && codes->contains(value); }, NAN);
}

const double* TypedSource::doubles(Index column) const {
  return missing_numbers_.empty() && source_->doubtful_codes(column) == nullptr ? source_->doubles(column)
                                                                                : nullptr;
}

Labels TypedSource::labels(Index column, Index rows) const {
  require_readable(0, column);
  SpeltLabels spelt = source_->labels(column, 0, rows);
  Labels labels{std::move(spelt.codes), std::move(spelt.levels)};
  for (std::size_t k = 0; k < labels.levels.size(); ++k) {
    std::string& level = labels.levels[k];
    const bool is_name =
        labels.presence.emplace_back(presence(level, spelt.are_quoted[k], column)) == Presence::Value;
    if (options_.numeric_ids || !is_ascii(level)) level = respelt(level);
    if (!is_name) continue;
    const std::string problem =
        level == modules::kUncomputed ? std::string(kUncomputedFormula) : join_spelling(level, column);
    if (!problem.empty()) reject(std::ranges::find(labels.codes, k) - labels.codes.begin(), column, problem);
  }
  return labels;
}

std::string_view TypedSource::text(Index row, Index column) const {
  require_readable(row, column);
  const std::string_view cell = source_->cell(row, column);
  const Column& own = columns_[column];
  if (!options_.numeric_ids && !own.spellings && is_ascii(cell)) return cell;
  if (!is_utf8(cell)) reject(row, column, "the text is " + not_utf8());
  own.spelling = respelt(cell);
  if (own.spellings && presence(cell, source_->is_quoted(row, column), column) == Presence::Value) {
    if (const std::string doubt = join_spelling(own.spelling, column); !doubt.empty())
      reject(row, column, doubt);
  }
  return own.spelling;
}

std::string TypedSource::join_spelling(std::string& name, Index column) const {
  const auto& spellings = columns_[column].spellings;
  return spellings ? spellings->respell(name, options_) : "";
}

std::string TypedSource::respelt(std::string_view name) const {
  return composed(options_.numeric_ids ? plain_id(name) : std::string(name));
}

bool TypedSource::is_category(Index column) const {
  return source_->is_category(column) || notation(column).is_category();
}

std::vector<std::string> TypedSource::declared_levels(Index column) const {
  auto levels = source_->declared_levels(column);
  std::erase_if(levels, [](const std::string& level) { return !is_utf8(level); });
  for (std::string& level : levels) level = respelt(level);
  return levels;
}

void TypedSource::require_readable(Index row, Index column) const {
  if (const std::string_view held = source_->unreadable(column); !held.empty())
    reject(row, column,
           fmt::format("it holds {}, and hetra reads only numbers, text and times; leave it out", held));
}

std::string TypedSource::complaint(Index row, Index column) const {
  const auto* codes = source_->doubtful_codes(column);
  if (codes == nullptr) return notation(column).complaint(text(row, column));
  std::vector<std::string> labelled;
  for (const auto& [code, label] : *codes)
    labelled.push_back(fmt::format("{} is labelled '{:.40}'", code, label));
  return fmt::format(
      "{:.300}; give {} for each label or code that stands for a missing value, or {} if all are numbers",
      fmt::format("{}", fmt::join(labelled, ", ")), spelt("na"), spelt("na", "''"));
}

std::string TypedSource::complaint_at(Index row, Index column, std::string_view problem) const {
  return fmt::format("{}: {} {}, column '{:.200}': {}", name_, source_->line_word, source_->line(row),
                     source_->columns[column], problem);
}

void TypedSource::reject(Index row, Index column, std::string_view problem) const {
  throw DataError(complaint_at(row, column, problem));
}

void TypedSource::add_notes(Index column, const std::string& name, ColumnUse use, Notes& notes) const {
  const Column& found = columns_[column];
  if (found.spellings) found.spellings->add_note(name, notes);
  if (use == ColumnUse::Values) {
    if (!source_->is_coded(column)) return found.notation.note_values(name, notes);
    return notes.add(NoteKind::AssumedNotation,
                     fmt::format("in '{}', the codes are read, and not their labels", name));
  }
  if (use == ColumnUse::Levels) found.notation.note_levels(name, notes);
  if (found.doubted.empty()) return;
  notes.add(NoteKind::AssumedMissing,
            use == ColumnUse::Domains || found.is_doubted_quoted
                ? fmt::format("in '{}', '{}' is taken as a name; if it stands for a missing value, give {}",
                              name, found.doubted, spelt("na", found.doubted))
                : fmt::format("in '{}', '{}' is taken as missing; if it is a name, list the missing values "
                              "with {}, which may be ''",
                              name, found.doubted, spelt("na")));
}

}  // namespace hetra::io
