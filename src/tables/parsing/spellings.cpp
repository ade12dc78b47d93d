#include "tables/parsing/spellings.hpp"

#include <fmt/format.h>

#include "hetra/spelling.hpp"
#include "support/hash.hpp"
#include "support/names.hpp"
#include "support/packet.hpp"

namespace hetra::io {
namespace {

std::size_t key_hash(std::string_view name) { return stable_hash(name_key(name)); }

std::vector<std::string> words_in(std::string_view name) {
  std::vector<std::string> words(1);
  for (const char byte : name) {
    if (!is_space(byte)) words.back() += byte;
    if (is_space(byte) && !words.back().empty()) words.emplace_back();
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// Whether it has a word of three letters, and writes each in small letters, in capitals or with a first
/// capital. The case of any other name may be all that tells it from another.
bool is_written_as_words(std::string_view name) {
  Index letters = 0;
  Index capitals = 0;
  Index longest = 0;
  while (!name.empty()) {
    const auto category = utf8proc_category(take_character(name));
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LO) {
      letters = capitals = 0;
      continue;
    }
    const bool is_capital = category == UTF8PROC_CATEGORY_LU;
    if (is_capital ? capitals < letters : capitals > 1) return false;
    capitals += static_cast<Index>(is_capital);
    longest = std::max(longest, ++letters);
  }
  return longest >= 3;
}

/// 1 and 1.0 are what one program and another make of a whole number.
std::string_view without_zero_fraction(std::string_view number) {
  const std::size_t last = number.find_last_not_of('0');
  return last != std::string_view::npos && number[last] == '.' ? number.substr(0, last) : number;
}

bool may_differ(const std::string& first, const std::string& second) {
  const auto own = words_in(first);
  const auto other = words_in(second);
  // A BC and AB C
  if (own.size() > 1 && other.size() > 1 && !std::ranges::equal(own, other, {}, folded, folded)) return true;
  if (without_spaces(first) == without_spaces(second)) return false;
  if (first.size() > 1 && truth_of(first)) return false;
  return !is_written_as_words(first) || !is_written_as_words(second);
}

}  // namespace

std::string doubt_about(std::string_view first, std::string_view second, const TableOptions& options) {
  if (options.spellings == SpellingRule::Join) return "";
  const std::string own = folded(std::string(first));
  const std::string other = folded(std::string(second));
  const bool are_numbers = own != other;
  if (are_numbers ? options.numeric_ids || without_zero_fraction(own) == without_zero_fraction(other)
                  : !may_differ(compatible(std::string(first)), compatible(std::string(second))))
    return "";
  return fmt::format(
      "'{:.60}' and '{:.60}' may be one name or two; give {} to join such pairs, or {} to keep them apart",
      first, second, are_numbers ? spelt("numeric-ids", "true") : spelt("spellings", "join"),
      spelt("spellings", "keep"));
}

void require_one_spelling(Communicator& ranks, std::span<const std::string> names, std::string_view column,
                          const TableOptions& options) {
  if (options.spellings == SpellingRule::Keep) return;
  std::vector<std::string> packets(ranks.size());
  for (const std::string& name : names) pack(packets[key_hash(name) % packets.size()], name);
  std::unordered_map<std::string, std::string> first_of;
  for (const std::string& packet : ranks.exchange(std::move(packets))) {
    for (Unpacker from(packet); from.has_more();) {
      const auto name = from.take<std::string>();
      const std::string& first = first_of.try_emplace(name_key(name), name).first->second;
      if (first == name) continue;
      throw DataError(
          fmt::format("column '{}': '{:.60}' and '{:.60}' were read apart, by two ranks or into files of "
                      "sums, and may be one "
                      "name; spell them alike, or give {} if they are two",
                      column, first, name, spelt("spellings", "keep")));
    }
  }
}

void Spellings::know(const std::string& name) {
  const std::size_t key = key_hash(name);
  const auto [begin, end] = known_.equal_range(key);
  const std::string own = composed(name);
  if (std::none_of(begin, end, [&](const auto& entry) { return entry.second == own; }))
    known_.emplace(key, own);
}

std::string Spellings::respell(std::string& spelling, const TableOptions& options) {
  const std::size_t key = key_hash(spelling);
  const auto [begin, end] = known_.equal_range(key);
  if (std::distance(begin, end) > 1) return "";
  const std::string& first = met_.try_emplace(key, spelling).first->second;
  const std::string& name = begin != end ? begin->second : first;
  if ((first == spelling && name == spelling) || name_key(name) != name_key(spelling)) return "";
  if (std::string doubt = first == spelling ? "" : doubt_about(first, spelling, options); !doubt.empty())
    return doubt;
  if (first_joined_.first.empty() && name != spelling) first_joined_ = {spelling, name};
  spelling = name;
  return "";
}

std::vector<std::string> Spellings::names() const {
  std::vector<std::string> all;
  all.reserve(met_.size());
  for (const auto& entry : met_) all.push_back(entry.second);
  return all;
}

void Spellings::add_note(const std::string& column, Notes& notes) const {
  if (first_joined_.first.empty()) return;
  notes.add(NoteKind::SimilarNames,
            fmt::format("in '{}', '{:.60}' is taken as '{:.60}'; {} keeps such spellings apart", column,
                        first_joined_.first, first_joined_.second, spelt("spellings", "keep")));
}

}  // namespace hetra::io
