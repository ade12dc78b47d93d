// Regressions in tables: from columns to terms, for fitting and for prediction.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hetra/io/table_reader.hpp"
#include "hetra/prediction.hpp"

namespace hetra::io {

enum class Intercept { Varying, Global, None };

/// Which columns play which part in a regression. Lists take what `TableReader::select` takes.
struct RegressionColumns {
  std::string domain;
  std::string response;
  std::vector<std::string> global;
  std::vector<std::string> varying;
  Intercept intercept = Intercept::Varying;  ///< comes first among its terms, as "(Intercept)"
  std::string subgroup;                      ///< a column with each domain's subgroup, or empty
  std::vector<std::string> categorical;      ///< columns that are categories even if they hold numbers
  /// A column of numbers, dates or durations, or empty. With it the summaries keep the rows.
  // NOLINTNEXTLINE(readability-redundant-member-init): callers may leave it out, even with -Wextra.
  std::string time = {};
};

/// How a table's columns became terms.
struct Design {
  struct Variable {
    std::string column;
    bool varying = false;
    /// Empty for a number, whose term is `column`. A level's term is `column[level]`, if the model has it.
    std::vector<std::string> levels;
    std::string unit =
        {};  ///< of a number, as `Batch::unit` gives it  NOLINT(readability-redundant-member-init)
  };

  std::string domain;
  std::string response;
  Intercept intercept = Intercept::Varying;
  std::vector<Variable> variables;
  // NOLINTBEGIN(readability-redundant-member-init): as above
  std::string time = {};   ///< the column of the rows' times, or empty
  std::string dates = {};  ///< that column if it holds dates, which count as days since 1970-01-01
  // NOLINTEND(readability-redundant-member-init)
};

/// The range of a column that holds only whole numbers.
struct WholeNumbers {
  double least = 0;
  double most = 0;
};

struct RegressionData {
  diffs::Summaries summaries;
  Design design;
  Index dropped_rows = 0;                       ///< those with a missing value in a column that is used
  std::vector<std::string> incomplete_columns;  ///< where those values were missing
  std::vector<std::string> subgroups;           ///< for each domain, if there is such a column
  std::map<std::string, double>
      offsets;  ///< of the terms that vary by under a thousandth of their size: the least value
  std::optional<WholeNumbers> whole_response;
  NoteList notes = {};  ///< on what was assumed  NOLINT(readability-redundant-member-init)
};

/// Streams the files into summaries. They may order their columns differently and share domains.
/// A column of words is a category. Its first level in sorted order is the reference and gets no term, except
/// for the first category of a model without an intercept. Collective: all ranks give the same list and each
/// reads its share of it, after which the summaries are shared out.
HETRA_API RegressionData read_regression(const Context& context, std::span<const std::string> paths,
                                         const RegressionColumns& columns, const TableOptions& options = {});

/// The same for rows in memory, on this rank alone.
HETRA_API RegressionData read_regression(const Context& context, const Frame& frame,
                                         const RegressionColumns& columns, const TableOptions& options = {});

/// `Summaries::drop_aliased`. A term that only its huge offset makes look like a multiple of another is a
/// DataError, which can happen only where the model has no intercept to centre it on. Collective.
HETRA_API std::vector<std::string> drop_aliased(const Context& context, RegressionData& data);

/// A model with the design that applies it to a table.
struct RegressionModel {
  Design design;
  diffs::Model model;
};

HETRA_API RegressionModel load_regression(const std::string& path);
HETRA_API void save_regression(const RegressionModel& stored, const std::string& path);

/// The same for the contents of such a file. `source` names them in messages.
HETRA_API RegressionModel regression_from_bytes(std::string_view bytes,
                                                std::string_view source = "the bytes");
HETRA_API std::string to_bytes(const RegressionModel& stored);

/// Summarises more rows in a model's terms, for `Predictor::calibrate`.
HETRA_API RegressionData read_calibration(const Context& context, TableReader reader, const Design& design,
                                          const diffs::Terms& terms);

/// Calls `emit` for each row of the table, with no prediction if it lacks a value. Without `by_domain` the
/// domain column is not read. A category that the fit never saw is a DataError. Returns the notes on
/// what was assumed.
HETRA_API NoteList predict_table(TableReader reader, const Design& design, diffs::Predictor& predictor,
                                 bool by_domain,
                                 const std::function<void(const std::optional<diffs::Prediction>&)>& emit);

}  // namespace hetra::io
