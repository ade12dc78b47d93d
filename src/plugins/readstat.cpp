// The data sets of Stata, SPSS and SAS.
#include <readstat.h>

#include <sys/mman.h>

#include <exception>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>

#include "plugins/clocks.hpp"
#include "plugins/missing_codes.hpp"
#include "plugins/sheet.hpp"
#include "support/column_builder.hpp"

namespace hetra::modules {
namespace {

/// What ReadStat's callbacks have given.
class DataSet {
 public:
  explicit DataSet(const TableFile& file) : file_(file) {}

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
    const char* format = readstat_variable_get_format(variable);
    variables_.push_back({io::ColumnBuilder(name != nullptr ? name : ""),
                          clock_of(file_.format, format != nullptr ? format : ""),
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
      if (labels_.contains(label_set)) take_labels(labels_[label_set], column);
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

  void take_labels(const ValueLabels& labels, io::ColumnBuilder& column) const {
    for (const auto& [code, label] : labels) {
      if (is_named_missing(code, label, file_.options)) std::ranges::replace(column.numbers(), code, NAN);
    }
    if (std::ranges::count(file_.options.missing, "") == 0)
      column.doubtful_codes = doubtful_codes(column.numbers(), labels);
    column.label(labels);
  }

  const TableFile& file_;
  std::vector<Variable> variables_;
  std::map<std::string, ValueLabels> labels_;
  std::exception_ptr failure_;
};

io::OwnedFrame parse(const TableFile& file) {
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
  DataSet data(file);
  return data.finish(parsers.at(file.format)(parser.get(), file.path.c_str(), &data));
}

// A transport file is records of 80 bytes. Three describe the library, and then each data set follows with
// headers of its own, which ReadStat would take for rows of the first.
constexpr std::size_t kRecord = 80;

io::OwnedFrame read_transport(const TableFile& file) {
  const std::size_t size = std::filesystem::file_size(file.path);
  // It does not count its rows, but fills its last record.
  if (size % kRecord != 0) throw DataError("it is cut off");
  std::string bytes(size, ' ');
  std::ifstream(file.path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  std::vector<std::size_t> starts;
  std::vector<SheetName> members;
  for (std::size_t at = 3 * kRecord; at + 3 * kRecord <= size; at += kRecord) {
    const std::string_view records = std::string_view(bytes).substr(at, 3 * kRecord);
    if (!records.starts_with("HEADER RECORD*******MEMB")) continue;
    const std::string_view name = records.substr(2 * kRecord + 8, records[24] == 'V' ? 32 : 8);
    starts.push_back(at);
    members.push_back({std::string(name.substr(0, name.find(' ')))});
  }
  if (members.size() < 2) return parse(file);
  if (file.options.sheet.empty())
    throw DataError(
        fmt::format("it holds the data sets {}; choose one with {}", listed(members), file.sheet_option));
  starts.push_back(size);
  const std::size_t chosen = chosen_sheet(members, file.options);
  bytes.erase(starts[chosen + 1]).erase(starts[0], starts[chosen] - starts[0]);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> alone(
      fdopen(memfd_create("member", MFD_CLOEXEC), "w"), std::fclose);
  if (!alone || std::fwrite(bytes.data(), bytes.size(), 1, alone.get()) != 1 || std::fflush(alone.get()) != 0)
    throw std::bad_alloc();
  return parse({fmt::format("/proc/self/fd/{}", fileno(alone.get())), file.format, file.options, ""});
}

io::OwnedFrame read(const TableFile& file) {
  return file.format == "xpt" ? read_transport(file) : parse(file);
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::ReadDataSet* const hetra_module = hetra::modules::read;
