#pragma once

#include "hetra/spec.hpp"
#include "jobs/input.hpp"
#include "jobs/market/guarantee.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

/// Of the specification of an array, all of whose columns are numbers.
struct ReductionSettings {
  learnware::SpecOptions spec;
  learnware::Units units;
  Given given_support;

  [[nodiscard]] Index least_level_rows() const;
  void declare(Options& options);
  void validate();
};

struct SpecSettings {
  ReductionSettings reduction;
  io::ColumnChoice choice;
  io::TableOptions tables;
  std::string person;
  GuaranteeSettings guarantee;

  void declare(Options& options);
  void validate();
};

struct Specified {
  Specified(learnware::SpecResult reduced, const ReductionSettings& settings, Notes on_reading = {});

  [[nodiscard]] Json json() const;
  [[nodiscard]] Result result() const;

  learnware::SpecResult found;
  Index min_support;
  std::optional<Index> rows_of_people;  ///< all that were read, if the specification took one of each person
  Notes notes;
};

/// Collective.
Specified specify_table(const Context& context, const Input& table, const SpecSettings& settings);

struct CompareSettings {
  bool blends = false;

  void declare(Options& options);
  void validate() const {}
};

learnware::Comparison compare(const Context& context, const learnware::Spec& first,
                              const learnware::Spec& second, const CompareSettings& settings);

/// The option that names the columns of a specification which has none.
struct SpecNames {
  std::vector<std::string> names;

  void declare(Options& options);
  [[nodiscard]] learnware::Spec given_to(learnware::Spec spec, const std::string& source) const;
};

}  // namespace hetra::jobs
