#include "jobs/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "hetra/spelling.hpp"
#include "support/hash.hpp"
#include "support/names.hpp"

namespace hetra::jobs {

std::string aligned(TextRows rows, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (auto& row : rows) {
    for (std::size_t c = 0; c < row.size(); ++c) {
      row[c] = printable(row[c]);
      widths[c] = std::max(widths[c], row[c].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t c = 0; c < row.size(); ++c) {
      text += alignment[c] == '<' ? fmt::format("  {:<{}}", row[c], widths[c])
                                  : fmt::format("  {:>{}}", row[c], widths[c]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string first_few(const std::vector<std::string>& names, std::size_t shown) {
  if (names.size() <= shown + 1) return printable(fmt::format("{}", fmt::join(names, ", ")));
  return printable(
      fmt::format("{} and {} more", fmt::join(std::span(names).first(shown), ", "), names.size() - shown));
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void note_similar_names(std::span<const std::string> names, const std::string& kind, Notes& notes) {
  // Mostly no two are alike, which their hashes show far sooner.
  std::vector<std::uint64_t> hashes(names.size());
  std::ranges::transform(names, hashes.begin(),
                         [](const std::string& name) { return stable_hash(folded(plain_id(name))); });
  std::ranges::sort(hashes);
  if (std::ranges::adjacent_find(hashes) == hashes.end()) return;
  std::unordered_map<std::string, const std::string*> first_spelling;
  int cases_left = 5;
  int numbers_left = 1;
  for (const std::string& name : names) {
    const auto [entry, is_new] = first_spelling.try_emplace(folded(plain_id(name)), &name);
    if (is_new) continue;
    const bool is_number = !std::isnan(number_in(name)) && plain_id(name) == plain_id(*entry->second);
    if ((is_number ? numbers_left : cases_left)-- <= 0) continue;
    notes.push_back(
        {NoteKind::SimilarNames,
         fmt::format("'{}' and '{}' are taken as two {}{}", *entry->second, name, kind,
                     is_number ? "; " + spelt("numeric-ids", "true") + " joins all such pairs" : "")});
  }
}

}  // namespace hetra::jobs
