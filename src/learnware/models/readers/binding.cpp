#include "learnware/models/readers/binding.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "hetra/spelling.hpp"
#include "learnware/models/readers/level_lists.hpp"
#include "storage/json.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

using Kind = ModelInput::Kind;
using Texts = std::vector<std::string>;

/// Converters replace punctuation, and encoders join a level to its column in their own ways: "Sepal_Length"
/// stands for "Sepal.Length", and "soil_clay" or "soilclay" for "soil=clay".
class Spellings {
 public:
  explicit Spellings(const SpecColumns& spec) : spec_(spec) {
    for (const Names names : {spec.columns, spec.categories}) {
      for (const std::string& name : names) {
        exact_.insert(name);
        by_case_.emplace(folded(name), name);
        by_letters_.emplace(letters_of(name), name);
        by_underscores_.emplace(underscored(name), name);
      }
    }
  }

  /// The specification's name for an input, or else the input's own.
  [[nodiscard]] std::string of(const std::string& name) const {
    if (exact_.contains(name) || match_categories({&name, 1}, spec_.categories)[0] >= 0) return name;
    for (const auto& [known, key] : {std::pair(&by_case_, folded(name)),
                                     {&by_underscores_, underscored(name)},
                                     {&by_letters_, letters_of(name)}}) {
      if (known->count(key) == 1) return known->find(key)->second;
    }
    // A level that was too rare for the specification.
    std::string found = name;
    std::size_t longest = 0;
    for (const std::string& category : spec_.partial_categories) {
      if (category.size() < longest || !underscored(name).starts_with(underscored(category) + "_")) continue;
      longest = category.size();
      found = category + "=" + name.substr(longest + 1);
    }
    return found;
  }

 private:
  static std::string underscored(std::string name) {
    std::ranges::replace_if(name, is_punctuation, '_');
    return folded(std::move(name));
  }

  const SpecColumns& spec_;
  std::set<std::string> exact_;
  std::multimap<std::string, std::string> by_case_, by_underscores_, by_letters_;
};

bool are_numbers(Names levels) {
  return std::ranges::none_of(levels, [](const std::string& level) { return std::isnan(number_in(level)); });
}

/// The specification's name for each input.
Texts input_names(const RawModel& raw, const ModelOptions& options, const SpecColumns& spec) {
  const Spellings spellings(spec);
  Texts names = options.inputs;
  for (const ModelInput& input : raw.inputs) {
    if (options.inputs.empty() && !input.name.empty()) names.push_back(input.name);
  }
  for (std::string& name : names) name = spellings.of(name);
  if (names.size() == raw.inputs.size()) return names;
  if (!options.inputs.empty()) {
    if (Texts columns = spec.expanded(names); columns.size() == raw.inputs.size()) return columns;
    throw DataError(fmt::format("it takes {} inputs, and {} names {} with the categories' levels",
                                raw.inputs.size(), spelt("inputs"), spec.expanded(names).size()));
  }

  if (spec.columns.empty()) throw DataError(kNoNames);
  const auto is_number = [](const ModelInput& input) { return input.kind == Kind::Number; };
  const bool takes_categories =
      !options.levels.empty() || !raw.level_lists.empty() || !std::ranges::all_of(raw.inputs, is_number);
  Texts sources = source_columns(spec.columns, spec.categories);
  if (takes_categories && sources.size() == raw.inputs.size()) return sources;
  if (spec.columns.size() == raw.inputs.size()) return {spec.columns.begin(), spec.columns.end()};
  throw DataError(fmt::format(
      "it takes {} inputs, and the specification has {} columns{}", raw.inputs.size(), spec.columns.size(),
      spec.categories.empty()
          ? ""
          : fmt::format(", one for each level of a category; name its inputs with {}, or its codes with {}",
                        spelt("inputs"), spelt("levels"))));
}

