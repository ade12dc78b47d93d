#include "files/utf8.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"

namespace hetra::io {

bool is_utf8(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; })) return true;
  // Names end up in JSON, so its writer is the judge.
  try {
    return !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

std::string not_utf8() {
  return "not UTF-8; give the file's encoding, as in " + spelt("encoding", "windows-1252") + " or utf-16";
}

}  // namespace hetra::io
