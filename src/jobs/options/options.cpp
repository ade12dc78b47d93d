#include "jobs/options/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <set>
#include <sstream>

#include "hetra/spelling.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

using Type = Option::Type;

[[noreturn]] void reject(const std::string& name, std::string_view expected, const std::string& value) {
  throw InvalidArgument(fmt::format("the option '{}' takes {}, not '{}'", spelt(name), expected, value));
}

/// Decimal only, so that 010 is ten and -1 cannot wrap around.
template <class Number>
std::optional<Number> parsed(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

template <class Number, class Target>
Option numeric(const std::string& name, Target& target, std::string help) {
  constexpr bool kIsWhole = std::is_integral_v<Number>;
  const std::optional<Number> usual = target;
  return {name, kIsWhole ? Type::Integer : Type::Number, std::move(help),
          usual ? fmt::format("{}", *usual) : "", [name, &target](const std::string& value) {
            const auto number = parsed<Number>(value);
            if (!number)
              reject(name, kIsWhole ? "a number that is whole and in range" : "a number in range", value);
            target = *number;  // NOLINT(bugprone-optional-value-conversion): only some targets are optional
          }};
}

void set_word(const Option& option, const std::string& value) {
  const std::string word = lower_case(value);
  if (std::ranges::count(option.words, word) == 0)
    reject(option.name, fmt::format("{}", fmt::join(option.words, " or ")), value);
  option.set(word);
}

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text.erase(0, text.find_first_not_of(" \t\r\n"));
}

/// What follows an equals sign.
std::string read_value(std::istream& text, const std::string& name) {
  std::string value;
  const int first = text.peek();
  if (first == '"' || first == '\'') {
    if (!(text >> std::quoted(value, static_cast<char>(first))))
      throw InvalidArgument(fmt::format("the quote after '{}=' is never closed", name));
  } else if (first != EOF && std::isspace(first) == 0) {
    text >> value;
  }
  return value;
}

}  // namespace

std::vector<std::string> list_entries(const std::string& list) {
  std::vector<std::string> found;
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (!trimmed(entry).empty()) found.push_back(trimmed(entry));
  }
  return found;
}

Given Given::parse(const char* text) {
  Given given;
  std::istringstream rest(text != nullptr ? text : "");
  for (std::string name; std::getline(rest >> std::ws, name, '=');) {
    const std::size_t blank = name.find_first_of(" \t\r\n");
    if (rest.eof() || blank != std::string::npos)
      throw InvalidArgument(fmt::format("an option is name=value, not '{}'", name.substr(0, blank)));
    given.values.emplace_back(name, read_value(rest, name));
  }
  return given;
}

Option& Options::add(const std::string& name, bool& target, std::string help) {
  Option& option = add(name, target, {{"false", false}, {"true", true}}, std::move(help));
  option.type = Type::Flag;
  return option;
}

Option& Options::add(const std::string& name, int& target, std::string help) {
  return add(numeric<int>(name, target, std::move(help)));
}

Option& Options::add(const std::string& name, Index& target, std::string help) {
  return add(numeric<Index>(name, target, std::move(help)));
}

Option& Options::add(const std::string& name, std::uint64_t& target, std::string help) {
  return add(numeric<std::uint64_t>(name, target, std::move(help)));
}

Option& Options::add(const std::string& name, double& target, std::string help) {
  return add(numeric<double>(name, target, std::move(help)));
}

Option& Options::add(const std::string& name, std::optional<int>& target, std::string help) {
  return add(numeric<int>(name, target, std::move(help)));
}

Option& Options::add(const std::string& name, std::optional<double>& target, std::string help) {
  return add(numeric<double>(name, target, std::move(help)));
}

Option& Options::add(const std::string& name, std::string& target, std::string help) {
  return add(
      {name, Type::Text, std::move(help), target, [&target](const std::string& value) { target = value; }});
}

Option& Options::add(const std::string& name, std::vector<std::string>& target, std::string help) {
  return add({name, Type::Texts, std::move(help), "",
              [&target](const std::string& value) { target.push_back(value); }});
}

Option& Options::add(const std::string& name, std::map<std::string, double>& target, std::string help) {
  return add({name, Type::Weights, std::move(help), "", [name, &target](const std::string& value) {
                const std::size_t sign = value.rfind('=');
                const auto weight = parsed<double>(value.substr(sign + 1));
                if (sign == std::string::npos || !weight) reject(name, "COLUMN=WEIGHT", value);
                target[value.substr(0, sign)] = *weight;
              }});
}

