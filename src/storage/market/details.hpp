// What a market keeps about a learnware besides its specification and model, as one JSON object.
#pragma once

#include "hetra/io/market_file.hpp"

namespace hetra::io {

std::string details_text(const Details& details);
Details read_details(std::string_view text, std::string_view source);

}  // namespace hetra::io
