// What the readers refuse. docs/formats.md lists these.
#pragma once

#include <cstddef>

namespace hetra::io {

/// Of a category. Each level is a column or a term, and a domain's summary grows with the square of those.
constexpr std::size_t kMostLevels = 200;

}  // namespace hetra::io
