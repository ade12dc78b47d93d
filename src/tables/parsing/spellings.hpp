// Ids and levels that differ only in letter case, spacing or Unicode's form are one name.
#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "hetra/communicator.hpp"
#include "hetra/io/table_options.hpp"
#include "hetra/note.hpp"

namespace hetra::io {

/// Of two spellings with one `name_key` in one table: empty if they are one name. Where they may be different
/// things, as the genotypes AA and Aa or the ids 01 and 1 are, it says so and names the flags.
std::string doubt_about(std::string_view first, std::string_view second, const TableOptions& options);

/// For names that were read apart, by several ranks or sites, and can no longer be joined. Throws a DataError
/// if two have one `name_key`. Collective.
void require_one_spelling(Communicator& ranks, std::span<const std::string> names, std::string_view column,
                          const TableOptions& options);

/// The names of one column, in one file or several.
class Spellings {
 public:
  /// A name that a model has. It stands for itself, and for its other spellings unless the model has several.
  void know(const std::string& name);
  /// Replaces a spelling by the model's, or else by the first that was met. Returns any `doubt_about` the
  /// two.
  std::string respell(std::string& spelling, const TableOptions& options);
  /// One for each name that was met.
  [[nodiscard]] std::vector<std::string> names() const;
  void add_note(const std::string& column, Notes& notes) const;

 private:
  // By the hash of the key, since the keys of a million ids would double the memory.
  std::unordered_multimap<std::size_t, std::string> known_;
  std::unordered_map<std::size_t, std::string> met_;
  std::pair<std::string, std::string> first_joined_;
};

}  // namespace hetra::io
