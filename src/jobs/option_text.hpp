#pragma once

#include <charconv>
#include <map>
#include <optional>
#include <string>

#include "hetra/context.hpp"

namespace hetra::jobs {

/// "name=value name=value", with the command line's names. Each `read` leaves its target alone unless the
/// name is given.
class OptionText {
 public:
  explicit OptionText(const char* text);

  template <class Number>
  void read(const std::string& name, Number& target) {
    const auto value = take(name);
    if (!value) return;
    const auto [end, error] = std::from_chars(value->data(), value->data() + value->size(), target);
    if (error != std::errc() || end != value->data() + value->size())
      reject(name, *value, "a number in range");
  }

  template <class Number>
  void read(const std::string& name, std::optional<Number>& target) {
    if (given_.contains(name)) target.emplace();
    Number unused{};
    read(name, target ? *target : unused);
  }

  template <class Value>
  void read(const std::string& name, Value& target, const std::map<std::string, Value>& words) {
    const auto value = take(name);
    if (!value) return;
    std::string allowed;
    for (const auto& entry : words) allowed.append(allowed.empty() ? "" : " or ").append(entry.first);
    if (!words.contains(*value)) reject(name, *value, allowed);
    target = words.at(*value);
  }

  void read(const std::string& name, bool& target) { read(name, target, {{"false", false}, {"true", true}}); }

  /// Throws if a name was given that nothing has read.
  void finish() const;

 private:
  std::optional<std::string> take(const std::string& name);
  [[noreturn]] static void reject(const std::string& name, const std::string& value,
                                  const std::string& expected);

  std::map<std::string, std::string> given_;
  std::string known_;
};

void read_context_options(OptionText text, ContextOptions& options);

}  // namespace hetra::jobs
