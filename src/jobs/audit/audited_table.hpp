// The table that a file is audited against. It is read again for each question, in the file's own columns.
#pragma once

#include <map>

#include "jobs/input.hpp"

namespace hetra::jobs {

class AuditedTable {
 public:
  AuditedTable(const Context& context, const Input& table, io::TableOptions options);

  [[nodiscard]] const std::string& name() const { return reader_.name(); }
  [[nodiscard]] const std::vector<std::string>& header() const { return reader_.columns(); }
  /// The place in the header of this column, or of the category of which it is a level "name=level"; else -1.
  [[nodiscard]] Index source_of(const std::string& column) const;

  /// The rows in those of these columns that the table has.
  Table rows_in(std::span<const std::string> columns);
  /// The same with a target.
  io::TrainingData rows_with(std::span<const std::string> columns, const std::string& target, io::Task task);
  /// All columns but these, as `spec create` would take them.
  Table all_but(std::span<const std::string> columns);
  /// For each row the cell's text in lower case, which is empty for a blank.
  std::vector<std::string> texts(const std::string& column);

  /// Those of these columns that are numbers, and look like ids.
  std::vector<std::string> numbered_ids(std::span<const std::string> columns);

  /// The table's rows that these are, in the columns that both have, with each counted once. A blank in
  /// either matches anything, since models fill them in.
  std::vector<Index> find(const Table& rows);

 private:
  struct Reading {
    std::vector<Index> places;
    io::FeatureOptions options;
  };
  Reading start_reading(std::span<const std::string> columns);

  const Context& context_;
  io::TableReader reader_;
};

}  // namespace hetra::jobs
