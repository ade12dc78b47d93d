// Sums cannot show whether a model's intervals hold past a domain's last row, so a few rows are kept for that
// test.
#pragma once

#include <map>
#include <string>

#include "hetra/matrix.hpp"
#include "support/hash.hpp"

namespace hetra::diffs {

/// Of the domains whose names have the least hashes, every row, or every second, fourth and so on.
struct RowSample {
  static constexpr std::size_t kMostDomains = 256;
  static constexpr Index kMostRows = 64;  // of a domain
  static constexpr Index kMostColumns = 64;

  struct Domain {
    Matrix rows;  ///< [X Z y], not centred, and the weight
    Index seen = 0;
    Index stride = 1;
  };

  std::map<std::uint64_t, Domain> domains;
  bool is_given_up = false;  ///< once some rows could not be looked at

  /// `write(k, row)` gives the kth of the domain's new rows.
  template <class Write>
  void add(const std::string& name, Index count, Index width, const Write& write) {
    if (width > kMostColumns) give_up();
    const std::uint64_t key = stable_hash(name);
    if (is_given_up || count == 0 || (domains.size() == kMostDomains && key > domains.rbegin()->first))
      return;
    Domain& own = domains.try_emplace(key, Domain{Matrix(0, width + 1)}).first->second;
    while (own.seen + count > kMostRows * own.stride) {
      for (Index k = 2; k < own.rows.rows(); k += 2)
        std::ranges::copy(own.rows.row(k), own.rows.row(k / 2).begin());
      own.rows.resize_rows((own.rows.rows() + 1) / 2);
      own.stride *= 2;
    }
    const Index first = own.rows.rows();
    own.rows.resize_rows((own.seen + count + own.stride - 1) / own.stride);
    for (Index k = first; k < own.rows.rows(); ++k) write(k * own.stride - own.seen, own.rows.row(k));
    own.seen += count;
    if (domains.size() > kMostDomains) domains.erase(std::prev(domains.end()));
  }

  void give_up() { *this = {{}, true}; }
};

}  // namespace hetra::diffs
