// How one column writes its values, as its first batch of rows shows.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/amounts.hpp"
#include "hetra/io/table_options.hpp"
#include "hetra/note.hpp"

namespace hetra::io {

/// What is known of a table's decimal mark.
struct DecimalMark {
  enum class Evidence {
    None,
    Commas,      ///< they separate its cells, so they are hardly its decimal mark
    Semicolons,  ///< they separate its cells, as is usual beside either mark
    Numbers,     ///< some can be read in only this way
    Given,
  };

  char mark = '.';
  Evidence evidence = Evidence::None;
};

/// What `Notation::unit` is for those two kinds.
constexpr std::string_view kDates = "dates";
constexpr std::string_view kDurations = "durations";

/// Empty if one table may continue another whose column had this `Notation::unit`. Otherwise what is wrong.
std::string unit_conflict(std::string_view earlier, std::string_view unit);

class Notation {
 public:
  /// That of plain numbers.
  Notation(DecimalMark decimal, const TableOptions& options);
  /// From the distinct cells that are not missing.
  Notation(std::span<const std::string_view> cells, DecimalMark decimal, const TableOptions& options);

  /// NaN if the cell is no value in this notation.
  [[nodiscard]] double value(std::string_view cell) const;
  /// Why it is none, and what to do.
  [[nodiscard]] std::string complaint(std::string_view cell) const;

  /// Whether every cell that is a plain number has just that value.
  [[nodiscard]] bool takes_plain_numbers() const;
  /// Whether most cells are values.
  [[nodiscard]] bool has_values() const { return kind_ != Kind::Words; }
  /// Whether all cells are levels, even those that are numbers: among bands, or as a few amounts like "4WD".
  [[nodiscard]] bool is_category() const { return is_category_; }
  /// Empty for plain numbers.
  [[nodiscard]] const std::string& unit() const { return unit_; }

  /// Add what was assumed in reading the column as numbers, or as a category.
  void note_values(const std::string& column, Notes& notes) const;
  void note_levels(const std::string& column, Notes& notes) const;

 private:
  enum class Kind { Words, Numbers, Dates, Durations };
  using Texts = std::span<const std::string_view>;

  // Each says whether the column is of its kind.
  bool infer_dates(Texts cells);
  bool infer_durations(Texts cells);
  bool infer_bands(Texts cells);
  bool infer_numbers(Texts cells);
  bool infer_unit(std::span<const Amount> amounts, std::size_t cells);
  void infer_grouping(std::span<const Amount> amounts);

  [[nodiscard]] double number(std::string_view cell) const;
  [[nodiscard]] std::string complaint_about_number(std::string_view cell) const;

  Kind kind_ = Kind::Numbers;
  DecimalMark decimal_;
  DateOrder order_;
  bool has_short_years_;
  bool is_category_ = false;
  std::string unit_;
  bool is_currency_ = false;
  bool has_short_clocks_ = false;
  bool groups_thousands_;      ///< by the point or comma that is not the decimal mark
  bool is_ambiguous_ = false;  ///< cells like 1.234 have no value
  bool takes_brackets_ = false;
  // Cells for the notes; empty where nothing was assumed.
  std::string example_, doubtful_mark_, grouped_, bracketed_;
};

}  // namespace hetra::io
