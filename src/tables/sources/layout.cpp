#include "tables/sources/layout.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "files/amounts.hpp"
#include "files/numbers.hpp"
#include "tables/sources/records.hpp"

namespace hetra::io {
namespace {

/// The commonest width; of equals, the widest.
Index usual_width(const Records& records) {
  std::map<Index, Index> counts;
  for (Index r = 0; r < records.size(); ++r) ++counts[records.filled(r)];
  return std::max_element(counts.rbegin(), counts.rend(), [](auto a, auto b) { return a.second < b.second; })
      ->first;
}

/// Titles are narrower than the table. If the first full record has numbers it is data, and what stands
/// above it is the header however narrow: the rows are then ragged, and must not be taken for names.
Index header_record(const Records& records) {
  const Index width = usual_width(records);
  Index record = 0;
  while (records.filled(record) < width ||
         (record + 1 < records.size() && records.cell(record, 0).starts_with('#') &&
          !has_number(records, record + 1))) {
    if (++record == records.size()) return 0;
  }
  return has_number(records, record) ? 0 : record;
}

/// Headings leave cells blank or repeat, since one stands over several columns. The next record then has only
/// words, also over a column of numbers.
bool are_headings(const Records& records, Index record) {
  if (record + 2 >= records.size() || has_number(records, record + 1)) return false;
  const auto cell = [&](Index r, Index c) { return c < records.cells(r) ? records.cell(r, c) : ""; };
  const Index end = std::min(records.size(), record + 22);
  bool spans = false;
  bool names_numbers = false;
  for (Index c = 0; c < records.filled(record + 1); ++c) {
    if (spells_missing(cell(record + 1, c))) continue;
    spans = spans || (c > 0 && (cell(record, c).empty() || cell(record, c) == cell(record, c - 1)));
    Index numbers = 0;
    for (Index r = record + 2; r < end; ++r)
      numbers += static_cast<Index>(parse_amount(cell(r, c)).has_value());
    names_numbers = names_numbers || (2 * numbers > end - record - 2 && !parse_amount(cell(record + 1, c)));
  }
  return spans && names_numbers;
}

/// Moves the header below any headings.
Layout with_headings(const Records& records, Layout layout) {
  constexpr Index kMostHeadings = 4;
  for (Index k = 0; k < kMostHeadings && !layout.has_row_names && are_headings(records, layout.title_records);
       ++k) {
    ++layout.title_records;
    layout.has_headings = true;
  }
  return layout;
}

/// R's write.table puts each row's own name before it, and nothing before the header. Unquoted, with commas,
/// that could as well be a decimal comma.
bool has_row_names(const Records& records, char delimiter, std::string_view text) {
  if (records.size() < 3 || has_number(records, 0) || (delimiter == ',' && !text.starts_with('"')))
    return false;
  std::set<std::string_view> names;
  // The last record may be cut off.
  for (Index r = 1; r < std::max<Index>(3, records.size() - 1); ++r) {
    if (records.cells(r) != records.cells(0) + 1 || !names.insert(records.cell(r, 0)).second) return false;
  }
  return has_number(records, 1) && records.filled(1) == records.cells(1) &&
         (records.cells(0) > 1 || text.starts_with('"'));
}

/// How many records, the header among them, this delimiter splits as it splits the header.
Index agreeing_records(const Records& records, Index header) {
  const Index width = records.filled(header);
  Index count = 0;
  for (Index r = header; width > 1 && r < records.size(); ++r) {
    count += static_cast<Index>(records.cells(r) >= width && records.filled(r) <= width);
  }
  return count;
}

struct MarkEvidence {
  std::map<char, Index> votes, amount_votes;
  bool any_comma = false;

