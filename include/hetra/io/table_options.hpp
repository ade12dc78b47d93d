#pragma once

#include <string>
#include <vector>

namespace hetra::io {

/// Of a date such as 01/02/20.
enum class DateOrder { Auto, DayFirst, MonthFirst, YearFirst };

/// For ids and levels that differ only in letter case, spacing, Unicode's form or zeros that do not count.
enum class SpellingRule {
  Auto,  ///< they are one name, but it is a DataError if a table has two that may be different things
  Join,
  Keep,
};

// NOLINTBEGIN(readability-redundant-member-init): callers may leave members out, even with -Wextra.
/// What a table's file leaves open. docs/reference/tables.md says what is assumed without these.
struct TableOptions {
  std::string encoding;  ///< of text, by any name that iconv knows; empty for UTF-8
  /// Keeps what comes through a pipe in memory, so that `TableReader::rewind` works for that too.
  bool keeps_stream = false;
  /// If there are any, these spellings and the empty cell are the only missing values.
  std::vector<std::string> missing = {};
  /// '.' or ',', after which the other may group thousands. With 0 it is worked out from the table.
  char decimal_mark = 0;
  DateOrder date_order = DateOrder::Auto;
  std::string sheet = {};  ///< of a workbook, or a transport file's data set; empty for the first visible one
  /// Whether names that spell the same number, such as 1, 01 and 1.0, are one name.
  bool numeric_ids = false;
  SpellingRule spellings = SpellingRule::Auto;
  /// Whether rows that look like totals are data. Otherwise they are a DataError.
  bool keeps_totals = false;
  /// Whether a workbook's number that is shown as 4.5% is 0.045. Otherwise it is 4.5, as that text is.
  bool reads_fractions = false;
};
// NOLINTEND(readability-redundant-member-init)

}  // namespace hetra::io
