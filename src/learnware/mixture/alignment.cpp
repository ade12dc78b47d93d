#include "learnware/mixture/alignment.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "support/names.hpp"

namespace hetra::learnware {
namespace {

/// Numbers names by the rule of `match_columns`, in time that does not grow with those seen before.
class Numbering {
 public:
  std::vector<Index> add(std::span<const std::string> more) {
    ++list_;
    std::vector<Index> numbers(more.size(), -1);
    for (std::size_t j = 0; j < more.size(); ++j) {
      const auto found = exact_.find(more[j]);
      if (found != exact_.end()) claimed_by_[numbers[j] = found->second] = list_;
    }
    for (std::size_t j = 0; j < more.size(); ++j) {
      if (numbers[j] >= 0) continue;
      auto& alike = by_folded_name_[folded(more[j])];
      if (alike.size() != 1 || claimed_by_[alike[0]] == list_) {
        alike.push_back(std::ssize(names_));
        exact_.emplace(more[j], alike.back());
        names_.push_back(more[j]);
        claimed_by_.push_back(0);
      }
      claimed_by_[numbers[j] = alike.back()] = list_;
    }
    return numbers;
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, Index> exact_;
  std::unordered_map<std::string, std::vector<Index>> by_folded_name_;
  std::vector<Index> claimed_by_;
  Index list_ = 0;
};

/// Every column and category that any table names.
class Catalogue {
 public:
  struct Entry {
    std::vector<Index> columns, categories;
  };

  Entry add(std::span<const std::string> columns, std::span<const std::string> categories) {
    Entry entry{columns_.add(columns), categories_.add(categories)};
    levels_.resize(categories_.names().size());
    is_level_.resize(names().size());
    const auto category = match_categories(columns, categories);
    for (std::size_t j = 0; j < columns.size(); ++j) {
      if (category[j] < 0 || is_level_[entry.columns[j]]) continue;
      is_level_[entry.columns[j]] = true;
      levels_[entry.categories[category[j]]].push_back(entry.columns[j]);
    }
    return entry;
  }

  /// Pairs of a column that the table knows and its place in the table, or -1 for an implied level.
  [[nodiscard]] std::vector<std::pair<Index, Index>> known(const Entry& entry) const {
    std::vector<std::pair<Index, Index>> pairs;
    pairs.reserve(entry.columns.size());
    for (Index j = 0; j < std::ssize(entry.columns); ++j) pairs.emplace_back(entry.columns[j], j);
    for (const Index category : entry.categories) {
      for (const Index level : levels_[category]) pairs.emplace_back(level, -1);
    }
    std::sort(pairs.rbegin(), pairs.rend());
    pairs.erase(std::unique(pairs.begin(), pairs.end(), [](auto a, auto b) { return a.first == b.first; }),
                pairs.end());
    return pairs;
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return columns_.names(); }

 private:
  Numbering columns_, categories_;
  std::vector<std::vector<Index>> levels_;
  std::vector<bool> is_level_;
};

ColumnAlignment::Member member_of(std::vector<std::pair<Index, Index>> known, std::span<const Index> place_of,
                                  Index user_columns) {
  for (auto& pair : known) pair.first = place_of[pair.first];
  std::sort(known.begin(), known.end());
  ColumnAlignment::Member member;
  for (const auto& [place, source] : known) {
    if (place < 0) continue;
    member.known.push_back(place);
    member.sources.push_back(source);
    if (place < user_columns) ++member.shared;
  }
  return member;
}

}  // namespace

ColumnAlignment::ColumnAlignment(std::span<const Spec* const> specs, std::span<const std::string> columns,
                                 std::span<const std::string> categories, Extent extent) {
  Catalogue catalogue;
  const auto user = catalogue.add(columns, categories);
  std::vector<Catalogue::Entry> entries;
  for (const Spec* spec : specs) entries.push_back(catalogue.add(spec->columns, spec->categories));

  const auto& all = catalogue.names();
  std::vector<Index> takers(all.size());
  std::vector<bool> is_users(all.size());
  for (const auto& pair : catalogue.known(user)) is_users[pair.first] = true;
  for (const auto& entry : entries) {
    for (const auto& pair : catalogue.known(entry)) ++takers[pair.first];
  }
  std::vector<Index> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(
      order, [&](Index c) { return is_users[c] ? takers[c] == 0 : extent == Extent::User || takers[c] < 2; });
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return is_users[a] != is_users[b] ? is_users[a] : all[a] < all[b]; });
  std::vector<Index> place_of(all.size(), -1);
  for (const Index column : order) {
    place_of[column] = width();
    names.push_back(all[column]);
    if (is_users[column]) ++user_columns;
  }
  for (const auto& entry : entries)
    members.push_back(member_of(catalogue.known(entry), place_of, user_columns));
}

}  // namespace hetra::learnware
