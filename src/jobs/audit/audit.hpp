// What can be read about a table from a file that was made of it.
#pragma once

#include "jobs/input.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

struct AuditSettings {
  std::string person;
  std::string target;
  std::string others;  ///< a table's path
  io::TableOptions tables;

  void declare(Options& options);
  void validate() const {}
};

struct Audited {
  std::string kind;
  Index rows_held = 0;
  std::vector<std::string> names;        ///< "column=level", of columns that name people
  std::vector<std::string> rare_levels;  ///< likewise
  double membership = NAN;
  std::vector<std::string> findings;
  Notes notes;

  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;
};

Audited audit(const Context& context, const std::string& path, const Input& table,
              const AuditSettings& settings);

}  // namespace hetra::jobs
