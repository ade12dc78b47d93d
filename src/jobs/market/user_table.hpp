// Reads a user's rows in the learnwares' columns.
#pragma once

#include "hetra/io/predictor_file.hpp"
#include "jobs/market/market.hpp"

namespace hetra::jobs {

/// The columns that are read. A table's others, such as names and labels, may hold anything.
class Vocabulary {
 public:
  explicit Vocabulary(std::span<const Layout> layouts);
  Vocabulary(std::vector<std::string> columns, std::vector<std::string> categories)
      : columns_(std::move(columns)), categories_(std::move(categories)), market_columns_(columns_.size()) {}

  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  [[nodiscard]] const std::vector<std::string>& categories() const { return categories_; }

  /// Those of the chosen columns that are read.
  [[nodiscard]] std::vector<Index> known(const io::TableReader& reader, std::vector<Index> chosen) const;
  [[nodiscard]] io::FeatureOptions options(const Context& context, const io::TableReader& reader) const;
  /// The names that it knows, with one for each category.
  [[nodiscard]] std::vector<std::string> sources() const { return source_columns(columns_, categories_); }
  /// The levels that it knows of a category; none for any other name.
  [[nodiscard]] std::vector<std::string> levels(const std::string& category) const;

  /// Adds those of these columns that the labelled rows can teach something about: numbers, and the levels
  /// that are not rare among them. Ids count only if the user named them. It leaves the reader at its first
  /// row.
  void add_own(io::TableReader& labelled, std::span<const std::string> candidates, bool are_named);
  /// Adds what a predictor was made with.
  void add_own(const io::SavedPredictor& saved);
  [[nodiscard]] const std::vector<std::string>& own() const { return own_; }
  /// The table in the columns that the learnwares take.
  [[nodiscard]] Table without_own(const Table& table) const;

 private:
  std::vector<std::string> columns_, categories_, own_;
  std::set<std::string> twins_;     ///< as `FeatureOptions::twin_levels`
  std::size_t market_columns_ = 0;  ///< how many of the first columns are the learnwares'
};

}  // namespace hetra::jobs
