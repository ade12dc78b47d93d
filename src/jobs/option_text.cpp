#include "jobs/option_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "core/names.hpp"
#include "jobs/words.hpp"

namespace hetra::jobs {

OptionText::OptionText(const char* text) {
  std::istringstream words(lower_case(text != nullptr ? text : ""));
  for (std::string word; words >> word;) {
    const std::size_t sign = word.find('=');
    if (sign == std::string::npos)
      throw InvalidArgument(fmt::format("an option is name=value, not '{}'", word));
    std::string name = word.substr(0, sign);
    std::replace(name.begin(), name.end(), '_', '-');
    given_[name] = word.substr(sign + 1);
  }
}

std::optional<std::string> OptionText::take(const std::string& name) {
  known_.append(known_.empty() ? "" : ", ").append(name);
  auto entry = given_.extract(name);
  if (entry.empty()) return std::nullopt;
  return std::move(entry.mapped());
}

void OptionText::finish() const {
  if (!given_.empty())
    throw InvalidArgument(
        fmt::format("there is no option '{}'; this call has {}", given_.begin()->first, known_));
}

void OptionText::reject(const std::string& name, const std::string& value, const std::string& expected) {
  throw InvalidArgument(fmt::format("the option '{}' takes {}, not '{}'", name, expected, value));
}

void read_context_options(OptionText text, ContextOptions& options) {
  text.read("device", options.device, words::kDevices);
  text.read("threads", options.threads);
  text.read("gpu", options.gpu);
  text.read("memory-budget", options.memory_budget);
  text.finish();
  options.validate();
}

}  // namespace hetra::jobs
