// How messages name an option: "--max-subgroups 1" on the command line, and "max_subgroups=1" in Python.
#pragma once

#include <string>
#include <string_view>

#include "hetra/error.hpp"

namespace hetra {

/// Gets an option's name with hyphens, and a value for it that may be empty.
using Speller = std::string (*)(std::string_view option, std::string_view value);

/// While it lives, the messages that this thread makes spell options in this way. It is for front ends.
class HETRA_API Spelling {
 public:
  explicit Spelling(Speller speller);
  Spelling(const Spelling&) = delete;
  Spelling& operator=(const Spelling&) = delete;
  ~Spelling();

  /// This thread's, for a thread that works on its behalf.
  static Speller current();

 private:
  Speller former_;
};

/// In the current spelling, which is by default that of C++.
HETRA_API std::string spelt(std::string_view option, std::string_view value = {});

}  // namespace hetra
