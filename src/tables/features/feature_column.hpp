#pragma once

#include <unordered_map>

#include "hetra/io/features.hpp"

namespace hetra::io {

/// Reads one column's cells as numbers, or as the numbers of their levels. The options must outlive it.
class FeatureColumn {
 public:
  FeatureColumn(std::string name, bool is_declared_category, bool is_lenient, const FeatureOptions& options,
                const TableOptions& reading)
      : name_(std::move(name)),
        options_(&options),
        reading_(&reading),
        is_declared_(is_declared_category),
        is_text_(is_declared_),
        is_lenient_(is_lenient) {}

  /// Writes these rows' cells to every `stride`-th place, and counts them in `done`, which after a fault in a
  /// cell tells how far it got.
  void read(const Batch& batch, Index place, std::span<const Index> rows, double* out, Index stride,
            std::size_t& done);
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] ColumnUse use() const { return is_text_ ? ColumnUse::Levels : ColumnUse::Values; }
  /// Decides whether it is left out as an id. Its cells are this column of the matrix. Collective.
  void judge_as_id(Communicator& ranks, const Matrix& cells, Index column);
  [[nodiscard]] bool is_id() const { return is_id_; }
  /// Mixes a cell into a hash, whatever the order in which levels came.
  [[nodiscard]] std::uint64_t hashed(double cell, std::uint64_t hash) const;
  /// Counts its levels again, after rows have gone.
  void recount(const Matrix& cells, Index column);
  /// Takes in what the other ranks have seen of the column. Collective.
  void merge(Communicator& ranks);
  /// Appends its columns' names, and gives each level that is kept its place among them.
  /// `known` are those of the options' `levels` that are its own.
  void lay_out(Features& features, std::span<const std::string> known);
  void write(double cell, std::span<double> row) const;

 private:
  struct Level {
    std::string name;
    Index rows = 0;
    Index column = -1;
  };

  double read_cell(const Batch& batch, Index row, Index place);
  void require_same_unit(const Batch& batch, Index place);
  double skip();
  [[nodiscard]] std::string key_of(const std::string& level) const;
  void adopt_spellings(std::span<const std::string> known);
  Index count_level(const std::string& name, Index rows);
  [[nodiscard]] std::string column_name(Index level) const { return name_ + "=" + levels_[level].name; }
  [[nodiscard]] std::vector<Index> kept_levels(std::span<const std::string> known) const;

  std::string name_;
  const FeatureOptions* options_;
  const TableOptions* reading_;
  bool is_declared_, is_text_, is_lenient_;
  Index first_line_ = 0;             ///< with a value
  std::optional<std::string> unit_;  ///< as `Batch::unit` first gave it
  bool has_numbered_levels_ = false;
  bool is_id_ = false;
  std::vector<Level> levels_;
  std::unordered_map<std::string, Index> numbers_;
  Index skipped_ = 0;  ///< cells of a lenient column that were no value
  Index begin_ = 0, end_ = 0;
};

}  // namespace hetra::io
