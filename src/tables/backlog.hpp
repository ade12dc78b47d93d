#pragma once

#include <numeric>
#include <unordered_map>

#include "hetra/io/batch.hpp"
#include "tables/terms.hpp"

namespace hetra::io {

/// Rows that wait to be summarised, with one number for each variable. Each new level of a category widens
/// every domain's summary, so it is far cheaper to meet the levels of many rows first. A table with too many
/// is then also refused before any such work.
class Backlog {
 public:
  explicit Backlog(Index variables) : values_(variables), capacity_(1 + kMostValues / (variables + 2)) {}

  /// Rows that may still be added. The capacity is fixed, so that no sum depends on where batches end.
  [[nodiscard]] Index room() const { return capacity_ - std::ssize(domains_.codes); }
  [[nodiscard]] const Labels& domains() const { return domains_; }
  [[nodiscard]] std::vector<Cells> cells() const { return {values_.begin(), values_.end()}; }
  [[nodiscard]] std::vector<Index> rows() const {
    std::vector<Index> all(domains_.codes.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  void add(std::span<const Cells> variables, const Labels& domains, std::span<const Index> rows) {
    for (std::size_t v = 0; v < values_.size(); ++v) {
      for (const Index row : rows) values_[v].push_back(variables[v][row]);
    }
    std::vector<Index> own_codes(domains.levels.size(), -1);
    for (const Index row : rows) {
      Index& code = own_codes[domains.codes[row]];
      if (code < 0) code = code_of(domains.levels[domains.codes[row]]);
      domains_.codes.push_back(code);
    }
  }

 private:
  static constexpr Index kMostValues = Index{1} << 22;  // 32 MiB

  Index code_of(const std::string& domain) {
    const auto [entry, is_new] = codes_.try_emplace(domain, std::ssize(domains_.levels));
    if (is_new) domains_.levels.push_back(domain);
    return entry->second;
  }

  std::vector<std::vector<double>> values_;
  Index capacity_;
  Labels domains_;
  std::unordered_map<std::string, Index> codes_;
};

}  // namespace hetra::io
