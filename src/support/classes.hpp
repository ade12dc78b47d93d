#pragma once

#include <fmt/core.h>

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "hetra/error.hpp"

namespace hetra {

struct NumberedClasses {
  std::vector<std::string> classes;  ///< as they first appear
  std::vector<double> places;        ///< of each label among them
};

/// The targets of a classifier.
inline NumberedClasses number_classes(std::span<const std::string> labels) {
  // Training takes a machine for each pair of classes, or a forest for each class.
  constexpr std::size_t kMostClasses = 1000;
  std::unordered_map<std::string, double> place_of;
  NumberedClasses numbered;
  for (const std::string& label : labels) {
    const auto [entry, is_new] = place_of.try_emplace(label, static_cast<double>(numbered.classes.size()));
    if (is_new) numbered.classes.push_back(label);
    numbered.places.push_back(entry->second);
  }
  if (numbered.classes.size() == 1)
    throw DataError(fmt::format("every row has the class '{}'; a classifier needs two", labels[0]));
  if (numbered.classes.size() > kMostClasses) {
    throw DataError(fmt::format("the target has {} classes; a classifier takes at most {}",
                                numbered.classes.size(), kMostClasses));
  }
  return numbered;
}

}  // namespace hetra
