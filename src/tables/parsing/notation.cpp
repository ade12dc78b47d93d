#include "tables/parsing/notation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "files/amounts.hpp"
#include "files/dates.hpp"
#include "files/numbers.hpp"
#include "hetra/spelling.hpp"

namespace hetra::io {
namespace {

using Evidence = DecimalMark::Evidence;

// Counts beside a band, as in 0, 1, 2, 3+, are levels. More distinct numbers are measurements, of which some
// are censored, as in <0.01.
constexpr std::ptrdiff_t kMostCountsBesideBands = 30;
// So few amounts with a word, as in "36 months" and "60 months", are levels.
constexpr std::size_t kMostWordedLevels = 12;
// More distinct words behind numbers are not units: seats like 12A, or the ends of 1st, 2nd, 3rd and 4th.
constexpr std::size_t kMostUnits = 4;
// Nine in ten numbers that are rounded to three decimals keep all three, so a few of them prove nothing.
constexpr std::ptrdiff_t kManyTwoReadings = 10;

/// Judged by a sample, since trying every format of dates on every name of a large table takes long.
template <class Range, class Test>
bool most_of(const Range& cells, const Test& test) {
  const std::ptrdiff_t sampled = std::min<std::ptrdiff_t>(std::ssize(cells), 200);
  for (std::ptrdiff_t k = 0, failed = 0; k < sampled; ++k) {
    if (!test(cells[k * std::ssize(cells) / sampled]) && ++failed > sampled / 2) return false;
  }
  return true;
}

/// After at most a sign and a symbol.
bool starts_with_digit(std::string_view cell) {
  const std::size_t at = cell.find_first_of("0123456789");
  return at <= 4 &&
         !std::ranges::any_of(cell.substr(0, at), [](unsigned char byte) { return std::isalpha(byte) != 0; });
}

bool is_date_in(std::string_view cell, DateOrder order, bool short_years) {
  return !std::isnan(days_or_nan(cell, order, short_years));
}

/// Three numbers such as 1.2.10 are more often a version or a code, unless slashes part them.
bool resembles_date(std::string_view cell) {
  const bool short_years = cell.find('/') != std::string_view::npos || cell.size() >= 8;
  return is_date_in(cell, DateOrder::DayFirst, short_years) ||
         is_date_in(cell, DateOrder::MonthFirst, short_years);
}

/// One count with its unit, as in "5 min", is an amount.
bool is_duration(std::string_view cell) { return !std::isnan(seconds_or_nan(cell)) && !parse_amount(cell); }

std::string choice_of_marks() {
  return fmt::format("give the decimal mark, as in {} or {}", spelt("decimal", "."), spelt("decimal", ","));
}

std::string other_uses(std::string_view cell) {
  return fmt::format("if it stands for a missing value give {}, and if the column holds names give {}",
                     spelt("na", cell.substr(0, 60)), spelt("categorical"));
}

}  // namespace

std::string unit_conflict(std::string_view earlier, std::string_view unit) {
  const auto is_time = [](std::string_view each) { return each == kDates || each == kDurations; };
  const auto named = [&](std::string_view each) {
    return is_time(each)  ? std::string(each)
           : each.empty() ? "numbers"
                          : fmt::format("amounts in '{}'", each);
  };
  // A unit that is left out is taken to be the same.
  if (is_same_unit(earlier, unit) ||
      (!is_time(earlier) && !is_time(unit) && (earlier.empty() || unit.empty())))
    return "";
  return fmt::format("it holds {} here and {} in another table; write both in one way", named(unit),
                     named(earlier));
}

Notation::Notation(DecimalMark decimal, const TableOptions& options)
    : decimal_(decimal),
      order_(options.date_order),
      has_short_years_(options.date_order != DateOrder::Auto),
      groups_thousands_(decimal.evidence == Evidence::Given) {}

Notation::Notation(Texts cells, DecimalMark decimal, const TableOptions& options)
    : Notation(decimal, options) {
  const bool is_settled = decimal.evidence != Evidence::None && decimal.evidence != Evidence::Semicolons;
  const auto is_plain = [&](std::string_view cell) {
    return !std::isnan(value_or_nan(cell, decimal.mark)) &&
           (is_settled || !may_group_thousands(cell, decimal.mark));
  };
  if (std::ranges::all_of(cells, is_plain)) return;
  if (infer_bands(cells) || infer_dates(cells) || infer_durations(cells) || infer_numbers(cells)) return;
  kind_ = Kind::Words;
  const bool may_be_numbers = cells.size() > kMostWordedLevels && most_of(cells, starts_with_digit);
  example_ = may_be_numbers ? *std::ranges::find_if(cells, starts_with_digit) : "";
}

bool Notation::infer_bands(Texts cells) {
  // 2010-11 is a month, unless 2012-13 stands beside it, and ($1,500) is a debt.
  const auto band = std::ranges::find_if(
      cells, [](auto cell) { return is_band(cell) && !resembles_date(cell) && !parse_amount(cell); });
  if (band == cells.end()) return false;
  std::ptrdiff_t counts = 0;
  for (const std::string_view cell : cells) {
    const double number = number_or_nan(cell, decimal_.mark);
    if (!std::isnan(number) && (number != std::floor(number) || ++counts > kMostCountsBesideBands))
      return false;
  }
  if (counts > 0) example_ = *band;
  kind_ = Kind::Words;
  return is_category_ = true;
}

bool Notation::infer_dates(Texts cells) {
  if (!most_of(cells,
               [&](auto cell) { return resembles_date(cell) || is_date_in(cell, order_, has_short_years_); }))
    return false;
  kind_ = Kind::Dates;
  unit_ = kDates;
  if (order_ != DateOrder::Auto) return true;
  // 31/01/2020 shows the order of the column's other dates.
  const auto needs = [&](DateOrder order, DateOrder other) {
    return std::ranges::any_of(
        cells, [&](auto cell) { return is_date_in(cell, order, false) && !is_date_in(cell, other, false); });
  };
  const bool is_day_first = needs(DateOrder::DayFirst, DateOrder::MonthFirst);
  if (is_day_first != needs(DateOrder::MonthFirst, DateOrder::DayFirst))
    order_ = is_day_first ? DateOrder::DayFirst : DateOrder::MonthFirst;
  return true;
}

bool Notation::infer_durations(Texts cells) {
  const auto first = std::ranges::find_if(cells, is_duration);
  if (first == cells.end() || !most_of(cells, [](auto cell) { return !std::isnan(seconds_or_nan(cell)); }))
    return false;
  kind_ = Kind::Durations;
  unit_ = kDurations;
  has_short_clocks_ = is_short_clock(*first);
  example_ = *first;
  return true;
}

bool Notation::infer_numbers(Texts cells) {
  std::vector<Amount> amounts;
  for (const std::string_view cell : cells) {
    if (auto amount = parse_amount(cell)) {
      if (amount->has_brackets) bracketed_ = cell;
      if (amount->groups_by_other(decimal_.mark)) grouped_ = cell;
      if (!amount->unit.empty() && example_.empty()) example_ = cell;
      amounts.push_back(*std::move(amount));
    } else if (!std::isnan(value_or_nan(cell, decimal_.mark))) {
      amounts.push_back({"0.0e0"});  // with an exponent, or a truth value: it proves nothing
    }
  }
  if (2 * amounts.size() < cells.size() || !infer_unit(amounts, cells.size())) return false;
  infer_grouping(amounts);
  takes_brackets_ =
      is_currency_ || groups_thousands_ || std::ranges::count(amounts, true, &Amount::has_brackets) > 1;
  return true;
}

bool Notation::infer_unit(std::span<const Amount> amounts, std::size_t cells) {
  const auto has_unit = [](const Amount& amount) { return !amount.unit.empty(); };
  const auto first = std::ranges::find_if(amounts, has_unit);
  // A stray "5%" or "12a" among plain numbers is a fault in that cell.
  if (first == amounts.end() || (!first->is_currency && !most_of(amounts, has_unit))) return true;
  if (first->has_word()) {
    std::set<std::string_view> units;
    for (const Amount& amount : amounts) units.insert(amount.unit);
    const bool is_measure = std::ranges::any_of(amounts, [](const Amount& amount) {
      return amount.is_spaced || amount.digits.find_first_of(".,") != std::string::npos;
    });
    // Ids such as 007a keep their zeros.
    const bool is_padded = std::ranges::any_of(amounts, [](const Amount& amount) {
      return amount.digits.size() > 1 && amount.digits[0] == '0' && std::isdigit(amount.digits[1]) != 0;
    });
    if (is_padded || units.size() > (is_measure ? kMostUnits : 1)) return false;
    is_category_ = cells <= kMostWordedLevels;
    if (is_category_ && (units.size() > 1 || amounts.size() < cells)) return is_category_ = false;
  }
  unit_ = first->unit;
  is_currency_ = first->is_currency;
  return true;
}

void Notation::infer_grouping(std::span<const Amount> amounts) {
  if (decimal_.evidence == Evidence::Given) return grouped_.clear();
  const char mark = decimal_.mark;
  std::ptrdiff_t as_decimal = 0;  // cells with two readings, by what the table's mark makes of them
  std::ptrdiff_t as_thousands = 0;
  bool has_small_whole = false;
  bool is_contradicted = false;
  for (const Amount& amount : amounts) {
    is_contradicted = is_contradicted || std::isnan(amount.value(mark));
    has_small_whole = has_small_whole || (amount.digits.size() <= 3 && amount.digits != "0" &&
                                          amount.digits.find_first_of(".,") == std::string::npos);
    if (amount.has_two_readings()) {
      ++(amount.groups_by_other(mark) ? as_thousands : as_decimal);
      if (doubtful_mark_.empty()) doubtful_mark_ = amount.digits;
    } else if (amount.groups_by_other(mark)) {
      groups_thousands_ = true;  // as in 1,234.5 or 1,234,567
    }
  }
  // Where other columns show the decimal mark, a column with the other mark before three digits throughout
  // has thousands. Points could also be a second decimal mark, but would then not stand beside 979.
  if (decimal_.evidence == Evidence::Numbers && as_thousands >= kManyTwoReadings &&
      (mark == '.' || has_small_whole))
    groups_thousands_ = true;
  groups_thousands_ = groups_thousands_ && !is_contradicted;

  const bool is_open = decimal_.evidence == Evidence::None || decimal_.evidence == Evidence::Semicolons;
  const bool is_unusual = decimal_.evidence == Evidence::Semicolons && mark == '.';
  is_ambiguous_ =
      is_open && as_decimal > 0 && has_small_whole && (is_unusual || as_decimal >= kManyTwoReadings);
  if (!is_open || as_decimal == 0 || (!is_unusual && as_decimal < kManyTwoReadings)) doubtful_mark_.clear();
}

bool Notation::takes_plain_numbers() const { return (unit_.empty() || is_currency_) && !is_ambiguous_; }

double Notation::value(std::string_view cell) const {
  if (kind_ == Kind::Dates) return days_or_nan(cell, order_, has_short_years_);
  if (kind_ == Kind::Durations) return is_short_clock(cell) == has_short_clocks_ ? seconds_or_nan(cell) : NAN;
  return kind_ == Kind::Words ? value_or_nan(cell, decimal_.mark) : number(cell);
}

double Notation::number(std::string_view cell) const {
  const bool may_be_bare = unit_.empty() || is_currency_;
  const auto amount = parse_amount(cell);
  if (!amount) return may_be_bare ? value_or_nan(cell, decimal_.mark) : NAN;
  const double value = amount->value(decimal_.mark);
  const bool fits_unit = amount->unit.empty() ? may_be_bare || value == 0 : is_same_unit(amount->unit, unit_);
  const bool fits_marks = amount->groups_by_other(decimal_.mark)
                              ? groups_thousands_
                              : !is_ambiguous_ || !amount->has_two_readings();
  return fits_unit && fits_marks && (takes_brackets_ || !amount->has_brackets) ? value : NAN;
}

std::string Notation::complaint(std::string_view cell) const {
  if (kind_ == Kind::Dates && resembles_date(cell) && !has_short_years_) {
    return fmt::format(
        "the date '{}' leaves the order of day, month and year open, or has another order than "
        "the column's first; give {}, mdy or ymd",
        cell, spelt("date-order", "dmy"));
  }
  if (kind_ == Kind::Dates)
    return fmt::format("'{:.60}' is not a date like the column's others; {}", cell, other_uses(cell));
  if (kind_ == Kind::Durations && is_duration(cell)) {
    return fmt::format(
        "beside '{}', '{}' could be hours and minutes or minutes and seconds; write all as "
        "h:mm:ss",
        has_short_clocks_ ? cell : example_, has_short_clocks_ ? example_ : cell);
  }
  if (kind_ == Kind::Durations)
    return fmt::format("'{:.60}' is not a duration like '{}'; {}", cell, example_, other_uses(cell));
  return complaint_about_number(cell);
}

std::string Notation::complaint_about_number(std::string_view cell) const {
  const auto amount = parse_amount(cell);
  if (!amount || kind_ == Kind::Words)
    return fmt::format("'{:.60}' is not a finite number; {}", cell, other_uses(cell));
  if (!is_same_unit(amount->unit, unit_) && !(amount->unit.empty() && is_currency_)) {
    const auto named = [](const std::string& unit) {
      return unit.empty() ? "no unit" : "the unit '" + unit + "'";
    };
    return fmt::format("'{}' has {}, but the column has {}; convert its numbers to one unit, or give {}",
                       cell, named(amount->unit), named(unit_), spelt("categorical"));
  }
  if (amount->has_brackets && !takes_brackets_)
    return fmt::format("'{}' could be a negative number; write it with a minus, or else {}", cell,
                       other_uses(cell));
  if (is_ambiguous_ && amount->has_two_readings()) {
    return fmt::format("'{}' is ambiguous: beside whole numbers, its {} could group thousands; {}", cell,
                       decimal_.mark == '.' ? "point" : "comma", choice_of_marks());
  }
  return fmt::format(
      "'{}' is ambiguous where the decimal mark is a {}; {}, and the other may then group thousands", cell,
      decimal_.mark == '.' ? "point" : "comma", choice_of_marks());
}

void Notation::note_values(const std::string& column, Notes& notes) const {
  const auto note = [&](const std::string& text) {
    notes.add(NoteKind::AssumedNotation, fmt::format("in '{}', {}", column, text));
  };
  const std::string instead = fmt::format("{} makes a category of them", spelt("categorical"));
  if (kind_ == Kind::Dates) return note("dates count as days since 1970-01-01; " + instead);
  if (kind_ == Kind::Durations) {
    return note(fmt::format(
        "times and durations count as seconds{}; {}",
        has_short_clocks_ ? fmt::format(", with '{}' as hours and minutes", example_) : "", instead));
  }
  if (!unit_.empty())
    note(fmt::format("'{}' is read as {}, without the unit '{}'; {}", example_, number(example_), unit_,
                     instead));
  if (groups_thousands_ && !grouped_.empty())
    note(fmt::format("'{}' is read as {}, with grouped thousands; otherwise {}", grouped_, number(grouped_),
                     choice_of_marks()));
  if (!doubtful_mark_.empty())
    note(fmt::format("the mark in '{}' is taken as decimal; if it groups thousands, give {}", doubtful_mark_,
                     spelt("decimal", decimal_.mark == '.' ? "," : ".")));
  if (takes_brackets_ && !bracketed_.empty())
    note(fmt::format("'{}' is read as a negative number", bracketed_));
}

void Notation::note_levels(const std::string& column, Notes& notes) const {
  if (example_.empty() || (!is_category_ && has_values())) return;
  if (!is_category_) {
    return notes.add(
        NoteKind::AssumedNotation,
        fmt::format("'{}' is a category, since cells such as '{:.60}' cannot be read as numbers; if they are "
                    "meant as such, write them plainly",
                    column, example_));
  }
  notes.add(
      NoteKind::AssumedNotation,
      unit_.empty()
          ? fmt::format("'{}' is a category, since it has the band '{}' among its numbers", column, example_)
          : fmt::format(
                "'{}' is a category, since it has few values such as '{}'; without the unit they would "
                "be numbers",
                column, example_));
}

}  // namespace hetra::io
