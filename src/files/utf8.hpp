#pragma once

#include <string>
#include <string_view>

namespace hetra::io {

bool is_utf8(std::string_view text);

/// The end of a complaint about text that is not.
std::string not_utf8();

}  // namespace hetra::io