/// The specification's levels, and those that stand beside them in one of the model's lists: they were too
/// rare for the specification. The model's spelling is the one that counts.
Texts levels_of_text(Texts own, const std::vector<Texts>& vocabularies, ModelInput& input) {
  const Texts listed = own;
  for (const Texts& vocabulary : vocabularies) {
    const auto places = match_columns(listed, vocabulary);
    if (listed.empty() || std::ranges::count(places, -1) > 0) continue;
    for (std::size_t k = 0; k < listed.size(); ++k) own[k] = vocabulary[places[k]];
    for (const std::string& text : vocabulary) {
      if (!text.empty() && match_columns({&text, 1}, own)[0] < 0) own.push_back(text);
    }
  }
  const auto has_blank = [](const Texts& vocabulary) { return std::ranges::count(vocabulary, "") > 0; };
  input.blank = std::ranges::any_of(vocabularies, has_blank) ? Takes::IfItAnswers : Takes::No;
  return own;
}

/// The level 5 may be "5.0" in a model and "5" in a table.
void respell_numbers(Texts& levels, Names spellings) {
  for (std::string& level : levels) {
    const auto same = std::ranges::find(spellings, number_in(level), number_in);
    if (same != spellings.end() && std::ranges::count(spellings, level) == 0) level = *same;
  }
}

/// Gives an input that stands for a whole category its levels.
void choose_levels(const RawModel& raw, const SpecColumns& spec, BoundInput& bound) {
  ModelInput& input = bound.input;
  Texts own = spec.levels(input.name);
  if (input.kind == Kind::Text) {
    input.levels = levels_of_text(std::move(own), raw.vocabularies, input);
  } else if (input.levels.empty()) {
    if (input.kind == Kind::Number && !are_numbers(own)) {
      throw DataError(
          fmt::format("it takes '{}' as a number, and the specification has words there; give the "
                      "levels in the order of their codes with {}",
                      input.name, spelt("levels")));
    }
    if (input.takes_numbers && are_numbers(own)) input.kind = Kind::Number;
    // pandas and scikit-learn number levels in sorted order.
    sort_labels(own);
    input.levels = std::move(own);
    bound.has_assumed_levels = input.kind == Kind::Code;
  } else {
    respell_numbers(input.levels, own);
    if (!own.empty() && std::ranges::count(match_columns(own, input.levels), -1) == std::ssize(own)) {
      throw DataError(
          fmt::format("its levels of '{}', such as '{}', are not the specification's, such as '{}'",
                      input.name, input.levels[0], own[0]));
    }
  }
  if (input.levels.empty())
    throw DataError(fmt::format("the specification has no level of '{}'", input.name));
  std::set<std::string> spellings;
  for (const std::string& level : input.levels) {
    if (!spellings.insert(folded(level)).second)
      throw DataError(fmt::format("it has two levels '{}' of '{}' that differ at most in letter case", level,
                                  input.name));
  }
}

BoundInput bind_input(const RawModel& raw, ModelInput input, const ModelOptions& options,
                      const SpecColumns& spec) {
  for (const auto& [name, levels] : options.levels) {
    if (folded(name) != folded(input.name) || input.kind == Kind::Text) continue;
    input.kind = Kind::Code;
    input.levels = levels;
  }
  for (const auto& [name, values] : options.values) {
    if (folded(name) != folded(input.name) || input.kind != Kind::Number) continue;
    if (!are_numbers(values))
      throw DataError(fmt::format("{} takes numbers for '{}'", spelt("values"), name));
    input.levels = values;
  }
  BoundInput bound{std::move(input)};
  const std::string& name = bound.input.name;
  bound.is_category = spec.is_category(name);
  if (bound.is_category) {
    choose_levels(raw, spec, bound);
    bound.count = std::ssize(bound.input.levels);
  } else if ((bound.input.kind == Kind::Text || !are_numbers(bound.input.levels)) &&
             match_columns({&name, 1}, spec.columns)[0] >= 0) {
    throw DataError(
        fmt::format("it takes '{}' as text, and the specification has numbers there; create that with {}",
                    name, spelt("categorical", name)));
  }
  // A column of numbers may have been a category of pandas', whose codes are not its numbers.
  if (!bound.is_category && bound.input.kind == Kind::Code && bound.input.levels.empty() &&
      !bound.input.takes_numbers)
    bound.has_assumed_levels = true;
  if (match_columns({&name, 1}, options.filled)[0] >= 0) bound.input.blank = Takes::No;
  return bound;
}