Option& Options::add_pairs(const std::string& name, const std::string& form,
                           std::function<void(std::string, std::string)> add_pair, std::string help) {
  Option& option = add({name, Type::Pairs, std::move(help), "",
                        [name, form, add_pair = std::move(add_pair)](const std::string& value) {
                          const std::size_t sign = value.find('=');
                          const std::string left = trimmed(value.substr(0, sign));
                          const std::string right =
                              sign == std::string::npos ? "" : trimmed(value.substr(sign + 1));
                          if (left.empty() || right.empty()) reject(name, form, value);
                          add_pair(left, right);
                        }});
  option.form = form;
  return option;
}

Option& Options::add_lists(const std::string& name, const std::string& form,
                           std::map<std::string, std::vector<std::string>>& target, std::string help) {
  const auto add_list = [&target](const std::string& key, const std::string& list) {
    std::ranges::move(list_entries(list), std::back_inserter(target[key]));
  };
  return add_pairs(name, form, add_list, std::move(help));
}

Option& Options::add_columns(const std::string& name, std::vector<std::string>& target, std::string help) {
  Option& option = add(name, target, std::move(help));
  option.type = Type::Columns;
  return option;
}

std::string as_flag(std::string_view option, std::string_view value) {
  std::string text = std::string("--").append(option);
  if (value.empty() || value == "true") return text;
  const char* quote = value.find_first_of(" ()") == std::string_view::npos ? "" : "'";
  return text.append(" ").append(quote).append(value).append(quote);
}

void Options::recording(Given& record, const std::function<void()>& declare) {
  const std::size_t first = list_.size();
  declare();
  record.has_comma_lists = false;
  for (Option& option : std::span(list_).subspan(first)) {
    option.set = [&record, name = option.name, set = std::move(option.set)](const std::string& value) {
      set(value);
      record.values.emplace_back(name, value);
    };
  }
}

void Options::add_seed(std::uint64_t& seed) { add("seed", seed, "Seed of the random numbers"); }

void Options::add_reading(io::TableOptions& tables) {
  add("encoding", tables.encoding, "The tables' encoding, such as windows-1252 or utf-16; by default UTF-8");
  add("na", tables.missing,
      "A spelling of missing values; those given, and the empty cell, are then the only ones");
  add("decimal", tables.decimal_mark, Words<char>{{".", '.'}, {",", ','}},
      "The decimal mark; the other mark, or a space, may then group thousands");
  using enum io::DateOrder;
  add("date-order", tables.date_order,
      {{"auto", Auto}, {"dmy", DayFirst}, {"mdy", MonthFirst}, {"ymd", YearFirst}},
      "The order of day, month and year in dates such as 01/02/20");
  add("numeric-ids", tables.numeric_ids, "Names that spell one number, such as 1 and 1.0, are one name");
  add("spellings", tables.spellings,
      {{"auto", io::SpellingRule::Auto}, {"join", io::SpellingRule::Join}, {"keep", io::SpellingRule::Keep}},
      "Whether names that differ only in case or spacing are one; auto stops where they may be two");
  add("keep-totals", tables.keeps_totals, "Rows that look like totals are data");
  add("sheet", tables.sheet,
      "The sheet of a workbook, by default the first visible one; or a transport file's data set");
  add("fractions", tables.reads_fractions, "A workbook's number that is shown as 4.5% is 0.045, and not 4.5");
}

const Option* Options::find(std::string name) const {
  std::ranges::replace(name, '_', '-');
  const auto found = std::ranges::find(list_, lower_case(name), &Option::name);
  return found != list_.end() ? &*found : nullptr;
}

void Options::set(const Given& given) const {
  std::set<const Option*> seen;
  for (const auto& [name, value] : given.values) {
    const Option* option = find(name);
    if (option == nullptr) {
      std::vector<std::string> known;
      known.reserve(list_.size());
      for (const Option& each : list_) known.push_back(spelt(each.name));
      throw InvalidArgument(
          fmt::format("there is no option '{}'; this call has {}", name, fmt::join(known, ", ")));
    }
    seen.insert(option);
    if (!option->words.empty()) {
      set_word(*option, value);
    } else if (option->type == Type::Columns && given.has_comma_lists) {
      for (const std::string& entry : list_entries(value)) option->set(entry);
    } else {
      option->set(value);
    }
  }
  for (const Option& option : list_) {
    if (option.is_required && !seen.contains(&option))
      throw InvalidArgument(fmt::format("the option '{}' is required", spelt(option.name)));
  }
}

}  // namespace hetra::jobs
