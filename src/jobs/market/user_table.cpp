#include "jobs/market/user_table.hpp"

#include <algorithm>
#include <set>

#include "support/identifiers.hpp"

namespace hetra::jobs {
namespace {

// Of a column that only the correction uses.
constexpr std::size_t kMostOwnLevels = 30;

/// What some labelled rows hold in one column.
struct OwnColumn {
  std::string name;
  Index place = -1;
  Index words = 0, numbers = 0;  ///< cells of each kind
  bool is_readable = true;
  std::map<std::string, Index> counts;  ///< of each text, in lower case
  std::vector<double> values;           ///< the first of its numbers

  void add(const io::Batch& batch) try {
    for (Index row = 0; is_readable && row < batch.rows(); ++row) {
      if (batch.is_missing(row, place)) continue;
      const double number = batch.number_or_nan(row, place);
      const std::string text(batch.text(row, place));
      ++(std::isnan(number) ? words : numbers);
      // A date or an amount is no id.
      if (!std::isnan(number) && values.size() < kNumbersToJudge && !std::isnan(number_in(text)))
        values.push_back(number);
      ++counts[folded(text)];
    }
  } catch (const DataError&) {
    is_readable = false;
  }

  [[nodiscard]] bool has_words() const { return words > numbers; }

  [[nodiscard]] bool is_id() const {
    if (!has_words()) return numbers_look_like_ids(name, values);
    std::vector<std::string> texts;
    texts.reserve(counts.size());
    for (const auto& entry : counts) texts.push_back(entry.first);
    return levels_look_like_ids(name, texts, words);
  }

  /// The most frequent, of those that are not rare.
  [[nodiscard]] std::vector<std::string> levels() const {
    std::vector<std::pair<Index, std::string>> ranked;
    for (const auto& [text, count] : counts) {
      if (count >= kLeastLevelRows) ranked.emplace_back(-count, name + "=" + text);
    }
    std::ranges::sort(ranked);
    std::vector<std::string> names;
    for (std::size_t k = 0; k < std::min(ranked.size(), kMostOwnLevels); ++k)
      names.push_back(ranked[k].second);
    return names;
  }
};

void add_twins(std::span<const std::string> columns, std::set<std::string>& twins) {
  std::set<std::string> keys;
  for (const std::string& column : columns) {
    if (column.find('=') != std::string::npos && !keys.insert(level_key(column)).second)
      twins.insert(level_key(column));
  }
}

}  // namespace

Vocabulary::Vocabulary(std::span<const Layout> layouts) {
  std::set<std::string> columns;
  std::set<std::string> categories;
  for (const auto& [spec, count] : layouts) {
    columns.insert(spec->columns.begin(), spec->columns.end());
    categories.insert(spec->categories.begin(), spec->categories.end());
    if (!spec->categories.empty()) add_twins(spec->columns, twins_);
  }
  columns_.assign(columns.begin(), columns.end());
  categories_.assign(categories.begin(), categories.end());
  market_columns_ = columns_.size();
}

std::vector<Index> Vocabulary::known(const io::TableReader& reader, std::vector<Index> chosen) const {
  std::set<Index> places;
  for (const auto* names : {&columns_, &categories_}) {
    for (const Index place : match_columns(*names, reader.columns())) places.insert(place);
  }
  std::erase_if(chosen, [&](Index column) { return !places.contains(column); });
  return chosen;
}

io::FeatureOptions Vocabulary::options(const Context& context, const io::TableReader& reader) const {
  return {.categorical = match_columns(categories_, reader.columns()),
          .levels = columns_,
          .lenient = match_columns(own_, reader.columns()),
          .budget = &context,
          .twin_levels = twins_};
}

std::vector<std::string> Vocabulary::levels(const std::string& category) const {
  const auto places = match_categories(columns_, {&category, 1});
  std::vector<std::string> found;
  for (std::size_t j = 0; j < market_columns_; ++j) {
    if (places[j] == 0) found.push_back(columns_[j].substr(category.size() + 1));
  }
  return found;
}

void Vocabulary::add_own(io::TableReader& labelled, std::span<const std::string> candidates, bool are_named) {
  std::vector<OwnColumn> found;
  const auto places = match_columns(candidates, labelled.columns());
  for (std::size_t k = 0; k < candidates.size(); ++k) {
    if (places[k] >= 0 && std::ranges::count(labelled.columns(), labelled.columns()[places[k]]) == 1)
      found.push_back({candidates[k], places[k]});
  }
  if (found.empty()) return;
  while (const auto batch = labelled.next_batch()) {
    for (OwnColumn& column : found) column.add(*batch);
  }
  labelled.rewind();
  for (const OwnColumn& column : found) {
    const auto names = column.has_words() ? column.levels() : std::vector{column.name};
    if (!column.is_readable || column.counts.size() < 2 || names.empty() || (!are_named && column.is_id()))
      continue;
    columns_.insert(columns_.end(), names.begin(), names.end());
    if (column.has_words()) categories_.push_back(column.name);
    own_.push_back(column.name);
  }
}

void Vocabulary::add_own(const io::SavedPredictor& saved) {
  own_ = saved.reading.own_columns;
  // The bundle's learnwares may know fewer levels and categories than the market's did.
  columns_.insert(columns_.end(), saved.predictor.columns.begin(), saved.predictor.columns.end());
  categories_ = saved.predictor.categories;
}

Table Vocabulary::without_own(const Table& table) const {
  const auto is_own = match_columns(table.columns, std::span(columns_).subspan(market_columns_));
  Table kept;
  for (std::size_t j = 0; j < table.columns.size(); ++j) {
    if (is_own[j] < 0) kept.columns.push_back(table.columns[j]);
  }
  for (const std::string& category : table.categories) {
    if (match_columns({&category, 1}, own_)[0] < 0) kept.categories.push_back(category);
  }
  kept.values = align_columns(table, kept.columns);
  return kept;
}

}  // namespace hetra::jobs
