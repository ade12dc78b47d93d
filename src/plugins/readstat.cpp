// The data sets of Stata, SPSS and SAS.
#include <readstat.h>

#include <exception>
#include <filesystem>
#include <map>
#include <memory>

#include "plugins/tables.hpp"
#include "support/column_builder.hpp"
#include "support/names.hpp"
#include "support/time_text.hpp"

namespace hetra::modules {
namespace {

constexpr double kStart1960 = -3653 * kSecondsInDay;     // of Stata's and SAS's times, from 1970
constexpr double kStart1582 = -141'428 * kSecondsInDay;  // of SPSS's

/// Each program holds a time as a number, which only the variable's format tells from any other.
struct Clock {
  std::string (*spell)(double seconds) = nullptr;  ///< null for a plain number
  double seconds_each = 1;
  double start = 0;
};

Clock clock_of(const std::string& file_format, const char* variable_format) {
  const std::string format = lower_case(variable_format != nullptr ? variable_format : "");
  const auto is = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return format.starts_with(start); });
  };
  if (file_format == "dta") {
    if (is({"%td", "%-td", "%d", "%-d"})) return {date_text, kSecondsInDay, kStart1960};
    return is({"%tc", "%-tc"}) ? Clock{date_text, 1e-3, kStart1960} : Clock{};
  }
  if (is({"time", "dtime", "mtime", "hhmm", "mmss", "tod", "e8601tm", "b8601tm"})) return {duration_text};
  if (file_format == "sav" || file_format == "por") {
    const bool is_date = is({"date", "adate", "edate", "jdate", "sdate", "qyr", "moyr", "wkyr", "ymdhms"});
    return is_date ? Clock{date_text, 1, kStart1582} : Clock{};
  }
  if (is({"datetime", "dateampm", "dtdate", "mdyampm", "e8601dt", "b8601dt", "is8601dt"}))
    return {date_text, 1, kStart1960};
  const bool is_date = is(
      {"date", "ddmmyy", "mmddyy", "yymm", "monyy", "weekdat", "worddat", "e8601da", "b8601da", "is8601da"});
  return is_date ? Clock{date_text, kSecondsInDay, kStart1960} : Clock{};
}

/// What ReadStat's callbacks have given.
class DataSet {
 public:
  explicit DataSet(std::string format) : format_(std::move(format)) {}

  /// An exception must not pass through the library's C.
  template <auto step, class... Arguments>
  static int guarded(void* self, Arguments... arguments) {
    auto& data = *static_cast<DataSet*>(self);
    try {
      (data.*step)(arguments...);
      return READSTAT_HANDLER_OK;
    } catch (...) {
      data.failure_ = std::current_exception();
      return READSTAT_HANDLER_ABORT;
    }
  }

  void add_variable(readstat_variable_t* variable, const char* label_set) {
    const char* name = readstat_variable_get_name(variable);
    variables_.push_back({io::ColumnBuilder(name != nullptr ? name : ""),
                          clock_of(format_, readstat_variable_get_format(variable)),
                          label_set != nullptr ? label_set : ""});
  }

  void add_value(readstat_variable_t* variable, readstat_value_t value) {
    auto& [column, clock, label_set, rows] = variables_.at(readstat_variable_get_index(variable));
    ++rows;
    if (readstat_value_is_missing(value, variable) != 0) return column.add_missing();
    if (readstat_value_type_class(value) == READSTAT_TYPE_CLASS_STRING) {
      const char* text = readstat_string_value(value);
      return column.add_text(text != nullptr ? text : "");
    }
    const double number = readstat_double_value(value);
    if (clock.spell == nullptr || std::isnan(number)) return column.add_number(number);
    column.add_text(clock.spell(clock.start + number * clock.seconds_each));
  }

  void add_label(const char* label_set, readstat_value_t value, const char* label) {
    if (label_set != nullptr && label != nullptr &&
        readstat_value_type_class(value) == READSTAT_TYPE_CLASS_NUMERIC)
      labels_[label_set][readstat_double_value(value)] = label;
  }

  io::OwnedFrame finish(readstat_error_t status) {
    if (failure_) std::rethrow_exception(failure_);
    if (status != READSTAT_OK) throw DataError(readstat_error_message(status));
    io::OwnedFrame frame;
    frame.rows = variables_.empty() ? 0 : variables_[0].rows;
    for (auto& [column, clock, label_set, rows] : variables_) {
      if (rows != frame.rows) throw DataError("it is cut off");
      if (labels_.contains(label_set)) column.label(labels_[label_set]);
      column.move_into(frame);
    }
    return frame;
  }

 private:
  struct Variable {
    io::ColumnBuilder column;
    Clock clock;
    std::string label_set;
    Index rows = 0;
  };

  std::string format_;
  std::vector<Variable> variables_;
  std::map<std::string, std::unordered_map<double, std::string>> labels_;
  std::exception_ptr failure_;
};

io::OwnedFrame read(const TableFile& file) {
  const std::map<std::string, decltype(&readstat_parse_dta)> parsers{{"dta", readstat_parse_dta},
                                                                     {"sav", readstat_parse_sav},
                                                                     {"por", readstat_parse_por},
                                                                     {"sas7bdat", readstat_parse_sas7bdat},
                                                                     {"xpt", readstat_parse_xport}};
  const std::unique_ptr<readstat_parser_t, decltype(&readstat_parser_free)> parser(readstat_parser_init(),
                                                                                   readstat_parser_free);
  if (!file.options.encoding.empty())
    readstat_set_file_character_encoding(parser.get(), file.options.encoding.c_str());
  readstat_set_variable_handler(parser.get(),
                                [](int, readstat_variable_t* variable, const char* labels, void* self) {
                                  return DataSet::guarded<&DataSet::add_variable>(self, variable, labels);
                                });
  readstat_set_value_handler(parser.get(),
                             [](int, readstat_variable_t* variable, readstat_value_t value, void* self) {
                               return DataSet::guarded<&DataSet::add_value>(self, variable, value);
                             });
  readstat_set_value_label_handler(
      parser.get(), [](const char* set, readstat_value_t value, const char* label, void* self) {
        return DataSet::guarded<&DataSet::add_label>(self, set, value, label);
      });
  // A transport file does not count its rows, but fills its last record.
  if (file.format == "xpt" && std::filesystem::file_size(file.path) % 80 != 0)
    throw DataError("it is cut off");
  DataSet data(file.format);
  return data.finish(parsers.at(file.format)(parser.get(), file.path.c_str(), &data));
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::ReadDataSet* const hetra_module = hetra::modules::read;
