#pragma once

#include "hetra/io/regression.hpp"
#include "tables/parsing/spellings.hpp"

namespace hetra::io {

/// These grouping columns and the design's variables, any of which may turn out to be a category.
std::vector<std::string> named_columns(const Design& design, std::vector<std::string> groups);

/// The spellings of a regression's ids and levels, which all its tables share.
class ColumnSpellings {
 public:
  /// The names of a fitted model come first.
  void know(const Design& design, const diffs::Model& model);
  void join(TableReader& reader, std::span<const std::string> columns);
  /// Each rank has joined the spellings in its own tables. Collective.
  void require_agreement(Communicator& ranks, std::span<const std::string> columns,
                         const TableOptions& options);

 private:
  const std::shared_ptr<Spellings>& of(const std::string& column);

  std::map<std::string, std::shared_ptr<Spellings>> of_;  ///< by the design's name for the column
};

}  // namespace hetra::io
