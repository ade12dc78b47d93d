// A JSON document's last key, with the CRC-32 of all that comes before it but the line breaks. A document
// that another program has laid out again counts as having none.
#pragma once

#include <fmt/core.h>
#include <zlib.h>

#include "hetra/error.hpp"

namespace hetra::io {

class Seal {
 public:
  /// The next piece of the document.
  void add(std::string_view text) {
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(text.size(), line.size() + 1));
      if (line.ends_with('\r')) line.remove_suffix(1);
      crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(line.data()), line.size());
    }
  }

  /// In place of the document's closing brace.
  [[nodiscard]] std::string ending() const { return fmt::format("{}{:08x}\"}}", kStart, crc_); }

  /// Takes the next piece, which ends with a whole line. If that closes the document with a checksum, it
  /// returns true, or throws a DataError.
  bool verifies(std::string_view text) {
    const std::string_view line = text.substr(0, text.find_last_not_of("\r\n") + 1);
    const std::size_t start = line.size() - std::min(line.size(), kStart.size() + 10);
    const bool is_last = line.substr(start).starts_with(kStart);
    add(is_last ? line.substr(0, start) : text);
    if (is_last && line.substr(start) != ending())
      throw DataError(
          "it is damaged, or has been edited; to use an edited one, delete its last key, \"checksum\"");
    return is_last;
  }

 private:
  static constexpr std::string_view kStart = R"(,"checksum":")";

  uLong crc_ = 0;
};

}  // namespace hetra::io
