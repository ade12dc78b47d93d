// What the stored JSON formats share.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "hetra/error.hpp"
#include "hetra/matrix.hpp"
#include "support/memory.hpp"

namespace hetra::io {

/// The library casts any number to the integer that is asked for, even one that does not fit.
template <class Value, class Enable = void>
struct CheckedSerializer : nlohmann::adl_serializer<Value, Enable> {};

template <class Value>
struct CheckedSerializer<Value, std::enable_if_t<std::is_integral_v<Value> && !std::is_same_v<Value, bool>>> {
  template <class Document>
  static void to_json(Document& json, Value value) {
    nlohmann::to_json(json, value);
  }
  template <class Document>
  static void from_json(const Document& json, Value& value) {
    if (json.is_number_float()) {
      const auto number = json.template get<double>();
      const double end = std::ldexp(1.0, std::numeric_limits<Value>::digits);
      if (number != std::floor(number) || number >= end || number < (std::is_signed_v<Value> ? -end : 0))
        throw DataError(fmt::format("it has {} where a count or a place belongs", number));
    }
    nlohmann::from_json(json, value);
  }
};

using Json = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, double, std::allocator, CheckedSerializer>;

/// Within the limits on nesting and keys. `keep` takes the entries of the key `taken` out of the document as
/// they are read.
Json parse_json(std::string_view text, std::string_view taken = {},
                const Json::parser_callback_t& keep = nullptr);
Json parse_ubjson(std::string_view bytes);

inline Json rows_to_json(const Matrix& matrix) {
  Json rows = Json::array();
  for (Index i = 0; i < matrix.rows(); ++i)
    rows.push_back(std::vector(matrix.row(i).begin(), matrix.row(i).end()));
  return rows;
}

inline Matrix rows_from_json(const Json& json) {
  const auto rows = json.get<std::vector<std::vector<double>>>();
  Matrix matrix(0, rows.empty() ? 0 : std::ssize(rows.front()));
  for (const auto& row : rows) {
    if (std::ssize(row) != matrix.columns()) throw DataError("the rows of its matrix differ in length");
    matrix.append_row(row);
  }
  return matrix;
}

inline void require_format(const Json& json, std::string_view format, int newest) {
  const auto found = json.at("format").get<std::string>();
  if (found != format) throw DataError(fmt::format("its format is '{}', not '{}'", found, format));
  const auto version = json.at("version").get<Index>();
  if (version < 1 || version > newest) {
    throw DataError(
        fmt::format("it has format version {}, and this hetra reads up to version {}", version, newest));
  }
}

/// Calls `read`, and turns its failure into a DataError that names the source.
template <class Read>
auto naming_source(std::string_view source, std::string_view kind, const Read& read) {
  std::string problem;
  try {
    return naming_shortage(fmt::format("the {} in {}", kind, source), "use a smaller one", read);
  } catch (const Json::parse_error& error) {
    problem = fmt::format("it is not JSON, or it is cut off (at byte {})", error.byte);
  } catch (const Json::exception& error) {
    // The library's messages start with an identifier in brackets.
    problem = error.what();
    problem.erase(0, problem.find("] ") + 2);
  } catch (const Error& error) {
    problem = error.what();
  }
  throw DataError(fmt::format("cannot use {} as a {}: {}", source, kind, problem));
}

template <class Read>
auto read_document(std::string_view text, std::string_view source, std::string_view kind, const Read& read) {
  return naming_source(source, kind, [&] { return read(parse_json(text)); });
}

inline std::string dump(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    throw InvalidArgument("names must be UTF-8 text");
  }
}

}  // namespace hetra::io
