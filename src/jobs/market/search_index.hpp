// The learnwares that one search chooses among, with what can be prepared before the user's specification is
// known.
#pragma once

#include <list>
#include <mutex>

#include "jobs/market/targets.hpp"
#include "jobs/market/user_table.hpp"

namespace hetra::jobs {

struct Selection {
  io::Filter filter;
  std::string target;
  bool has_labels = false;
};

/// A server's searches share it.
struct SearchIndex {
  Stock stock;
  std::vector<Layout> layouts;
  Vocabulary vocabulary;
  std::vector<std::string> targets;
  std::string example;    ///< "'name', for one, takes a, b"
  std::string why_empty;  ///< if there are no learnwares
  std::optional<learnware::Sieve> sieve;

  /// The places, rising, of the learnwares that are worth a search once they are in these units. Those whose
  /// units do not convert are among them, so that they can be named.
  [[nodiscard]] std::vector<Index> candidates(const learnware::Spec& user_spec, const learnware::Units& units,
                                              const learnware::SearchOptions& options, int threads) const;
  /// All that a user needs of it before the search.
  [[nodiscard]] Json outline() const;
  [[nodiscard]] SearchIndex without(std::span<const std::string> names) const;
};

/// Of a served market it has no learnwares, only their outline.
std::shared_ptr<const SearchIndex> search_index_of(Market& market, const Selection& selection);

/// A market at one moment, with its last few search indices.
class SearchIndexCache {
 public:
  explicit SearchIndexCache(Stock stock) : stock_(std::move(stock)) {}

  [[nodiscard]] const Stock& stock() const { return stock_; }
  std::shared_ptr<const SearchIndex> get(Market& market, const Selection& selection);

 private:
  using Key = std::tuple<std::vector<std::string>, std::vector<std::string>, std::string, bool>;

  Stock stock_;
  std::mutex mutex_;
  std::list<std::pair<Key, std::shared_ptr<const SearchIndex>>> kept_;  ///< the latest first
};

}  // namespace hetra::jobs
