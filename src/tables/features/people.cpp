#include "tables/features/people.hpp"

#include <unordered_map>

#include "support/names.hpp"
#include "support/packet.hpp"

namespace hetra::io {

void add_people(const Batch& batch, Index column, std::span<const Index> rows,
                std::vector<std::uint64_t>& people) {
  for (const Index row : rows) {
    if (batch.is_missing(row, column)) batch.reject(row, column, "each row needs its person");
    people.push_back(stable_hash(folded(plain_id(batch.text(row, column)))));
  }
}

std::vector<Index> one_row_each(Communicator& ranks, std::span<const std::uint64_t> people,
                                std::span<const std::uint64_t> keys) {
  std::unordered_map<std::uint64_t, Index> chosen;
  for (Index i = 0; i < std::ssize(people); ++i) {
    Index& row = chosen.try_emplace(people[i], i).first->second;
    if (keys[i] < keys[row]) row = i;
  }
  std::vector<std::uint64_t> own;
  for (const auto& [person, row] : chosen) own.insert(own.end(), {person, keys[row]});
  const auto everyones = all_values(ranks, own);
  for (int r = 0; r < ranks.size(); ++r) {
    for (std::size_t at = 0; at < everyones[r].size(); at += 2) {
      const auto mine = chosen.find(everyones[r][at]);
      if (mine != chosen.end() &&
          std::pair(everyones[r][at + 1], r) < std::pair(keys[mine->second], ranks.rank()))
        chosen.erase(mine);
    }
  }
  std::vector<Index> rows;
  rows.reserve(chosen.size());
  for (const auto& entry : chosen) rows.push_back(entry.second);
  std::ranges::sort(rows);
  return rows;
}

}  // namespace hetra::io
