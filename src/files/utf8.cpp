#include "files/utf8.hpp"

#include "hetra/spelling.hpp"
#include "support/unicode.hpp"

namespace hetra::io {

bool is_utf8(std::string_view text) {
  if (is_ascii(text)) return true;
  while (!text.empty()) {
    if (take_character(text) < 0) return false;
  }
  return true;
}

std::string not_utf8() {
  return "not UTF-8; give the file's encoding, as in " + spelt("encoding", "windows-1252") + " or utf-16";
}

}  // namespace hetra::io
