#pragma once

#include <numeric>
#include <unordered_map>

#include "hetra/io/batch.hpp"
#include "mixed/formula/terms.hpp"

namespace hetra::io {

/// Rows that wait to be summarised, with one number for each variable. Each new level of a category widens
/// every domain's summary, so it is far cheaper to meet the levels of many rows first. A table with too many
/// is then also refused before any such work. A model that needs all rows lets all of them wait.
class RowBuffer {
 public:
  /// `names` counts the columns that name a row's domain and its other groups.
  RowBuffer(Index variables, Index names) : values_(variables), names_(names), codes_(names) {}

  [[nodiscard]] Index size() const { return size_; }
  /// Rows that may still be added before a summary. That number is fixed, so that no sum depends on where
  /// batches end.
  [[nodiscard]] Index room() const { return 1 + kMostValues / (std::ssize(values_) + 2) - size(); }
  [[nodiscard]] const Labels& names(Index column) const { return names_[column]; }
  [[nodiscard]] std::vector<Cells> cells() const { return {values_.begin(), values_.end()}; }
  [[nodiscard]] std::vector<Index> rows() const {
    std::vector<Index> all(size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  void add(std::span<const Cells> variables, std::span<const Labels> names, std::span<const Index> rows) {
    size_ += std::ssize(rows);
    for (std::size_t v = 0; v < values_.size(); ++v) {
      values_[v].resize(size_);
      std::ranges::transform(rows, values_[v].end() - std::ssize(rows),
                             [&](Index row) { return variables[v][row]; });
    }
    for (std::size_t k = 0; k < names_.size(); ++k) {
      std::vector<Index> own_codes(names[k].levels.size(), -1);
      if (own_codes.size() > codes_[k].bucket_count()) codes_[k].reserve(own_codes.size());
      names_[k].codes.resize(size_);
      auto next = names_[k].codes.end() - std::ssize(rows);
      for (const Index row : rows) {
        Index& code = own_codes[names[k].codes[row]];
        if (code < 0) code = code_of(k, names[k].levels[names[k].codes[row]]);
        *next++ = code;
      }
    }
  }

  /// Numbers a category's levels by their places in another list, which has them all.
  void renumber(Index variable, std::span<const std::string> from, std::span<const std::string> to) {
    if (from.empty()) return;
    std::unordered_map<std::string_view, double> number_of;
    for (std::size_t k = 0; k < to.size(); ++k) number_of.emplace(to[k], k);
    std::vector<double> numbers;
    for (const std::string& level : from) numbers.push_back(number_of.at(level));
    for (double& cell : values_[variable]) cell = numbers[static_cast<std::size_t>(cell)];
  }

 private:
  static constexpr Index kMostValues = Index{1} << 22;  // 32 MiB

  Index code_of(std::size_t column, const std::string& name) {
    const auto [entry, is_new] = codes_[column].try_emplace(name, std::ssize(names_[column].levels));
    if (is_new) names_[column].levels.push_back(name);
    return entry->second;
  }

  Index size_ = 0;
  std::vector<std::vector<double>> values_;
  std::vector<Labels> names_;
  std::vector<std::unordered_map<std::string, Index>> codes_;
};

}  // namespace hetra::io
