// The columns of some specifications and of one user, lined up by name.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hetra/spec.hpp"

namespace hetra::learnware {

struct ColumnAlignment {
  enum class Extent {
    User,         ///< the user's columns that some specification knows
    Overlapping,  ///< also any other that two of them know
  };

  /// The columns that one specification knows: its own, and every level of its categories.
  struct Member {
    std::vector<Index> known;    ///< rising, so the user's come first
    std::vector<Index> sources;  ///< for each, its place in the specification; -1 for a level that is zero
    Index shared = 0;            ///< how many are the user's

    [[nodiscard]] std::span<const Index> shared_columns() const { return std::span(known).first(shared); }
  };

  ColumnAlignment(std::span<const Spec* const> specs, std::span<const std::string> columns,
                  std::span<const std::string> categories, Extent extent);

  [[nodiscard]] Index width() const { return std::ssize(names); }
  [[nodiscard]] std::span<const std::string> user_names() const {
    return std::span(names).first(user_columns);
  }

  std::vector<std::string> names;  ///< the user's, and then the others, each sorted
  Index user_columns = 0;          ///< how many are the user's
  std::vector<Member> members;
};

}  // namespace hetra::learnware
