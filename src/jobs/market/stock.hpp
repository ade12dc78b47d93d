// A market's learnwares in memory, without their models. Each is shared by all that list it, so a server can
// follow a change to a large market without copying the rest.
#pragma once

#include <functional>

#include "hetra/io/market_file.hpp"

namespace hetra::jobs {

using Learnwares = std::vector<learnware::Learnware>;

struct Stocked {
  explicit Stocked(io::Entry stored);
  /// A donor, or one whose model exists only in this process.
  explicit Stocked(learnware::Learnware given);

  learnware::Learnware learnware;
  io::Entry entry;  ///< without what the learnware has taken
  learnware::Sieve::Profile profile;
};

/// The stored learnwares by name, then any donors, and then any others.
using Stock = std::vector<std::shared_ptr<const Stocked>>;

Stock stock_of(io::Catalogue catalogue);

/// Of stored learnwares alone: those with these names give way to the entries.
Stock with_changes(const Stock& before, std::span<const std::string> names, std::vector<io::Entry> entries);

/// Learnwares with the same columns, categories and units. A large market has few such kinds.
struct Layout {
  const learnware::Spec* spec;  ///< of the first of them
  Index count = 0;
};

/// The stock must outlive them.
std::vector<Layout> layouts_of(const Stock& stock);

/// Donors stay only beside a learnware.
Stock chosen_from(const Stock& stock, const std::function<bool(const Stocked&)>& is_chosen);

}  // namespace hetra::jobs
