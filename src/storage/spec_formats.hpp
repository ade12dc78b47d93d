// Specifications in files and inside a market. `source` names the text in messages.
#pragma once

#include <string>
#include <string_view>

#include "hetra/spec.hpp"

namespace hetra::io {

/// A line of JSON with the names and sizes, and then the numbers as they are in memory. It reads about
/// twenty times as fast as JSON.
std::string pack_spec(const learnware::Spec& spec);

/// Takes that or plain JSON, which version 3 of a market allows for a learnware that it has taken over.
learnware::Spec unpack_spec(std::string_view bytes, std::string_view source);

}  // namespace hetra::io
