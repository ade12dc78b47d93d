#pragma once

#include <string_view>

namespace hetra::io {

constexpr std::string_view kNotUtf8 =
    "not UTF-8; give the file's encoding, as in --encoding windows-1252 or utf-16";

bool is_utf8(std::string_view text);

}  // namespace hetra::io