  void add(std::string_view cell, char delimiter) {
    const std::size_t at = cell.find_first_of(".,");
    if (at == std::string_view::npos) return;
    if (parse_number(cell, cell[at])) {
      if (!may_group_thousands(cell, cell[at])) ++votes[cell[at]];
    } else if (const auto amount = votes.empty() ? parse_amount(cell) : std::nullopt) {
      // Points alone, as in 192.168.100.200, are too little to overrule a file's separator.
      const bool counts = delimiter != ',' || cell.find(',') != std::string_view::npos;
      if (counts && amount->proven_mark() != 0) ++amount_votes[amount->proven_mark()];
    } else {
      return;
    }
    any_comma = any_comma || cell[at] == ',';
  }
};

/// The mark that more numbers need, or failing those more amounts, as 1.234,50 € does. 1,234 and 1.234 prove
/// nothing, except that a file with semicolons and no better evidence has them because its commas are
/// decimal.
DecimalMark decimal_mark(const Records& records, const Layout& layout) {
  using enum DecimalMark::Evidence;
  MarkEvidence evidence;
  for (Index r = layout.title_records + 1; r < records.size(); ++r) {
    for (Index c = 0; c < records.cells(r); ++c) evidence.add(records.cell(r, c), layout.delimiter);
  }
  auto& [votes, amount_votes, any_comma] = evidence;
  if (votes.empty()) votes = amount_votes;
  if (!votes.empty()) return {votes[','] > votes['.'] ? ',' : '.', Numbers};
  if (layout.delimiter == ';') return {any_comma ? ',' : '.', Semicolons};
  return {'.', layout.delimiter == ',' ? Commas : None};
}

bool quotes_all(const Records& records, Index header) {
  // The last record may be cut off.
  for (Index r = header + 1; r < std::min(records.size(), std::max(header + 2, records.size() - 1)); ++r) {
    for (Index c = 0; c < records.cells(r); ++c) {
      if (!records.is_quoted(r, c) && !records.cell(r, c).empty()) return false;
    }
  }
  return true;
}

}  // namespace

bool has_number(const Records& records, Index record) {
  for (Index c = 0; c < records.cells(record); ++c) {
    if (parse_number(records.cell(record, c), '.') || parse_number(records.cell(record, c), ',')) return true;
  }
  return false;
}

std::vector<std::string> under_headings(std::vector<std::string> names,
                                        const std::vector<std::string>& headings) {
  if (headings.empty()) return names;
  names.resize(std::max(names.size(), headings.size()));
  std::map<std::string, Index> counts;
  for (const std::string& name : names) ++counts[name];
  std::string_view heading;
  for (std::size_t c = 0; c < names.size(); ++c) {
    const bool has_own = c < headings.size() && !headings[c].empty();
    if (has_own) heading = headings[c];
    if (names[c].empty()) {
      names[c] = has_own ? heading : "";
    } else if (counts[names[c]] > 1 && !heading.empty()) {
      names[c] = std::string(heading) + " " + names[c];
    }
  }
  return names;
}

Layout detect_layout(std::string_view start) {
  Layout best;
  Index best_agreement = 0;
  // Ties go to the earlier: commas also occur inside names and numbers, and spaces inside any text.
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    Records records(delimiter);
    records.parse(start);
    records.finish();
    if (records.size() == 0) continue;
    const Index header = header_record(records);
    const bool row_names = has_row_names(records, delimiter, start);
    const Index agreement = row_names ? records.size() - 1 : agreeing_records(records, header);
    const bool unlikely_spaces = delimiter == ' ' && (best_agreement > 0 || 2 * agreement <= records.size());
    if (agreement <= best_agreement || unlikely_spaces) continue;
    best_agreement = agreement;
    best =
        with_headings(records, {.delimiter = delimiter, .title_records = header, .has_row_names = row_names});
    best.decimal = decimal_mark(records, best);
    best.quotes_numbers = quotes_all(records, best.title_records);
  }
  return best;
}

Layout sheet_layout(std::string_view start) {
  Records records('\t');
  records.parse(start);
  records.finish();
  return with_headings(
      records, {'\t', records.size() > 0 ? header_record(records) : 0, {'.', DecimalMark::Evidence::Commas}});
}

}  // namespace hetra::io
