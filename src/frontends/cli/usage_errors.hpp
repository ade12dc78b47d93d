#pragma once

#include <string>

namespace CLI {
class App;
}

namespace hetra::cli {

/// The message for a command line that CLI11 has refused with this complaint. An unknown command or option
/// comes first, with the nearest name, since it is mostly the cause of all else.
std::string explain_mistake(const CLI::App& root, const std::string& complaint);

}  // namespace hetra::cli