Binding bind_inputs(const RawModel& raw, const ModelOptions& options, const SpecColumns& spec) {
  if (raw.inputs.empty()) throw DataError("it has no inputs");
  const Texts names = input_names(raw, options, spec);
  const auto require_input = [&](const char* option, const std::string& name) {
    if (match_columns({&name, 1}, names)[0] < 0)
      throw DataError(fmt::format("{} names '{}', which is none of its inputs", spelt(option), name));
  };
  for (const auto& entry : options.levels) require_input("levels", entry.first);
  for (const auto& entry : options.values) require_input("values", entry.first);
  for (const std::string& name : options.filled) require_input("fill", name);
  Binding binding{.is_positional = options.inputs.empty() && raw.inputs[0].name.empty()};
  std::vector<ModelInput> inputs = raw.inputs;
  for (std::size_t k = 0; k < inputs.size(); ++k) inputs[k].name = names[k];
  binding.doubtful_lists = assign_level_lists(raw.level_lists, spec, options, inputs);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    BoundInput& bound = binding.inputs.emplace_back(bind_input(raw, inputs[k], options, spec));
    inputs[k] = bound.input;
    bound.first = std::ssize(binding.open.inputs);
    if (!bound.is_category) binding.open.inputs.push_back(names[k]);
    for (Index level = 0; bound.is_category && level < bound.count; ++level)
      binding.open.inputs.push_back(names[k] + "=" + bound.input.levels[level]);
  }
  if (raw.take_levels) raw.take_levels(inputs);
  const auto is_plain = [](const BoundInput& bound) {
    return !bound.is_category && bound.input.kind == Kind::Number && bound.input.levels.empty();
  };
  const bool is_unchanged = !raw.take_levels && std::ranges::all_of(binding.inputs, is_plain) &&
                            options.class_names.empty() && options.filled.empty() && !options.missing_value;
  binding.open.model = is_unchanged ? raw.model : bound_model(raw.model, binding.inputs, options);
  return binding;
}

}  // namespace

std::pair<double, double> SpecColumns::moments(const std::string& column) const {
  const Index place = whole == nullptr ? -1 : match_columns({&column, 1}, whole->columns)[0];
  if (place < 0) return {NAN, NAN};
  double sum = 0;
  double total = 0;
  for (Index b = 0; b < whole->points.rows(); ++b) {
    const double weight = whole->support.empty() ? whole->weights[b] : static_cast<double>(whole->support[b]);
    sum += weight * whole->points(b, place);
    total += weight;
  }
  return {sum / total, whole->deviation[place]};
}

std::vector<std::string> SpecColumns::levels(const std::string& category) const {
  const Index wanted = match_columns({&category, 1}, categories)[0];
  const auto places = match_categories(columns, categories);
  Texts found;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (wanted >= 0 && places[j] == wanted) found.push_back(columns[j].substr(category.size() + 1));
  }
  return found;
}

std::vector<std::string> SpecColumns::expanded(Names names) const {
  Texts found;
  for (const std::string& name : names) {
    if (!is_category(name)) {
      found.push_back(name);
      continue;
    }
    for (const std::string& level : levels(name)) found.push_back(fmt::format("{}={}", name, level));
  }
  return found;
}

Binding bind_model(const RawModel& raw, const std::string& source, const SpecColumns& spec,
                   const ModelOptions& options) {
  return naming_source(source, "model", [&] { return bind_inputs(raw, options, spec); });
}

}  // namespace hetra::io
