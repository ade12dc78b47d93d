// Users' text, for comparing and for showing.
#pragma once

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

namespace hetra {

inline bool is_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; });
}

/// Takes the first character off the text. A byte that starts none gives -1.
inline int take_character(std::string_view& text) {
  utf8proc_int32_t character = -1;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
  text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  return character;
}

inline std::string character_text(int character) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(character, bytes.data())};
}

/// Composed, and with these further options of utf8proc. What is not UTF-8 stays as it is.
inline std::string normalised(std::string text, int options) {
  if (is_ascii(text)) return text;
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                 &mapped, utf8proc_option_t(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, std::free);
  return size < 0 ? std::move(text) : std::string(mapped, mapped + size);
}

/// In Unicode's composed form, NFC.
inline std::string composed(std::string text) { return normalised(std::move(text), 0); }

/// In its compatibility form, NFKC, and without the characters that cannot be seen.
inline std::string compatible(std::string text, bool folds_case = false) {
  return normalised(std::move(text),
                    UTF8PROC_COMPAT | UTF8PROC_IGNORE | (folds_case ? UTF8PROC_CASEFOLD : 0));
}

/// Whether a terminal would obey it: a control character, or one that reorders the rest of the line.
inline bool is_control(int character) {
  return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
         (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

enum class Lines { Escaped, Kept };

/// With control characters spelt as JSON spells them, such as \u001b, and stray bytes such as \xe9.
inline std::string printable(std::string_view text, Lines lines = Lines::Escaped) {
  const auto is_plain = [lines](unsigned char byte) {
    return (byte >= 0x20 && byte < 0x7F) || (byte == '\n' && lines == Lines::Kept);
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    const std::string_view before = text;
    const int character = take_character(text);
    if (character < 0) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(before[0]));
    } else if (is_control(character) && (character != '\n' || lines == Lines::Escaped)) {
      shown += fmt::format("\\u{:04x}", character);
    } else {
      shown += before.substr(0, before.size() - text.size());
    }
  }
  return shown;
}

}  // namespace hetra
