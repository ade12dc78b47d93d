// NumPy's .npy: a magic string, a version, the header's length, a Python dictionary, and then the values.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>

#include "files/limits.hpp"
#include "tables/sources/source.hpp"

namespace hetra::io {
namespace {

using ReadValue = double (*)(const char* bytes, bool is_swapped);

template <class T>
double read_value(const char* bytes, bool is_swapped) {
  std::array<char, sizeof(T)> own{};
  std::memcpy(own.data(), bytes, sizeof(T));
  if (is_swapped) std::reverse(own.begin(), own.end());
  return static_cast<double>(std::bit_cast<T>(own));
}

const std::map<std::string_view, ReadValue> kTypes{
    {"f8", read_value<double>},        {"f4", read_value<float>},         {"i8", read_value<std::int64_t>},
    {"i4", read_value<std::int32_t>},  {"i2", read_value<std::int16_t>},  {"i1", read_value<std::int8_t>},
    {"u8", read_value<std::uint64_t>}, {"u4", read_value<std::uint32_t>}, {"u2", read_value<std::uint16_t>},
    {"u1", read_value<std::uint8_t>},  {"b1", read_value<std::uint8_t>}};

/// What follows this key in the dictionary.
std::string_view entry(std::string_view header, std::string_view key) {
  const std::size_t start =
      header.find_first_not_of("': ", std::min(header.size(), header.find(key)) + key.size());
  return header.substr(std::min(start, header.size()));
}

std::vector<Index> shape_in(std::string_view tuple) {
  std::vector<Index> shape;
  tuple = tuple.substr(0, tuple.find(')'));
  for (std::size_t at = 0; (at = tuple.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [end, error] =
        std::from_chars(tuple.data() + at, tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) return {};
    at = end - tuple.data();
  }
  return shape;
}

/// The columns are named 0, 1, 2, ..., as pandas would name them.
class NpySource final : public BatchSource {
 public:
  NpySource(InputFile& file, std::string_view start) : file_(file), bytes_(start) {
    line_word = "row";
    const std::string header = read_header();
    const std::string_view type = entry(header, "'descr");
    const auto known = type.size() > 3 && type[3] == '\'' ? kTypes.find(type.substr(1, 2)) : kTypes.end();
    if (known == kTypes.end())
      file_.fail("the array does not hold plain numbers; save array.astype(float), or a CSV file");
    read_ = known->second;
    size_ = type[2] - '0';
    is_swapped_ = type[0] == '>';

    auto shape = shape_in(entry(header, "'shape"));
    if (shape.size() == 1) shape.push_back(1);
    if (shape.size() != 2) file_.fail("the array is not rows by columns; reshape it");
    if (shape[1] < 1 || shape[1] > static_cast<Index>(kMostColumns) || shape[0] > Index{1} << 40)
      file_.fail(
          fmt::format("the array has {} rows and {} columns, and at most {} columns are read; transpose it, "
                      "or keep fewer",
                      shape[0], shape[1], kMostColumns));
    declared_rows = rows_ = shape[0];
    for (Index c = 0; c < shape[1]; ++c) columns.push_back(std::to_string(c));
    texts_.resize(shape[1]);
    is_by_column_ = entry(header, "'fortran_order").starts_with("True");
    if (is_by_column_) fill(rows_ * shape[1] * size_);
  }

  Index next() override {
    const Index row_bytes = is_by_column_ ? size_ : size_ * std::ssize(columns);
    at_ += count_ * row_bytes;
    first_ += count_;
    count_ = std::min(rows_ - first_, rows_of_batch(std::ssize(columns)));
    fill(count_ * row_bytes);
    return count_;
  }

  [[nodiscard]] Index line(Index row) const override { return first_ + row + 1; }

  [[nodiscard]] std::string_view cell(Index row, Index column) const override {
    return texts_[column] = std::isnan(value(row, column)) ? "" : fmt::format("{}", value(row, column));
  }

  void numbers(Index column, Index first, std::span<double> out) const override {
    for (Index i = 0; i < std::ssize(out); ++i) {
      const double number = value(first + i, column);
      out[i] = std::isinf(number) ? NAN : number;
    }
  }

  [[nodiscard]] SpeltLabels labels(Index column, Index first, Index count) const override {
    return labels_of(*this, column, first, count);
  }

 private:
  [[nodiscard]] double value(Index row, Index column) const {
    const Index place = is_by_column_ ? column * rows_ + row : row * std::ssize(columns) + column;
    return read_(bytes_.data() + at_ + place * size_, is_swapped_);
  }

  std::string read_header() {
    fill(12);
    const bool is_version_1 = bytes_[kNpyMagic.size()] == 1;
    const auto length = static_cast<Index>(
        (is_version_1 ? read_value<std::uint16_t> : read_value<std::uint32_t>)(bytes_.data() + 8, false));
    at_ = is_version_1 ? 10 : 12;
    fill(length);
    at_ += length;
    return bytes_.substr(at_ - length, length);
  }

  /// Reads on until so many bytes lie ahead.
  void fill(Index count) {
    if (std::ssize(bytes_) - at_ >= count) return;
    bytes_.erase(0, at_);
    at_ = 0;
    while (std::ssize(bytes_) < count) {
      const std::string_view piece = file_.next_piece();
      if (piece.empty()) file_.fail("the array is cut off");
      bytes_ += piece;
    }
  }

  InputFile& file_;
  std::string bytes_;
  Index rows_ = 0, size_ = 0;
  Index at_ = 0, first_ = 0, count_ = 0;  ///< the batch's first byte, first row and rows
  ReadValue read_ = nullptr;
  bool is_swapped_ = false, is_by_column_ = false;
  mutable std::vector<std::string> texts_;
};

}  // namespace

std::unique_ptr<BatchSource> npy_source(InputFile& file, std::string_view start) {
  return std::make_unique<NpySource>(file, start);
}

}  // namespace hetra::io
