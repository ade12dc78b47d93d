// Each job has a struct of settings, whose `declare` lists its options: name, type, default and help. That is
// the only list. A front end turns its own arguments into `Given`, and learns what there is from `Options`.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hetra/io/table_reader.hpp"

namespace hetra::jobs {

struct Option {
  enum class Type {
    Flag,
    Integer,
    Number,
    Word,  ///< one of `words`, in any letter case
    Text,
    Texts,    ///< may be given several times
    Columns,  ///< likewise, and where it is typed as text, as a list with commas
    Weights,  ///< COLUMN=WEIGHT, several times
    Pairs,    ///< NAME=TEXT, several times
  };

  std::string name;  ///< with hyphens
  Type type;
  std::string help;
  std::string usual;  ///< the default as text; empty if there is none to show
  std::function<void(const std::string& value)> set;
  std::vector<std::string> words;
  bool is_required = false;
  std::string form;  ///< of its value in the help, if the type does not say
};

/// Names and values, as a user gave them.
struct Given {
  std::vector<std::pair<std::string, std::string>> values;
  bool has_comma_lists = true;

  /// From `size=20 description="two words"`. Within double or single quotes a backslash protects the next
  /// character. Null is no options.
  static Given parse(const char* text);
};

/// A `Speller` for the command line.
std::string as_flag(std::string_view option, std::string_view value);

/// The entries of "a, b,c".
std::vector<std::string> list_entries(const std::string& list);

template <class Value>
using Words = std::map<std::string, Value>;

/// Options that write into their targets, whose present values are the defaults.
class Options {
 public:
  Option& add(const std::string& name, bool& target, std::string help);
  Option& add(const std::string& name, int& target, std::string help);
  Option& add(const std::string& name, Index& target, std::string help);
  Option& add(const std::string& name, std::uint64_t& target, std::string help);
  Option& add(const std::string& name, double& target, std::string help);
  Option& add(const std::string& name, std::optional<int>& target, std::string help);
  Option& add(const std::string& name, std::optional<double>& target, std::string help);
  Option& add(const std::string& name, std::string& target, std::string help);
  Option& add(const std::string& name, std::vector<std::string>& target, std::string help);
  Option& add(const std::string& name, std::map<std::string, double>& target, std::string help);
  /// `form` shows a pair in messages and in the help, such as "COL=UNIT".
  Option& add_pairs(const std::string& name, const std::string& form,
                    std::function<void(std::string, std::string)> add_pair, std::string help);
  /// Pairs whose text is a list with commas. A name's lists add up.
  Option& add_lists(const std::string& name, const std::string& form,
                    std::map<std::string, std::vector<std::string>>& target, std::string help);
  Option& add_columns(const std::string& name, std::vector<std::string>& target, std::string help);

  template <class Value>
  Option& add(const std::string& name, Value& target, const Words<Value>& words, std::string help) {
    Option& option = add({name, Option::Type::Word, std::move(help), "",
                          [&target, words](const std::string& word) { target = words.at(word); }});
    for (const auto& [word, meaning] : words) {
      option.words.push_back(word);
      if (meaning == target) option.usual = word;
    }
    return option;
  }

  // Those that several jobs have.
  void add_seed(std::uint64_t& seed);
  void add_reading(io::TableOptions& tables);

  /// Declares options that also add what they are given to `record`, so that a server can be given the same.
  void recording(Given& record, const std::function<void()>& declare);

  [[nodiscard]] const std::vector<Option>& list() const { return list_; }
  /// Null if there is none. Letter case does not matter, and an underscore stands for a hyphen.
  [[nodiscard]] const Option* find(std::string name) const;
  /// An unknown name, a value of the wrong type or a required option's absence is an InvalidArgument.
  void set(const Given& given) const;

 private:
  Option& add(Option option) { return list_.emplace_back(std::move(option)); }

  std::vector<Option> list_;
};

/// For a job without options of its own.
struct NoSettings {
  void declare(Options& /*options*/) {}
  void validate() const {}
};

/// For the names, types and defaults alone.
template <class Settings>
const Options& options_of() {
  static Settings defaults;
  static const Options declared = [] {
    Options options;
    defaults.declare(options);
    return options;
  }();
  return declared;
}

template <class Settings>
Settings read_settings(const Given& given) {
  Settings settings;
  Options options;
  settings.declare(options);
  options.set(given);
  settings.validate();
  return settings;
}

template <class Value>
std::string word_for(Value value, const Words<Value>& words) {
  for (const auto& [word, meaning] : words) {
    if (meaning == value) return word;
  }
  return {};
}

}  // namespace hetra::jobs
