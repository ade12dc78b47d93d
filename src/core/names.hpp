#pragma once

#include <string>

namespace hetra {

/// Of ASCII letters alone, so that the locale does not matter.
inline std::string lower_case(std::string name) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return name;
}

}  // namespace hetra
