// The format strings and buffers are those of https://arrow.apache.org/docs/format/CDataInterface.html
#include "tables/sources/arrow_stream.hpp"

#include <fmt/format.h>

#include <cstring>
#include <functional>
#include <limits>

#include "support/column_builder.hpp"
#include "support/time_text.hpp"

namespace hetra::io {
namespace {

/// Adds an array's cell, which is not null, and whose place already includes the array's offset.
using AddCell = std::function<void(const ArrowArray& array, Index at, ColumnBuilder& column)>;

template <class T>
T stored(const ArrowArray& array, Index at, Index buffer = 1) {
  T value;
  std::memcpy(&value, static_cast<const char*>(array.buffers[buffer]) + at * sizeof(T), sizeof(T));
  return value;
}

bool bit_of(const ArrowArray& array, Index at, Index buffer) {
  return ((stored<std::uint8_t>(array, at / 8, buffer) >> (at % 8)) & 1) != 0;
}

bool is_null(const ArrowArray& array, Index at) {
  return array.n_buffers == 0 ||
         (array.null_count != 0 && array.buffers[0] != nullptr && !bit_of(array, at, 0));
}

void add_cell(const AddCell& add, const ArrowArray& array, Index place, ColumnBuilder& column) {
  const Index at = array.offset + place;
  is_null(array, at) ? column.add_missing() : add(array, at, column);
}

/// Calls `use` with a zero of the type, if the format is that of whole numbers.
template <class Use>
AddCell with_whole_type(std::string_view format, const Use& use) {
  if (format == "c") return use(std::int8_t{});
  if (format == "C") return use(std::uint8_t{});
  if (format == "s") return use(std::int16_t{});
  if (format == "S") return use(std::uint16_t{});
  if (format == "i") return use(std::int32_t{});
  if (format == "I") return use(std::uint32_t{});
  if (format == "l") return use(std::int64_t{});
  return format == "L" ? use(std::uint64_t{}) : nullptr;
}

template <class T>
void add_floating(const ArrowArray& array, Index at, ColumnBuilder& column) {
  column.add_number(stored<T>(array, at));
}

/// A sign, five bits of exponent and ten of fraction.
void add_half(const ArrowArray& array, Index at, ColumnBuilder& column) {
  const int bits = stored<std::uint16_t>(array, at);
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double size = std::ldexp(exponent == 0 ? fraction : fraction + 1024, std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : NAN;
  column.add_number(bits >= 0x8000 ? -size : size);
}

template <class Offset>
void add_string(const ArrowArray& array, Index at, ColumnBuilder& column) {
  const auto* bytes = static_cast<const char*>(array.buffers[2]);
  column.add_text({bytes + stored<Offset>(array, at), bytes + stored<Offset>(array, at + 1)});
}

/// A view is four words: the length, and then either the text or its start, buffer and offset.
void add_string_view(const ArrowArray& array, Index at, ColumnBuilder& column) {
  const auto word = [&](Index k) { return stored<std::int32_t>(array, 4 * at + k); };
  const char* text = word(0) <= 12 ? static_cast<const char*>(array.buffers[1]) + 16 * at + 4
                                   : static_cast<const char*>(array.buffers[2 + word(2)]) + word(3);
  column.add_text({text, text + word(0)});
}

template <class Whole>
AddCell decimals_of(int scale) {
  return [scale, unit = std::pow(10.0, scale)](const ArrowArray& array, Index at, ColumnBuilder& column) {
    const auto whole = stored<Whole>(array, at);
    scale == 0 ? column.add_whole(whole) : column.add_number(static_cast<double>(whole) / unit);
  };
}

AddCell decimal_reader(const char* format) {
  int scale = 0;
  int bits = 128;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): Arrow's libraries write small numbers.
  if (std::sscanf(format, "d:%*d,%d,%d", &scale, &bits) < 1) return nullptr;
  __extension__ using Wide = __int128;
  if (bits == 32) return decimals_of<std::int32_t>(scale);
  if (bits == 64) return decimals_of<std::int64_t>(scale);
  return bits == 128 ? decimals_of<Wide>(scale) : nullptr;
}

template <class T>
AddCell times_of(double ticks_in_second, std::string (*spell)(double)) {
  return [=](const ArrowArray& array, Index at, ColumnBuilder& column) {
    column.add_text(spell(static_cast<double>(stored<T>(array, at)) / ticks_in_second));
  };
}

/// Months, days and nanoseconds. A month counts as 30 days, as in SQL.
void add_interval(const ArrowArray& array, Index at, ColumnBuilder& column) {
  const double days = 30.0 * stored<std::int32_t>(array, 4 * at) + stored<std::int32_t>(array, 4 * at + 1);
  column.add_text(duration_text(days * kSecondsInDay +
                                static_cast<double>(stored<std::int64_t>(array, 2 * at + 1)) / 1e9));
}

AddCell time_reader(std::string_view format) {
  if (format == "tdD")
    return [](auto& array, Index at, auto& column) {
      column.add_text(date_text(stored<std::int32_t>(array, at) * kSecondsInDay));
    };
  if (format == "tin") return add_interval;
  const std::size_t unit =
      format.size() < 3 ? std::string_view::npos : std::string_view("smun").find(format[2]);
  if (unit == std::string_view::npos || format[1] == 'i') return nullptr;
  const double ticks = std::pow(1000.0, static_cast<double>(unit));
  if (format[1] == 't' && unit < 2) return times_of<std::int32_t>(ticks, duration_text);
  return times_of<std::int64_t>(ticks, format[1] == 's' || format[1] == 'd' ? date_text : duration_text);
}

/// The metadata are a count and then keys and values, each behind its length.
std::string_view metadata_of(const ArrowSchema& schema, std::string_view key) {
  const char* at = schema.metadata;
  const auto take_count = [&] {
    std::int32_t count = 0;
    std::memcpy(&count, std::exchange(at, at + sizeof count), sizeof count);
    return count;
  };
  const auto take_text = [&] {
    const std::int32_t size = take_count();
    return std::string_view(std::exchange(at, at + size), size);
  };
  for (std::int32_t left = at != nullptr ? take_count() : 0; left > 0; --left) {
    const std::string_view name = take_text();
    if (const std::string_view value = take_text(); name == key) return value;
  }
  return {};
}

/// pandas counts its periods from 1970, and gives their length as in {"freq": "Q-DEC"}. Each is read as the
/// time at which it starts.
AddCell period_reader(std::string_view metadata) {
  std::string_view length = metadata.substr(0, metadata.rfind('"'));
  length.remove_prefix(
      std::min(length.find_first_not_of("0123456789", length.rfind('"') + 1), length.size()));
  const std::string_view unit = length.substr(0, length.find('-'));
  const std::string_view last = length.substr(length.find('-') + 1);
  const auto place_in = [&](std::string_view names) {
    return static_cast<double>(names.find(last) / 4 % 12);
  };
  static const std::map<std::string_view, double> months{{"M", 1}, {"Q", 3}, {"Y", 12}, {"A", 12}};
  if (months.contains(unit)) {
    const double shift = unit == "M" ? 0 : place_in("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC") - 11;
    return [step = months.at(unit), shift](const ArrowArray& array, Index at, ColumnBuilder& column) {
      const double month = step * static_cast<double>(stored<std::int64_t>(array, at)) + shift;
      const double years = std::floor(month / 12);
      column.add_text(fmt::format("{:04}-{:02}", 1970 + years, month - 12 * years + 1));
    };
  }
  static const std::map<std::string_view, double> seconds{{"W", 7 * kSecondsInDay},
                                                          {"D", kSecondsInDay},
                                                          {"h", 3600},
                                                          {"H", 3600},
                                                          {"min", 60},
                                                          {"T", 60},
                                                          {"s", 1},
                                                          {"S", 1},
                                                          {"ms", 1e-3},
                                                          {"us", 1e-6},
                                                          {"ns", 1e-9}};
  if (!seconds.contains(unit)) return nullptr;
  // The first week that ends on a Sunday starts on 1969-12-29.
  const double start = unit == "W" ? (place_in("SUN MON TUE WED THU FRI SAT") - 10) * kSecondsInDay : 0;
  return [step = seconds.at(unit), start](const ArrowArray& array, Index at, ColumnBuilder& column) {
    column.add_text(date_text(start + step * static_cast<double>(stored<std::int64_t>(array, at))));
  };
}

/// Such as a UUID.
AddCell bytes_reader(Index width) {
  return [width](const ArrowArray& array, Index at, ColumnBuilder& column) {
    const auto* bytes = static_cast<const std::uint8_t*>(array.buffers[1]) + at * width;
    column.add_text(fmt::format("0x{:02x}", fmt::join(bytes, bytes + width, "")));
  };
}

/// Null for a type that is no number, text or time.
AddCell reader_of(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  if (schema.dictionary != nullptr) {
    const AddCell add = reader_of(*schema.dictionary);
    return !add ? add : with_whole_type(format, [&]<class T>(T) -> AddCell {
      return [add](const ArrowArray& array, Index at, ColumnBuilder& column) {
        add_cell(add, *array.dictionary, static_cast<Index>(stored<T>(array, at)), column);
      };
    });
  }
  if (format == "l" && metadata_of(schema, "ARROW:extension:name") == "pandas.period")
    return period_reader(metadata_of(schema, "ARROW:extension:metadata"));
  if (format == "n") return [](auto& /*array*/, Index /*at*/, auto& column) { column.add_missing(); };
  if (format == "b")
    return
        [](auto& array, Index at, auto& column) { column.add_text(bit_of(array, at, 1) ? "True" : "False"); };
  if (format == "e") return add_half;
  if (format == "f") return add_floating<float>;
  if (format == "g") return add_floating<double>;
  // Some writers of Parquet leave text unmarked, as bytes.
  if (format == "u" || format == "z") return add_string<std::int32_t>;
  if (format == "U" || format == "Z") return add_string<std::int64_t>;
  if (format == "vu" || format == "vz") return add_string_view;
  if (format.starts_with("w:")) return bytes_reader(std::strtol(schema.format + 2, nullptr, 10));
  if (format.starts_with("d:")) return decimal_reader(schema.format);
  if (format.starts_with('t')) return time_reader(format);
  return with_whole_type(format, []<class T>(T) -> AddCell {
    return [](const ArrowArray& array, Index at, ColumnBuilder& column) {
      column.add_whole(stored<T>(array, at));
    };
  });
}

/// Adds a batch's whole column at once, if it holds only numbers of this type.
template <class T>
bool add_plain(const ArrowArray& batch, const ArrowArray& array, ColumnBuilder& column) {
  if (array.null_count != 0 || reinterpret_cast<std::uintptr_t>(array.buffers[1]) % alignof(T) != 0)
    return false;
  column.add_numbers(
      std::span(static_cast<const T*>(array.buffers[1]) + array.offset + batch.offset, batch.length));
  return true;
}

/// Adds one column of a batch. Without a reader its cells are missing.
void add_column(const ArrowArray& batch, const ArrowArray& array, std::string_view format,
                const AddCell& reader, ColumnBuilder& column) {
  if (format == "g" && add_plain<double>(batch, array, column)) return;
  if (format == "f" && add_plain<float>(batch, array, column)) return;
  for (Index row = batch.offset; row < batch.offset + batch.length; ++row)
    reader ? add_cell(reader, array, row, column) : column.add_missing();
}

void declare_levels(const ArrowSchema& schema, const ArrowArray& dictionary, ColumnBuilder& column) {
  ColumnBuilder levels("");
  const AddCell reader = reader_of(schema);
  for (Index k = 0; k < dictionary.length; ++k) add_cell(reader, dictionary, k, levels);
  column.declare_all(std::move(levels));
}

}  // namespace

ArrowFrames::ArrowFrames(ArrowArrayStream& stream) : stream_(stream) {
  if (stream.release == nullptr) throw InvalidArgument("the Arrow stream has been used up");
  check(stream.get_schema(&stream, &schema_));
  if (std::string_view(schema_.format) != "+s")
    throw InvalidArgument("the Arrow stream is one column, and no table");
}

OwnedFrame ArrowFrames::next(Index least_rows) {
  std::vector<ColumnBuilder> columns;
  std::vector<AddCell> readers;
  for (const ArrowSchema* field : std::span(schema_.children, schema_.n_children)) {
    ColumnBuilder& column = columns.emplace_back(field->name != nullptr ? field->name : "");
    column.is_category = field->dictionary != nullptr;
    column.is_unordered = column.is_category && (field->flags & 1) == 0;  // ARROW_FLAG_DICTIONARY_ORDERED
    if (!readers.emplace_back(reader_of(*field)))
      column.unreadable =
          field->format[0] == '+' ? "nested values" : fmt::format("Arrow's type '{}'", field->format);
  }
  OwnedFrame frame;
  while (frame.rows < least_rows && !has_ended_) {
    Released<ArrowArray> batch;
    check(stream_.get_next(&stream_, &batch));
    has_ended_ = batch.release == nullptr;
    for (std::size_t c = 0; c < columns.size() && !has_ended_; ++c) {
      if (readers[c] && columns[c].is_category && frame.rows == 0)
        declare_levels(*schema_.children[c]->dictionary, *batch.children[c]->dictionary, columns[c]);
      add_column(batch, *batch.children[c], schema_.children[c]->format, readers[c], columns[c]);
    }
    frame.rows += has_ended_ ? 0 : batch.length;
  }
  for (ColumnBuilder& column : columns) column.move_into(frame);
  return frame;
}

void ArrowFrames::check(int status) const {
  if (status == 0) return;
  if (status == ENOMEM) throw std::bad_alloc();
  const char* cause = stream_.get_last_error(&stream_);
  throw DataError(cause != nullptr ? cause : std::strerror(status));
}

OwnedFrame read_arrow_stream(ArrowArrayStream& stream) {
  return ArrowFrames(stream).next(std::numeric_limits<Index>::max());
}

}  // namespace hetra::io
