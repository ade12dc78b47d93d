#pragma once

#include <string>

namespace CLI {
class App;
}

namespace hetra::cli {

/// The manual's page of all commands and options, in Markdown.
std::string options_reference(const CLI::App& program);

}  // namespace hetra::cli
