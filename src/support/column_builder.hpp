#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "hetra/io/frame.hpp"

namespace hetra::io {

/// Collects a column of a typed file, cell by cell. It holds numbers until the first text arrives.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(std::string its_name) : name(std::move(its_name)) {}

  void add_missing() { add_number(NAN); }

  void add_number(double value) {
    if (!is_text_) return numbers_.push_back(value);
    codes_.push_back(std::isnan(value) ? -1 : code_of(fmt::format("{}", value)));
  }

  template <class T>
  void add_numbers(std::span<const T> values) {
    if (!is_text_) numbers_.insert(numbers_.end(), values.begin(), values.end());
    for (std::size_t i = 0; is_text_ && i < values.size(); ++i) add_number(values[i]);
  }

  /// An id of more than 15 digits would lose some as a double.
  template <class Whole>
  void add_whole(Whole value) {
    const auto rounded = static_cast<double>(value);
    std::abs(rounded) < 1e15 ? add_number(rounded) : add_text(fmt::format("{}", value));
  }

  void add_text(std::string_view text) {
    become_text();
    codes_.push_back(code_of(text));
  }

  /// Gives a level its place in the order, before any cell has it.
  void declare(std::string_view text) { code_of(text); }

  /// Takes the other column's cells as its levels, in their order, unless it has levels already.
  void declare_all(ColumnBuilder dictionary) {
    dictionary.become_text();
    if (levels_.empty())
      std::ranges::for_each(dictionary.levels_, [&](const std::string& level) { declare(level); });
  }

  /// Empty once it holds text.
  std::span<double> numbers() { return numbers_; }

  /// Makes a category of a column of numbers, if each of them has a label of its own.
  void label(const std::unordered_map<double, std::string>& labels) {
    ColumnBuilder labelled(name);
    // The levels are in the order of their codes.
    std::map<double, std::string_view> used;
    for (const double number : numbers_) {
      if (labels.contains(number)) used.emplace(number, labels.at(number));
    }
    for (const auto& [number, text] : used) {
      labelled.declare(text);
      labelled.values_.resize(labelled.levels_.size(), number);
    }
    for (const double number : numbers_) {
      if (std::isnan(number)) {
        labelled.add_missing();
        continue;
      }
      const auto found = labels.find(number);
      if (found == labels.end()) return;
      labelled.add_text(found->second);
      if (labelled.values_[labelled.codes_.back()] != number) return;
    }
    labelled.is_category = true;
    labelled.doubtful_codes = doubtful_codes;
    if (labelled.is_text_) *this = std::move(labelled);
  }

  void move_into(OwnedFrame& frame) {
    if (is_category) become_text();
    if (is_text_) {
      const auto& codes = frame.codes.emplace_back(std::move(codes_));
      frame.columns.push_back(
          {name, Frame::Text{codes, std::move(levels_), true, is_category, std::move(values_), is_unordered},
           unreadable});
    } else {
      const auto& numbers = frame.numbers.emplace_back(std::move(numbers_));
      frame.columns.push_back(
          {name, MatrixView::row_major(numbers.data(), std::ssize(numbers), 1), unreadable});
    }
    frame.columns.back().doubtful_codes = std::move(doubtful_codes);
  }

  std::string name;
  // As in `Frame::Column`.
  std::string unreadable;
  std::map<double, std::string> doubtful_codes;
  bool is_category = false, is_unordered = false;

 private:
  void become_text() {
    if (std::exchange(is_text_, true)) return;
    for (const double number : std::exchange(numbers_, {})) add_number(number);
  }

  Index code_of(std::string_view text) {
    if (!codes_.empty() && codes_.back() >= 0 && levels_[codes_.back()] == text) return codes_.back();
    const auto [entry, is_new] = code_of_.try_emplace(std::string(text), std::ssize(levels_));
    if (is_new) levels_.emplace_back(text);
    return entry->second;
  }

  bool is_text_ = false;
  std::vector<double> numbers_, values_;
  std::vector<Index> codes_;
  std::vector<std::string> levels_;
  std::unordered_map<std::string, Index> code_of_;
};

}  // namespace hetra::io
